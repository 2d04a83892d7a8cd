"""What a request can reach: the settings, the store and the limiters."""

from dataclasses import dataclass
from typing import cast

from flask import current_app, g

from segfuse_api.limiters import Limiters
from segfuse_api.models import Models
from segfuse_shared.jobs import DRAWING, Job
from segfuse_shared.settings import Settings
from segfuse_shared.store import GoneError, Store


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    limiters: Limiters
    models: Models


def service() -> Service:
    return cast(Service, current_app.extensions["segfuse"])


def own_job(job_id: str) -> Job:
    """The caller's job. Someone else's looks just like one that does not exist."""
    job = service().store.get(job_id)
    if job.owner != g.owner or job.kind == DRAWING:
        raise GoneError
    return job
