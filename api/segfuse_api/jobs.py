"""The routes that list, follow, cancel and delete jobs."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, TypedDict

from flask import Response, g, request, url_for
from pydantic import Field
from redis import RedisError
from werkzeug.exceptions import NotFound

from segfuse import InputError
from segfuse.core import options_schema, parse_options
from segfuse_api import spec
from segfuse_api.context import own_job, service
from segfuse_api.kinds import KINDS
from segfuse_api.uploads import refuse_options
from segfuse_api.views import JobPage, JobView, reply, waited_for
from segfuse_shared import deliveries
from segfuse_shared.callbacks import Delivery
from segfuse_shared.store import GoneError

STREAM_SECONDS = 3600

routes = spec.blueprint("jobs")


class Listing(TypedDict, total=False):
    status: Annotated[
        Literal["queued", "running", "succeeded", "failed", "canceled"] | None,
        Field(None),
        "Only jobs with this status.",
    ]
    kind: Annotated[str | None, Field(None), "Only jobs of this kind, such as `segmentation`."]
    limit: Annotated[int, Field(50, ge=1, le=200), "The most jobs on a page."]
    cursor: Annotated[
        str | None,
        Field(None, pattern="^[0-9]{1,17}$"),
        "Where the page starts, as `next` gives it.",
    ]


@routes.get(
    "/jobs",
    responses={200: JobPage},
    openapi_extensions=spec.parameters(*spec.in_query(options_schema(Listing)["properties"])),
)
def list_jobs() -> Response:
    """List your jobs, newest first"""
    asked = parse_options(Listing, request.args.to_dict())
    if asked["kind"] not in (None, *KINDS):
        raise InputError(f"unknown kind {asked['kind']!r}: the kinds are {', '.join(KINDS)}")
    filters = {"status": asked["status"], "kind": asked["kind"]}
    matching: dict[str, Any] = {name: value for name, value in filters.items() if value}
    jobs, cursor = service().store.page(g.owner, matching, asked["limit"], asked["cursor"])
    onward = cursor and url_for(".list_jobs", **matching, limit=asked["limit"], cursor=cursor)
    return reply(JobPage(jobs=list(map(JobView.of, jobs)), next=onward))


@routes.get("/jobs/<id>", responses={200: JobView}, openapi_extensions=spec.parameters(spec.PREFER))
def get_job(path: spec.JobPath) -> Response:
    """Get a job, or wait for it to end"""
    refuse_options()
    job, _ = waited_for(own_job(path.id))
    return reply(JobView.of(job))


@routes.get("/jobs/<id>/events", responses={200: spec.file_of("text/event-stream")})
def follow_job(path: spec.JobPath) -> Response:
    """Follow a job as server-sent events
    Each event's data is the job. The stream closes after the one in which it has ended.
    """
    refuse_options()
    store, job_id, prefix = service().store, own_job(path.id).id, request.script_root

    def events() -> Iterator[str]:
        last = None
        with suppress(GoneError, RedisError):  # a client that reconnects is told which
            for job in store.watch(job_id, STREAM_SECONDS, progress=True):
                text = JobView.of(job, prefix).model_dump_json()
                # A comment keeps proxies patient, and finds out whether the client has left.
                yield ":\n\n" if job == last else f"data: {text}\n\n"
                last = job

    response = Response(events(), mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"})
    response.call_on_close(service().limiters.waiting.enter(g.owner))
    return response


@routes.get("/jobs/<id>/callback", responses={200: Delivery})
def get_delivery(path: spec.JobPath) -> Response:
    """See how the delivery of a job's callback stands"""
    refuse_options()
    if own_job(path.id).callback is None:
        raise NotFound("this job names no callback")
    return reply(deliveries.of_job(service().store, path.id))


@routes.post("/jobs/<id>/cancel", responses={200: JobView})
def cancel_job(path: spec.JobPath) -> Response:
    """Cancel a job
    One that has already ended stays as it is.
    """
    refuse_options()
    return reply(JobView.of(service().store.cancel(own_job(path.id).id)))


@routes.delete("/jobs/<id>", responses={204: None})
def delete_job(path: spec.JobPath) -> Response:
    """Remove a job and all its data, canceling it first"""
    refuse_options()
    service().store.delete(own_job(path.id).id)
    return Response(status=204)
