"""Reading a job's files, the same way when the API checks them and when a worker uses them."""

from typing import Any

from numpy.typing import NDArray

from segfuse import read_image
from segfuse.core import NO_LIMITS, split_options
from segfuse.io import ReadOptions
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store


def stored_file(store: Store, job: Job, position: int) -> bytes:
    return store.input(job, position)


def stored_image(store: Store, job: Job) -> NDArray[Any]:
    reading, _ = split_options(ReadOptions, job.options)
    data = stored_file(store, job, 0)  # a limit that was lowered since must not fail the job
    return read_image(data, name=job.inputs[0].name, limits=NO_LIMITS, **reading)
