"""The routes that give a result's files. Each is drawn when it is asked for."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any
from urllib.parse import quote

from flask import Response
from pydantic import Field
from werkzeug.exceptions import Conflict, NotFound

from segfuse import InputError
from segfuse.core import CutOptions, Labels, parse_options
from segfuse.image import Picture
from segfuse.io import encode_picture, encode_png, encode_runs
from segfuse.methods import encode_members
from segfuse.outputs import CONSENSUS_OUTPUTS, SEGMENTATION_OUTPUTS, Output
from segfuse_api import fields, spec
from segfuse_api.context import own_job, service
from segfuse_api.limiters import SMALL_BYTES, SMALL_PIXELS
from segfuse_api.uploads import SPOOL_BYTES, query_options, refuse_options
from segfuse_shared.fusions import StoredConsensus
from segfuse_shared.inputs import stored_image
from segfuse_shared.jobs import Job, Queue, Status
from segfuse_shared.results import StoredSegmentation, has_hierarchy, job_outputs

routes = spec.blueprint("results")

FILES = {"segmentation": SEGMENTATION_OUTPUTS, "fusion": CONSENSUS_OUTPUTS}
PREVIEW_SIDE = 2048
BINARY = "application/octet-stream"
CUT = spec.in_query(fields.of(CutOptions))


class MemberPath(spec.JobPath):
    k: Annotated[int, Field(ge=0, description="Its place in the result's `members`, from 0.")]


def segmented(job_id: str) -> tuple[Job, dict[str, Any]]:
    """A segmentation job that has succeeded, and its `result`."""
    job = own_job(job_id)
    if job.kind != "segmentation":
        raise NotFound(f"a job of kind {job.kind} has no ensemble")
    return job, _result(job)


def _result(job: Job) -> dict[str, Any]:
    if job.status != Status.SUCCEEDED or job.result is None:
        cure = "" if job.status.ended else ": wait for it, with the header Prefer: wait=30"
        raise Conflict(f"the job has no result, as its status is {job.status}{cure}")
    return job.result


def _asked_cut(job: Job) -> CutOptions | None:
    values = query_options()
    if not values:
        return None
    if has_hierarchy(job):
        return parse_options(CutOptions, values)
    if values.keys() & CutOptions.__annotations__:
        raise InputError(f"regions and level cut a hierarchy, and {_lacks_hierarchy(job)}")
    raise InputError(f"unknown option {min(values)!r}: this job's files take none")


def _lacks_hierarchy(job: Job) -> str:
    if job.kind == "fusion":
        return "a fusion has one level of detail"
    return f"the method {job.options['method']} makes none: use the method hierarchy"


def _render(job: Job, name: str, cut: CutOptions | None) -> bytes:
    store, output = service().store, FILES[job.kind][name]
    if job.kind == "fusion":
        return output.render(StoredConsensus(store, job))
    picture = Picture.of(stored_image(store, job)) if "image" in output.needs else None
    return output.render(StoredSegmentation(store, job, cut), picture, job.inputs[0].name)


def _add_route(name: str, output: Output) -> None:
    def download(path: spec.JobPath) -> Response:
        job = own_job(path.id)
        if job.kind not in FILES:
            raise NotFound(
                f"a job of kind {job.kind} has no files: its result is in the job itself"
            )
        if name not in FILES[job.kind]:
            raise NotFound(f"a {job.kind} has no {name}, but {', '.join(FILES[job.kind])}")
        _result(job)
        if name not in job_outputs(job):
            raise NotFound(f"{name} holds a hierarchy, and {_lacks_hierarchy(job)}")
        cut = _asked_cut(job)
        return _send(job, name, output.media_type, lambda: _render(job, name, cut))

    download.__name__ = "get_" + re.sub(r"\W", "_", name)
    routes.get(
        f"/jobs/<id>/{name}",
        summary=output.description,
        responses={200: spec.file_of(output.media_type)},
        openapi_extensions=spec.parameters(*CUT) if name in SEGMENTATION_OUTPUTS else None,
    )(download)


for _name in dict.fromkeys([*SEGMENTATION_OUTPUTS, *CONSENSUS_OUTPUTS]):
    _add_route(_name, SEGMENTATION_OUTPUTS.get(_name) or CONSENSUS_OUTPUTS[_name])


@routes.get("/jobs/<id>/preview.png", responses={200: spec.file_of("image/png")})
def get_preview(path: spec.JobPath) -> Response:
    """A segmentation's image, upright and in 8 bits, with at most 2048 pixels a side"""
    refuse_options()
    job = own_job(path.id)
    if job.kind != "segmentation":
        raise NotFound(f"a job of kind {job.kind} has no image")

    def render() -> bytes:
        picture = Picture.of(stored_image(service().store, job)).shrunk(PREVIEW_SIDE)
        return encode_picture(picture.rgb, picture.valid)

    return _send(job, "preview.png", "image/png", render)


@routes.get("/jobs/<id>/members.npz", responses={200: spec.file_of(BINARY)})
def get_members(path: spec.JobPath) -> Response:
    """All the ensemble's label maps, as runs in a NumPy archive"""
    refuse_options()
    job, _ = segmented(path.id)
    stored = StoredSegmentation(service().store, job)
    return _send(job, "members.npz", BINARY, lambda: encode_members(stored.members))


@routes.get("/jobs/<id>/members/<int:k>.png", responses={200: spec.file_of("image/png")})
def get_member(path: MemberPath) -> Response:
    """One of the ensemble's label maps, at the size at which it was made"""
    return _send_member(path, "png", "image/png", encode_png)


@routes.get("/jobs/<id>/members/<int:k>.json", responses={200: spec.file_of("application/json")})
def get_member_runs(path: MemberPath) -> Response:
    """One of the ensemble's label maps, as runs in reading order"""
    return _send_member(path, "json", "application/json", encode_runs)


def _send_member(
    path: MemberPath, suffix: str, media_type: str, encode: Callable[[Labels], bytes]
) -> Response:
    refuse_options()
    job, result = segmented(path.id)
    if path.k >= len(result["members"]):
        raise NotFound(f"the members are numbered 0 to {len(result['members']) - 1}")

    def render() -> bytes:
        stored = StoredSegmentation(service().store, job)
        (member,) = stored.fetch_members([result["members"][path.k]])
        return encode(member.labels)

    return _send(job, f"member-{path.k}.{suffix}", media_type, render)


def _send(job: Job, name: str, media_type: str, render: Callable[[], bytes]) -> Response:
    """Draw a file, and send it from disk if it is long: a slow client then holds no memory."""
    limiters = service().limiters
    large = (
        job.queue == Queue.HEAVY or job.pixels > SMALL_PIXELS or job.inputs[0].size > SMALL_BYTES
    )
    with ExitStack() as held:
        held.enter_context(limiters.transfer.held())
        file = held.enter_context(SpooledTemporaryFile(SPOOL_BYTES))
        with limiters.drawing(large=large):
            size = _spool(render(), file)
        headers = {"Content-Length": str(size), "Content-Disposition": _disposition(job, name)}
        response = Response(iter(lambda: file.read(SPOOL_BYTES), b""), 200, headers, media_type)
        response.call_on_close(held.pop_all().close)
    return response


def _spool(data: bytes, file: SpooledTemporaryFile[bytes]) -> int:
    if len(data) > SPOOL_BYTES:
        file.rollover()  # at once: left to itself, it would first copy all the data in memory
    file.write(data)
    file.seek(0)
    return len(data)


def _disposition(job: Job, name: str) -> str:
    """Names the file after the upload, which is anyone's text (RFC 6266)."""
    stem = PureWindowsPath(job.inputs[0].name).stem  # drops folders, after either kind of slash
    stem = "consensus" if job.kind == "fusion" else stem  # it is no more the first map's
    full = "".join(filter(str.isprintable, f"{stem}.{name}")).lstrip(".")
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", full)
    return f"inline; filename=\"{plain}\"; filename*=UTF-8''{quote(full, safe='')}"
