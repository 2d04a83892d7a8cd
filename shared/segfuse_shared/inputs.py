"""Reading a job's files, the same way when the API checks them and when a worker uses them."""

from typing import Any

from segfuse.core import NO_LIMITS, split_options
from segfuse.image import Picture
from segfuse.io import ReadOptions, read_picture
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store


def stored_file(store: Store, job: Job, position: int) -> bytes:
    return store.input(job, position)


def stored_picture(store: Store, job: Job) -> Picture:
    return read_picture(**_reading(store, job))


def _reading(store: Store, job: Job) -> dict[str, Any]:
    """Without limits: one that was lowered since must not fail the job."""
    options, _ = split_options(ReadOptions, job.options)
    position = job.image_position or 0
    source, name = stored_file(store, job, position), job.inputs[position].name
    return {"source": source, "name": name, "limits": NO_LIMITS, **options}
