"""Every error as an RFC 9457 problem document."""

import errno
from typing import NoReturn

import structlog
from flask import Flask, Response, request
from pydantic import BaseModel
from redis import RedisError
from werkzeug import exceptions as http

from segfuse import InputError, LimitError
from segfuse_api.context import service
from segfuse_api.readiness import disk_is_full
from segfuse_shared.admission import RefusedError
from segfuse_shared.blobs import DISK_FULL, BlobStoreError
from segfuse_shared.store import GoneError, LostBlobError

MEDIA_TYPE = "application/problem+json"
OPTIONS_TYPE = "urn:segfuse:options"
DRAWING_TYPE = "urn:segfuse:drawing"
NO_DEEP_WORKER = (
    "no worker on this server runs the method deep: choose another method, or have the operator "
    "install segfuse with the extra [deep] and start it again, or use Compose's profile deep"
)
LATER = "try again later, or delete jobs that have ended"
FULL_SECONDS = 30  # room may come at any time, from a deletion or from the operator

log = structlog.get_logger()


class Problem(BaseModel):
    """An error. `detail` names the cause and the cure."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


class WrongOptions(http.UnprocessableEntity):
    """No file would get a job with these options, so a client can stop its batch."""


class NotYetDrawn(http.ServiceUnavailable):
    """Nothing is wrong, so a client can go on asking."""


def register(app: Flask) -> None:
    app.register_error_handler(http.HTTPException, _document)
    app.register_error_handler(http.NotFound, _not_found)
    app.register_error_handler(OSError, _disk_full)
    for kind in (InputError, GoneError, RefusedError, RedisError, BlobStoreError, LostBlobError):
        app.register_error_handler(kind, lambda error: _document(_as_http(error)))


def no_such_job(*cause: object) -> NoReturn:
    raise GoneError


def _not_found(error: http.NotFound) -> Response:
    if error is request.routing_exception:
        error.description = (
            f"this server has nothing at {request.path!r}: check the address against /docs"
        )
    return _document(error)


def _document(error: http.HTTPException) -> Response:
    problem = Problem(title=error.name, status=error.code or 500, detail=error.description or "")
    if isinstance(error, WrongOptions):
        problem.type = OPTIONS_TYPE
    if isinstance(error, NotYetDrawn):
        problem.type = DRAWING_TYPE
    headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    return Response(problem.model_dump_json(), problem.status, headers, content_type=MEDIA_TYPE)


def _disk_full(error: OSError) -> Response:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        raise error
    return _document(_unavailable("the disk of the API's temporary folder is full", FULL_SECONDS))


def _as_http(error: Exception) -> http.HTTPException:
    match error:
        case LimitError():
            return http.RequestEntityTooLarge(str(error))
        case InputError():
            return http.UnprocessableEntity(str(error))
        case GoneError() | RefusedError(reason="source_gone"):
            return http.NotFound("there is no such job: it may have expired or been deleted")
        case RefusedError():
            return _refusal(error.reason, error.retry_after)
        case LostBlobError():
            return http.InternalServerError(str(error))
        case BlobStoreError():
            return _unavailable(str(error), FULL_SECONDS if str(error) == DISK_FULL else 2)
    log.warning("Redis does not answer", error=str(error))
    if disk_is_full(service().store):
        return _unavailable(f"the job store does not answer, and {DISK_FULL}", FULL_SECONDS)
    return _unavailable("the job store does not answer", 2)


def _refusal(reason: str, seconds: int | None) -> http.HTTPException:
    match reason:
        case "key_reused":
            return http.UnprocessableEntity(
                "this Idempotency-Key was used with other files or options: choose a new one"
            )
        case "no_worker":
            return WrongOptions(NO_DEEP_WORKER)
        case "worker_away":
            return http.ServiceUnavailable(
                "the last worker that runs the method deep has just gone: "
                "try again in case it restarts, or choose another method",
                retry_after=5,
            )
        case "queue_full":
            detail = "your share of the queue is full: try again when one of your jobs has started"
            return http.TooManyRequests(detail, retry_after=seconds)
        case "share_full":
            detail = f"your share of the store is full: {LATER}"
            return http.TooManyRequests(detail, retry_after=seconds)
        case "drawings_full":
            return _unavailable("there is room for only one of your outputs at a time", seconds)
        case "upload_late":
            return _unavailable("the blob store is too slow", 2)
        case "memory_full" | "blobs_full":
            detail = f"{_nearly_full(reason)} is nearly full: {LATER}"
            return http.ServiceUnavailable(detail, retry_after=FULL_SECONDS)
    limit = "Redis's maxmemory" if reason == "memory_too_small" else "SEGFUSE_MAX_STORED"
    return http.RequestEntityTooLarge(
        f"this job needs more room than the store has: send a smaller one, or raise {limit}"
    )


def _nearly_full(reason: str) -> str:
    if reason == "memory_full":
        return "the job store's memory"
    store = service().store
    if store.settings.max_stored and not disk_is_full(store):
        return "the blob store's allowance (SEGFUSE_MAX_STORED)"
    return "the blob store's disk"


def _unavailable(cause: str, seconds: int | None) -> http.HTTPException:
    return http.ServiceUnavailable(f"{cause}: try again soon", retry_after=seconds)
