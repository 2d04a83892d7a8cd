"""Finding the pixels of a set that lie near a point, with no graph stored.

In reading order, the pixels that one row of a disc holds are consecutive. The image lies on a flat
grid with a margin, which spares the kernels any check of the edge, and a point is named by the
place of the top left corner of its disc's box.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Ints

Places = NDArray[np.uint32]  # unsigned, or Numba checks every index for a negative one


class PaddedGrid(NamedTuple):
    """An image with its margin, and the disc within which pixels are near."""

    width: int
    size: int

    disc: Places
    """From a corner to each place of its disc, the most central first."""

    disc_rows: Places
    """From a corner to the start and the end of each row of its disc."""

    @classmethod
    def of(cls, shape: tuple[int, ...], radius: float) -> "PaddedGrid":
        tall, wide = (min(int(radius), side - 1) for side in shape)
        height, width = shape[0] + 2 * tall, shape[1] + 2 * wide
        y, x = np.indices((2 * tall + 1, 2 * wide + 1))
        steps, distance = y * width + x, np.hypot(y - tall, x - wide)
        inside = distance <= radius
        disc = steps[inside][np.argsort(distance[inside], kind="stable")]
        centres, reach = steps[:, wide], inside.sum(axis=1) // 2
        rows = np.stack([centres - reach, centres + reach + 1], axis=1)
        return cls(width, height * width, disc.astype(np.uint32), rows.astype(np.uint32))

    def corners(self, pixels: Ints) -> Places:
        """Of rows of (y, x)."""
        return (pixels[:, 0] * self.width + pixels[:, 1]).astype(np.uint32)


class PixelIndex(NamedTuple):
    """A set of pixels on a grid."""

    grid: PaddedGrid
    corners: Places

    before: Places
    """How many of the pixels precede each place: the number of the one that is there, if any."""

    @classmethod
    def of(cls, pixels: Ints, grid: PaddedGrid) -> "PixelIndex":
        """Index rows of (y, x) that are in reading order."""
        corners = grid.corners(pixels)
        gaps = np.diff(corners + grid.disc[0], prepend=-1, append=grid.size)
        return cls(grid, corners, np.repeat(np.arange(len(gaps), dtype=np.uint32), gaps))
