"""The routes that select objects in a finished segmentation, and that refine a mask by it."""

import re
from typing import Any

from flask import Response, g, request
from werkzeug.exceptions import NotFound

from segfuse.core import options_schema, parse_options
from segfuse.methods import PromptOptions
from segfuse.outputs import (
    MEDIA_TYPES,
    REFINED,
    SELECTION_OUTPUTS,
    ObjectOptions,
    SelectionOutput,
    parse_objects,
)
from segfuse_api import fields, spec, uploads
from segfuse_api.context import own_job, service
from segfuse_api.downloads import segmented
from segfuse_api.limiters import SMALL_BYTES
from segfuse_api.sending import send
from segfuse_api.uploads import Upload
from segfuse_shared.drawings import Drawing
from segfuse_shared.jobs import Job
from segfuse_shared.refinements import RefineOptions, class_count
from segfuse_shared.results import has_hierarchy

routes = spec.blueprint("objects")

PROMPT = fields.of(PromptOptions)
PROMPT["box"]["description"] += " Several boxes, separated by semicolons, are several objects."
SCRIBBLES = {"description": "A label map of the image's size: 1 includes, and 2 excludes."}
OBJECT = options_schema(ObjectOptions)
OBJECTS = {"type": "object", "properties": {"objects": {"type": "array", "items": OBJECT}}}
PROMPT_BODY = {
    "application/json": {"schema": {"anyOf": [OBJECTS, OBJECT]}},
    **spec.form(PROMPT | {"scribbles": spec.BINARY | SCRIBBLES}),
}
MASK_BODY = {
    "application/octet-stream": {"schema": spec.BINARY},
    **spec.form({"mask": spec.BINARY} | fields.of(RefineOptions)),
}


def _with_hierarchy(job_id: str) -> Job:
    if (job := own_job(job_id)).kind != "segmentation":
        raise NotFound(f"a job of kind {job.kind} has no objects: segment the image")
    segmented(job)
    if not has_hierarchy(job):
        raise NotFound(
            f"this needs a hierarchy, and the method {job.options['method']} makes none: "
            "use the method hierarchy"
        )
    return job


def _select(job: Job, output: SelectionOutput, values: Any, scribbles: Upload | None) -> Response:
    for name in PromptOptions.__annotations__:
        if len(repeated := request.values.getlist(name)) > 1:
            values[name] = ";".join(repeated)
    size = scribbles.size if scribbles else 0
    drawing = Drawing(job, output.name, {"objects": parse_objects(values)}, size)
    return send(drawing, output.media_type, upload=scribbles)


def _add_selecting(output: SelectionOutput) -> None:
    def get(path: spec.JobPath) -> Response:
        return _select(_with_hierarchy(path.id), output, uploads.query_options(), None)

    def post(path: spec.JobPath) -> Response:
        job = _with_hierarchy(path.id)
        if request.mimetype == "multipart/form-data":
            with uploads.one_file("scribbles", is_optional=True) as (scribbles, values):
                return _select(job, output, values, scribbles)
        with service().limiters.transfer.held(g.owner):
            options = uploads.options_alone()
        return _select(job, output, options, None)

    for view in (get, post):
        view.__name__ += "_" + re.sub(r"\W", "_", output.name)
    rule = f"/jobs/<id>/{output.name}"
    routes.get(
        rule,
        summary=output.description,
        responses=spec.download(output.media_type),
        openapi_extensions=spec.parameters(*spec.in_query(PROMPT)),
    )(get)
    routes.post(
        rule,
        summary=f"{output.description}, from scribbles or a long prompt",
        request_body={"required": True, "content": PROMPT_BODY},
        responses={200: spec.file_of(output.media_type)},
    )(post)


def _add_refining(name: str) -> None:
    media_type = MEDIA_TYPES[name.rpartition(".")[2]]

    def refine(path: spec.JobPath) -> Response:
        job = _with_hierarchy(path.id)
        with uploads.one_file("mask") as (mask, values):
            assert mask
            options, limits = parse_options(RefineOptions, values), service().settings.limits
            with service().limiters.reading(g.owner, large=mask.size > SMALL_BYTES):
                classes = class_count(mask.read(), options["kind"], limits)
            drawing = Drawing(job, name, options, class_count=classes)
            return send(drawing, media_type, upload=mask)

    refine.__name__ = "post_" + re.sub(r"\W", "_", name)
    routes.post(
        f"/jobs/<id>/{name}",
        summary="Snap another model's mask or class map to the image's edges",
        description="The mask may have any size. Several classes' probabilities are a .npy.",
        request_body={"required": True, "content": MASK_BODY},
        responses={200: spec.file_of(media_type)},
        openapi_extensions=spec.parameters(*spec.in_query(fields.of(RefineOptions))),
    )(refine)


for _output in SELECTION_OUTPUTS.values():
    _add_selecting(_output)
for _name in REFINED:
    _add_refining(_name)
