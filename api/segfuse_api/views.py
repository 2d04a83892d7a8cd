"""The job as clients see it, in replies, lists and events alike."""

import re
from datetime import datetime
from typing import Any, Literal

from flask import Response, request
from pydantic import BaseModel

from segfuse_api.context import service
from segfuse_shared import data_sets
from segfuse_shared.batches import ARCHIVE, BATCH
from segfuse_shared.jobs import Job, Model, Status
from segfuse_shared.results import has_hierarchy, job_outputs
from segfuse_shared.scenes import PICTURES

# These need a prompt or a mask. Their links have no suffix, which tells them from plain files.
PROMPTED = "mask.png", "cutout.png", "objects.json", "refined.png"


class JobView(Job):
    """A job."""

    links: dict[str, str]
    """Paths of what can be done with it now, and of each file of its result."""

    @classmethod
    def of(cls, job: Job, prefix: str | None = None) -> "JobView":
        path = path_of(job, prefix)
        names = ["events"] if job.status.ended else ["events", "cancel"]
        links = {"self": path} | {name: f"{path}/{name}" for name in names}
        if job.callback:
            links["callback"] = f"{path}/callback"
        if job.is_scene:
            files = [*job_outputs(job), *PICTURES] if job.status == Status.SUCCEEDED else []
            links |= {name: f"{path}/{name}" for name in files}
            return cls.model_construct(**dict(job), links=links)
        if job.image_position is not None:
            links["preview.png"] = f"{path}/preview.png"
        if job.status == Status.SUCCEEDED:
            links |= {name: f"{path}/{name}" for name in job_outputs(job)}
        if job.status == Status.SUCCEEDED and job.kind == "segmentation":
            links |= {name: f"{path}/{name}" for name in ("fuse", "members.npz")}
            links["members"] = path + "/members/{k}.png"
        if job.status == Status.SUCCEEDED and job.kind in ("segmentation", BATCH):
            links[ARCHIVE] = f"{path}/{ARCHIVE}"
        if job.status == Status.SUCCEEDED and job.kind == "fusion":
            links["versions"] = f"{path}/versions.json"
        if job.status == Status.SUCCEEDED and job.kind in data_sets.LINKS:
            links |= {name: f"{path}/{file}" for name, file in data_sets.LINKS[job.kind].items()}
        if has_hierarchy(job):
            links |= {name.partition(".")[0]: f"{path}/{name}" for name in PROMPTED}
        return cls.model_construct(**dict(job), links=links)


class JobPage(Model):
    jobs: list[JobView]
    """Newest first."""

    next: str | None
    """The path of the next page. Null on the last."""


class Event(Model):
    """The body of a callback."""

    type: Literal["job.succeeded", "job.failed", "job.canceled"]

    timestamp: datetime
    """When the job ended."""

    data: JobView

    @classmethod
    def of(cls, job: Job, prefix: str) -> "Event":
        data = JobView.of(job, prefix)
        event = {"type": f"job.{job.status}", "timestamp": job.ended_at, "data": data}
        return cls.model_validate(event)


def reply(model: BaseModel, status: int = 200, headers: dict[str, Any] | None = None) -> Response:
    return Response(model.model_dump_json(), status, headers, mimetype="application/json")


def path_of(job: Job, prefix: str | None = None) -> str:
    """`prefix` is the path under which the service answers, by default the request's."""
    return f"{request.script_root if prefix is None else prefix}/v1/jobs/{job.id}"


def waited_for(job: Job, default: int | None = None) -> tuple[Job, bool]:
    """The job after the wait that `Prefer` asks for, and whether there was such a wish."""
    wish = re.search(r'\bwait\s*=\s*"?([0-9]{1,9})', request.headers.get("Prefer", ""), re.I)
    seconds, waiting = int(wish[1]) if wish else default, service().limiters.waiting
    if seconds is not None and not job.status.ended and (leave := waiting.try_enter(job.owner)):
        try:
            seconds = min(seconds, service().settings.max_wait)
            *_, job = service().store.watch(job.id, seconds, progress=False)
        finally:
            leave()
    return job, bool(wish)
