"""The routes that review a fusion of data sets, and give its files or an evaluation's."""

import re
from typing import Annotated, Any, TypedDict

from flask import Response
from pydantic import Field
from werkzeug.exceptions import NotFound

from segfuse.core import parse_options
from segfuse.data_sets import CHUNK_IMAGES, RANKING, RATERS, REPORT
from segfuse.io import Format
from segfuse_api import fields, spec, uploads
from segfuse_api.context import own_job, service
from segfuse_api.downloads import result_of
from segfuse_api.sending import send, send_stored
from segfuse_api.uploads import Upload
from segfuse_shared import data_sets
from segfuse_shared.data_sets import (
    ANNOTATIONS,
    EVERYTHING,
    IMAGE,
    ROWS,
    SINGLE_FILES,
    DataSetDrawing,
)
from segfuse_shared.files import Files
from segfuse_shared.jobs import Job

routes = spec.blueprint("data sets")

JSON, ZIP = "application/json", "application/zip"
MEDIA_TYPES = {"json": JSON, "xml": "application/xml", "zip": ZIP}
REVIEWED = {
    ANNOTATIONS: ("The fused annotations, as one file or else a zip", [*MEDIA_TYPES.values()]),
    EVERYTHING: ("The fused annotations, the report and the two tables", [ZIP]),
    REPORT: ("The raters' agreement, and who drew each object", [JSON]),
}
TABLES = {RANKING: "The images, the most disputed first", RATERS: "How reliable each rater is"}
REVIEW = data_sets.Review.model_json_schema()
REVIEW["properties"]["decisions"]["items"] = REVIEW.pop("$defs")["Decision"]


class ImagePath(spec.JobPath):
    n: Annotated[int, Field(ge=0, description="The image's `number` in `ranking.json`.")]


class Rows(TypedDict, total=False):
    start: Annotated[int, Field(0, ge=0, le=2**31), "How many images to skip."]
    limit: Annotated[int, Field(100, ge=1, le=1000), "The most images to list."]


class DownloadOptions(TypedDict, total=False):
    format: Annotated[Format | None, Field(None), "Of the annotations. By default, the job's."]


def _fused(job_id: str) -> tuple[Job, dict[str, Any]]:
    return _succeeded(job_id, data_sets.FUSION)


def _succeeded(job_id: str, kind: str) -> tuple[Job, dict[str, Any]]:
    job = own_job(job_id)
    if job.kind != kind:
        raise NotFound(f"only a job of kind {kind} has this file, and this one's is {job.kind}")
    return job, result_of(job)


@routes.get(f"/jobs/<id>/{data_sets.SCORES}", responses=spec.download(JSON))
def get_scores(path: spec.JobPath) -> Response:
    """A data set's scores, with those of each class and the images that were not scored"""
    uploads.refuse_options()
    job, _ = _succeeded(path.id, data_sets.EVALUATION)
    return send_stored(job, data_sets.SCORES, JSON, data_sets.SCORES)


@routes.get(
    f"/jobs/<id>/{ROWS}",
    responses=spec.download(JSON),
    openapi_extensions=spec.parameters(*spec.in_query(fields.of(Rows))),
)
def get_ranking(path: spec.JobPath) -> Response:
    """A page of a data set's images, the most disputed first"""
    job, _ = _fused(path.id)
    asked = parse_options(Rows, uploads.query_options())
    return send(DataSetDrawing(job, ROWS, asked), JSON)


@routes.get("/jobs/<id>/images/<int:n>.json", responses=spec.download(JSON))
def get_image(path: ImagePath) -> Response:
    """One image's objects, with their disputes and each rater's outlines"""
    job = _with_image(path)
    size = Files(service().store, job).size(f"drawn-{path.n // CHUNK_IMAGES}")
    drawing = DataSetDrawing(job, IMAGE, {"number": path.n}, chunk_size=size)
    return send(drawing, JSON, f"image-{path.n}.json")


@routes.get("/jobs/<id>/images/<int:n>.jpg", responses=spec.download("image/jpeg"))
def get_photo(path: ImagePath) -> Response:
    """One image's photo, upright and with at most 2048 pixels a side"""
    job, name = _with_image(path), f"photo-{path.n}"
    if name not in Files(service().store, job):
        raise NotFound("the job has no photo of this image: send one in the field images")
    return send_stored(job, name, "image/jpeg", f"image-{path.n}.jpg")


def _with_image(path: ImagePath) -> Job:
    uploads.refuse_options()
    job, result = _fused(path.id)
    if path.n >= (count := result["image_count"] + result["error_count"]):
        raise NotFound(f"the images are numbered 0 to {count - 1}")
    return job


def _send(job: Job, name: str, values: dict[str, str], decisions: Upload | None) -> Response:
    own = (job.result or {})["format"]
    format = parse_options(DownloadOptions, values)["format"] or own
    saved_as = SINGLE_FILES.get(format, f"{format}.zip") if name == ANNOTATIONS else name
    media_type, saved_as = MEDIA_TYPES[saved_as.split(".")[-1]], saved_as.removeprefix("consensus.")
    if format == own and not decisions:
        return send_stored(job, name, media_type, saved_as)
    return send(DataSetDrawing(job, name, {"format": format}), media_type, saved_as, decisions)


def _add_reviewed(name: str, summary: str, media_types: list[str]) -> None:
    def get(path: spec.JobPath) -> Response:
        return _send(_fused(path.id)[0], name, uploads.query_options(), None)

    def post(path: spec.JobPath) -> Response:
        job, _ = _fused(path.id)
        with uploads.one_file("decisions") as (decisions, values):
            return _send(job, name, values, decisions)

    for view in (get, post):
        view.__name__ += "_" + re.sub(r"\W", "_", name)
    file: Any = {"content": {each: {} for each in media_types}}
    options = spec.parameters(*spec.in_query(fields.of(DownloadOptions)))
    routes.get(
        f"/jobs/<id>/{name}",
        summary=summary,
        responses=spec.download(JSON) | {200: file},
        openapi_extensions=options,
    )(get)
    routes.post(
        f"/jobs/<id>/{name}",
        summary=f"{summary}, after a reviewer's decisions",
        request_body={"required": True, "content": {JSON: {"schema": REVIEW}}},
        responses={200: file},
        openapi_extensions=options,
    )(post)


def _add_table(name: str, summary: str) -> None:
    def get(path: spec.JobPath) -> Response:
        uploads.refuse_options()
        return send_stored(_fused(path.id)[0], name, "text/csv", name)

    get.__name__ += "_" + name.replace(".", "_")
    routes.get(f"/jobs/<id>/{name}", summary=summary, responses=spec.download("text/csv"))(get)


for _name, _described in REVIEWED.items():
    _add_reviewed(_name, *_described)
for _name, _summary in TABLES.items():
    _add_table(_name, _summary)
