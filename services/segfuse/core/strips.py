"""Walking a large array in strips, so that temporaries stay small and in the cache."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from segfuse.core.arrays import Indices

STRIP_PIXELS = 1 << 17


def strips(height: int, width: int, least_rows: int = 1) -> Iterator[slice]:
    """Slices of whole rows that cover an image from top to bottom."""
    rows = max(least_rows, STRIP_PIXELS // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def batches(offsets: Indices) -> Iterator[slice]:
    """Slices of some lists, of about a strip's worth of items. List i starts at `offsets[i]`."""
    firsts = np.flatnonzero(np.diff(offsets[:-1] // STRIP_PIXELS, prepend=-1))
    return (slice(*each) for each in pairwise([*firsts.tolist(), offsets.size - 1]))
