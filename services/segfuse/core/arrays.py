"""Names for the engine's array types, each with one meaning, and small steps on arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Indices = NDArray[np.intp]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Labels = NDArray[np.integer[Any]]
"""One id for each pixel, in any integer type."""

NONE = -1
"""In an array of indices: no item."""


def group_sums(groups: Labels, values: NDArray[Any], count: int = 0) -> Doubles:
    """The sum of the values in each group."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def group_argmax(groups: Labels, scores: Doubles) -> Indices:
    """For each group that occurs, in order, the index of its best score. The first wins a tie."""
    order = np.lexsort((-scores, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def narrowed(counts: Labels) -> Labels:
    """Numbers from 0 in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max()))
