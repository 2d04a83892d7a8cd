"""Reading a job's image, the same way for its result and for each drawing."""

from segfuse.core import NO_LIMITS, split_options
from segfuse.image import Picture
from segfuse.io import ReadOptions, read_picture
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store


def stored_picture(store: Store, job: Job) -> Picture:
    """Without limits: one that was lowered since must not fail the job."""
    options, _ = split_options(ReadOptions, job.options)
    position = job.image_position or 0
    source, name = store.input(job, position), job.inputs[position].name
    return read_picture(source, name=name, limits=NO_LIMITS, **options)
