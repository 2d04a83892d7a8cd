"""A batch: one job that segments several small images, which so share what any job costs."""

from collections.abc import Iterable

from segfuse import LimitError
from segfuse_shared.sizes import BYTES_PER_NAME, RECORD_BYTES, Size

BATCH = "batch"
ARCHIVE = "segmentations.npz"
MOST_PIXELS, MOST_COST = 8_000_000, 16  # past these, one job for each is as quick, and is fairer


def batch_size(images: Iterable[Size]) -> Size:
    """The archive takes the room of the images' results and of their ensembles."""
    pixels, cost, stored, memory = 0, 0.0, 0, RECORD_BYTES
    for image in images:
        pixels, cost = pixels + image.pixels, cost + image.cost
        stored, memory = stored + image.stored_bytes + image.memory_bytes, memory + BYTES_PER_NAME
        if pixels > MOST_PIXELS or cost > MOST_COST:
            raise LimitError(
                f"a batch may have {MOST_PIXELS:,} pixels, and the work of {MOST_COST} ordinary "
                "photos: send fewer images, or a job for each"
            )
    return Size(pixels, cost, 0, stored, memory)
