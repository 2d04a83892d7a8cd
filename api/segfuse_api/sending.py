"""Sending a job's file. The API draws a cheap one; a worker draws any other, once, and keeps it."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from importlib.metadata import version
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from urllib.parse import quote

from flask import Response, request
from werkzeug.exceptions import InternalServerError

from segfuse import InputError
from segfuse_api.context import service
from segfuse_api.problems import NotYetDrawn
from segfuse_api.readiness import ready_workers
from segfuse_api.spools import SPOOL_BYTES
from segfuse_api.uploads import Upload
from segfuse_shared.admission import RefusedError, accept
from segfuse_shared.drawings import KEPT, Drawing
from segfuse_shared.files import Files
from segfuse_shared.jobs import DRAWING, METHOD_QUEUES, Input, Job, JobRequest, Queue, Status
from segfuse_shared.pieces import stream_file
from segfuse_shared.scenes import OUTPUT_BYTES_PER_PIXEL
from segfuse_shared.sizes import OUTPUT_BYTES_PER_COST, RECORD_BYTES

CHEAP = 1  # the most that the API draws by itself, which bounds its memory
MOST_RESERVED = 16  # in cost: past it, time grows with the work much faster than the file does
RELEASE = version("segfuse")

Body = tuple[Iterator[bytes], int]


def send(
    drawing: Drawing, media_type: str, saved_as: str | None = None, upload: Upload | None = None
) -> Response:
    """The answer. The file's name ends in `saved_as`, by default the drawing's name."""
    is_cheap = not drawing.job.is_scene and drawing.cost <= CHEAP and not drawing.needs_kernels
    body = partial(_drawn if is_cheap else _kept, drawing, upload)
    return _answer(drawing, body, media_type, saved_as or drawing.name)


def send_stored(job: Job, name: str, media_type: str, saved_as: str) -> Response:
    """The same for a file that the job itself has made."""

    def body(held: ExitStack) -> Body:
        held.enter_context(service().limiters.transfer.held(job.owner))
        files = Files(service().store, job)
        return files.stream(name), files.size(name)

    return _answer(Drawing(job, name, {}), body, media_type, saved_as)


def _answer(
    drawing: Drawing, body: Callable[[ExitStack], Body], media_type: str, saved_as: str
) -> Response:
    job, tag = drawing.job, None if request.method == "POST" else _tag(drawing)
    with ExitStack() as held:
        if tag and request.if_none_match.contains_weak(tag):
            response = Response(status=304)
        else:
            chunks, size = body(held)
            disposition = _disposition(job, saved_as)
            headers = {"Content-Length": str(size), "Content-Disposition": disposition}
            response = Response(chunks, 200, headers, media_type)
        if tag:
            response.set_etag(tag, weak=True)  # another machine's libraries may compress otherwise
        response.headers["Cache-Control"] = "private, no-cache"
        response.call_on_close(held.pop_all().close)
    return response


def _tag(drawing: Drawing) -> str:
    """An ended job never changes, so this needs no look at the file."""
    facts = [RELEASE, drawing.job.id, drawing.name, drawing.parameters]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def _drawn(drawing: Drawing, upload: Upload | None, held: ExitStack) -> Body:
    """It is sent from disk if it is long: a slow client then holds no memory."""
    limiters, owner = service().limiters, drawing.job.owner
    held.enter_context(limiters.transfer.held(owner))
    file = held.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
    with limiters.drawing.held(owner):
        size = file.write(drawing.draw(service().store, upload.read() if upload else None))
    file.seek(0)
    return iter(lambda: file.read(SPOOL_BYTES), b""), size


def _kept(drawing: Drawing, upload: Upload | None, held: ExitStack) -> Body:
    store, owner = service().store, drawing.job.owner
    with service().limiters.storing(owner, upload.size) if upload else nullcontext():
        made, _ = accept(store, _job_request(drawing, [upload] if upload else []), owner, None)
    if not made.status.ended:
        with service().limiters.waiting.held(owner):
            *_, made = store.watch(made.id, store.settings.max_wait, progress=False)
    if made.result is None:
        store.get(drawing.job.id)  # which may have gone meanwhile
        with suppress(RefusedError):
            ready_workers(store)  # raises the cause, if that is the blob store
        raise _failure(drawing.name, made)
    held.enter_context(service().limiters.transfer.held(owner))
    return stream_file(Files(store, made), KEPT), made.result["size"]


def _job_request(drawing: Drawing, sent: list[Upload]) -> JobRequest:
    job, (queue, reserve) = drawing.job, _needs(drawing)
    return JobRequest(
        DRAWING,
        {"job": job.id, "name": drawing.name, "parameters": drawing.parameters},
        inputs=tuple(Input(field=up.field, name=up.name, size=up.size) for up in sent),
        pixels=job.pixels,
        queue=queue,
        memory_reserve=RECORD_BYTES,
        blob_reserve=int(reserve),
        files=tuple(upload.read() for upload in sent),
        subject=job.id,
    )


def _needs(drawing: Drawing) -> tuple[Queue, float]:
    """Its queue, and the bytes to reserve for it."""
    if (job := drawing.job).is_scene:
        return Queue.SCENE, OUTPUT_BYTES_PER_COST + job.pixels * OUTPUT_BYTES_PER_PIXEL
    cost = drawing.cost
    queue = Queue.DRAW if cost > service().settings.heavy_cost else Queue.LIGHT
    if drawing.runs_method:
        queue = METHOD_QUEUES.get(job.options["method"], queue)
    return queue, min(cost, MOST_RESERVED) * OUTPUT_BYTES_PER_COST


def _failure(name: str, made: Job) -> Exception:
    if made.error is None:
        state = "is being drawn" if made.status == Status.RUNNING else "waits for a worker"
        return NotYetDrawn(f"{name} {state}: ask again, and it will be kept", retry_after=1)
    if made.error.code == "input":
        return InputError(made.error.message)
    return InternalServerError(f"{name} could not be drawn: {made.error.message}")


def _disposition(job: Job, name: str) -> str:
    """Names the file after the upload, which is anyone's text (RFC 6266)."""
    stem = PureWindowsPath(job.inputs[0].name).stem  # drops folders, after either kind of slash
    stem = "consensus" if job.kind.endswith("fusion") else stem  # it is no more the first map's
    full = "".join(filter(str.isprintable, f"{stem}.{name}")).lstrip(".")
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", full)
    return f"inline; filename=\"{plain}\"; filename*=UTF-8''{quote(full, safe='')}"
