"""The routes that give a result's files."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from flask import Response, g
from pydantic import Field
from werkzeug.exceptions import Conflict, NotFound

from segfuse import InputError
from segfuse.core import CutOptions, options_schema, parse_options, shortfall, split_options
from segfuse.io import require_extra
from segfuse.methods import SceneCut
from segfuse.outputs import (
    CONSENSUS_OUTPUTS,
    SCENE_OUTPUTS,
    SEGMENTATION_OUTPUTS,
    Output,
    PolygonOptions,
)
from segfuse_api import fields, spec
from segfuse_api.context import own_job, service
from segfuse_api.sending import send, send_stored
from segfuse_api.uploads import options_alone, query_options, refuse_options
from segfuse_shared import data_sets
from segfuse_shared.batches import ARCHIVE, BATCH
from segfuse_shared.drawings import Drawing
from segfuse_shared.fusions import Decision, ReviewOptions, SliceOptions
from segfuse_shared.jobs import Job, Status
from segfuse_shared.results import has_hierarchy, job_outputs
from segfuse_shared.scenes import OVERVIEW

routes = spec.blueprint("results")

FILES = {"segmentation": SEGMENTATION_OUTPUTS, "fusion": CONSENSUS_OUTPUTS}
OUTPUTS = {**CONSENSUS_OUTPUTS, **SEGMENTATION_OUTPUTS}
BINARY = "application/octet-stream"
CUT = spec.in_query(fields.of(CutOptions))
SCENE_CUT = spec.in_query({"min_area": fields.of(SceneCut)["min_area"]})
POLYGONS = spec.in_query(fields.of(PolygonOptions))
DECISIONS = {"type": "array", "items": options_schema(Decision)}
REVIEW = {"type": "object", "properties": {"decisions": DECISIONS}}


class MemberPath(spec.JobPath):
    k: Annotated[int, Field(ge=0, description="Its place in the result's `members`, from 0.")]


def segmented(job: Job) -> dict[str, Any]:
    """The `result` of a job, which must be a segmentation that has succeeded."""
    if job.kind != "segmentation":
        raise NotFound(f"a job of kind {job.kind} has no ensemble")
    if job.is_scene:
        raise NotFound("a scene keeps no ensemble and cannot select: give working_size a number")
    return result_of(job)


def _fused(job_id: str) -> tuple[Job, dict[str, Any]]:
    job = own_job(job_id)
    if job.kind != "fusion":
        raise NotFound(f"a job of kind {job.kind} has no disputes: fuse label maps")
    return job, result_of(job)


def result_of(job: Job) -> dict[str, Any]:
    if job.status != Status.SUCCEEDED or job.result is None:
        cure = "" if job.status.ended else ": wait for it, with the header Prefer: wait=30"
        cause = f": {job.error.message}" if job.error else ""
        raise Conflict(f"the job has no result, as its status is {job.status}{cause}{cure}")
    return job.result


def _asked_cut(job: Job, values: Mapping[str, Any]) -> CutOptions:
    if not values:
        return {}
    if has_hierarchy(job):
        return parse_options(SceneCut if job.is_scene else CutOptions, values)
    if values.keys() & CutOptions.__annotations__:
        raise InputError(f"regions and level cut a hierarchy, and {_lacks_hierarchy(job)}")
    raise InputError(f"unknown option {min(values)!r}: this job's files take none")


def _lacks_hierarchy(job: Job) -> str:
    if job.kind == "fusion":
        return "a fusion has one level of detail"
    return f"the method {job.options['method']} makes none: use the method hierarchy"


def output_of(job: Job, name: str, values: Mapping[str, Any], review: ReviewOptions) -> Response:
    """The answer with one of the engine's outputs. The `values` are the request's options."""
    output = OUTPUTS[name]
    if job.kind == data_sets.FUSION:
        raise NotFound(f"a {job.kind} has no {name}, but {', '.join(data_sets.DOWNLOADS)}")
    if job.kind == BATCH:
        raise NotFound(f"a batch has no {name}, but {ARCHIVE}")
    if job.kind not in FILES:
        raise NotFound(f"a job of kind {job.kind} has no files: its result is in the job itself")
    if name not in FILES[job.kind]:
        raise NotFound(f"a {job.kind} has no {name}, but {', '.join(FILES[job.kind])}")
    result = result_of(job)
    if "geo" in output.needs:
        require_extra(f"{name} on this server")
    if name not in job_outputs(job) and (job.kind == "fusion" or job.is_scene):
        kind = "scene" if job.is_scene else job.kind
        raise NotFound(f"this {kind} has no {name}, but {', '.join(job_outputs(job))}")
    if name not in job_outputs(job):
        raise NotFound(f"{name} holds a hierarchy, and {_lacks_hierarchy(job)}")
    drawn, others = split_options(PolygonOptions, values) if output.has_polygons else ({}, values)
    polygons = {**parse_options(PolygonOptions, drawn)} if drawn else {}
    cut = _asked_cut(job, others)
    response = send(Drawing(job, name, {**cut, **polygons, **review}), output.media_type)
    if cut and (warning := shortfall(cut["regions"], result["leaf_count"])):
        response.headers["Segfuse-Warning"] = warning
    return response


def _add_route(name: str, output: Output) -> None:
    def download(path: spec.JobPath) -> Response:
        return output_of(own_job(path.id), name, query_options(), {})

    def download_reviewed(path: spec.JobPath) -> Response:
        job, _ = _fused(path.id)
        with service().limiters.transfer.held(g.owner):
            review, values = split_options(ReviewOptions, options_alone())
        return output_of(job, name, values, parse_options(ReviewOptions, review))

    download.__name__ = "get_" + re.sub(r"\W", "_", name)
    options = [*CUT * (name in SEGMENTATION_OUTPUTS), *POLYGONS * output.has_polygons]
    options += SCENE_CUT * (name in SCENE_OUTPUTS)
    routes.get(
        f"/jobs/<id>/{name}",
        summary=output.description,
        responses=spec.download(output.media_type),
        openapi_extensions=spec.parameters(*options) if options else None,
    )(download)
    if name in CONSENSUS_OUTPUTS:
        download_reviewed.__name__ = download.__name__.replace("get", "post", 1)
        routes.post(
            f"/jobs/<id>/{name}",
            summary=f"A fusion's {name}, with a reviewer's decisions",
            request_body={"required": True, "content": {"application/json": {"schema": REVIEW}}},
            responses={200: spec.file_of(output.media_type)},
        )(download_reviewed)


for _name in dict.fromkeys([*SEGMENTATION_OUTPUTS, *CONSENSUS_OUTPUTS]):
    _add_route(_name, OUTPUTS[_name])


@routes.get("/jobs/<id>/preview.png", responses=spec.download("image/png"))
def get_preview(path: spec.JobPath) -> Response:
    """A job's image, upright and in 8 bits, with at most 2048 pixels a side"""
    refuse_options()
    job = own_job(path.id)
    if job.image_position is None:
        raise NotFound(f"this job, of kind {job.kind}, has no image")
    if job.is_scene:
        result_of(job)  # its colours are among what it finds
    return send(Drawing(job, "preview.png", {}), "image/png")


@routes.get(
    f"/jobs/<id>/{OVERVIEW}",
    responses=spec.download("image/png"),
    openapi_extensions=spec.parameters(*CUT, *SCENE_CUT),
)
def get_overview(path: spec.JobPath) -> Response:
    """A scene with its regions outlined, with at most 2048 pixels a side"""
    if not (job := own_job(path.id)).is_scene:
        raise NotFound("only a scene has an overview: ask for overlay.png")
    result_of(job)
    return send(Drawing(job, OVERVIEW, _asked_cut(job, query_options())), "image/png")


@routes.get(
    "/jobs/<id>/versions.json",
    responses=spec.download("application/json"),
    openapi_extensions=spec.parameters(*spec.in_query(fields.of(SliceOptions))),
)
def get_versions(path: spec.JobPath) -> Response:
    """A fusion's consensus, its disputes and each input's version, as runs in reading order"""
    job, result = _fused(path.id)
    asked = parse_options(SliceOptions, query_options())
    if asked["slice"] >= (depth := result.get("depth", 1)):
        raise NotFound(f"the slices are numbered 0 to {depth - 1}")
    return send(Drawing(job, "versions.json", asked), "application/json")


@routes.get(f"/jobs/<id>/{ARCHIVE}", responses=spec.download(BINARY))
def get_archive(path: spec.JobPath) -> Response:
    """All of a segmentation, or of each one of a batch, as runs in a NumPy archive"""
    refuse_options()
    if (job := own_job(path.id)).kind == BATCH:
        result_of(job)
        return send_stored(job, ARCHIVE, BINARY, ARCHIVE)
    segmented(job)
    return send(Drawing(job, ARCHIVE, {}), BINARY)


@routes.get("/jobs/<id>/members.npz", responses=spec.download(BINARY))
def get_members(path: spec.JobPath) -> Response:
    """All the ensemble's label maps, as runs in a NumPy archive"""
    refuse_options()
    segmented(job := own_job(path.id))
    return send(Drawing(job, "members.npz", {}), BINARY)


@routes.get("/jobs/<id>/members/<int:k>.png", responses=spec.download("image/png"))
def get_member(path: MemberPath) -> Response:
    """One of the ensemble's label maps, at the size at which it was made"""
    return _send_member(path, "png", "image/png")


@routes.get("/jobs/<id>/members/<int:k>.json", responses=spec.download("application/json"))
def get_member_runs(path: MemberPath) -> Response:
    """One of the ensemble's label maps, as runs in reading order"""
    return _send_member(path, "json", "application/json")


def _send_member(path: MemberPath, suffix: str, media_type: str) -> Response:
    refuse_options()
    result = segmented(job := own_job(path.id))
    if path.k >= len(result["members"]):
        raise NotFound(f"the members are numbered 0 to {len(result['members']) - 1}")
    drawing = Drawing(job, f"member.{suffix}", {"k": path.k})
    return send(drawing, media_type, f"member-{path.k}.{suffix}")
