"""A batch: one job that segments several small images, which so share what any job costs."""

from collections.abc import Iterable
from contextlib import suppress

from segfuse import LimitError
from segfuse_shared.sizes import BYTES_PER_NAME, RECORD_BYTES, Size

BATCH = "batch"
ARCHIVE = "segmentations.npz"
MOST_PIXELS = 8_000_000  # past these, one job for each is as quick
MOST_IMAGES = 32  # even the tiniest takes some time, which its cost leaves out


def batch_size(images: Iterable[Size], most_cost: float) -> Size:
    """The archive takes the room of the images' results and of their ensembles."""
    count, pixels, cost, stored = 0, 0, 0.0, 0
    with suppress(LimitError):  # of one image, which is refused before it is decoded
        for count, image in enumerate(images, 1):
            pixels, cost = pixels + image.pixels, cost + image.cost
            stored += image.stored_bytes + image.memory_bytes
            if count > MOST_IMAGES or pixels > MOST_PIXELS or cost > most_cost:
                break
        else:
            return Size(pixels, cost, 0, stored, RECORD_BYTES + count * BYTES_PER_NAME)
    raise LimitError(
        f"a batch may have {MOST_IMAGES} images, {MOST_PIXELS:,} pixels, and the work of "
        f"{most_cost:g} ordinary photos: send fewer images, or a job for each"
    )
