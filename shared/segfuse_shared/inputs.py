"""Reading a job's image, the same way for its result and for each drawing."""

from segfuse.core import NO_LIMITS, split_options
from segfuse.image import Picture
from segfuse.io import ReadOptions, read_picture
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store


def stored_picture(store: Store, job: Job, position: int | None = None) -> Picture:
    """By default its only one. No limits hold, since one may have been lowered meanwhile."""
    options, _ = split_options(ReadOptions, job.options)
    position = position or job.image_position or 0
    source, name = store.input(job, position), job.inputs[position].name
    return read_picture(source, name=name, limits=NO_LIMITS, **options)
