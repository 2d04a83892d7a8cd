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


def group_argmax(groups: Labels, scores: Doubles | Longs) -> Indices:
    """For each group that occurs, in order, the index of its best score. The first wins a tie."""
    order = np.lexsort((-scores, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def ranked(values: Labels) -> tuple[Longs, Ints]:
    """The distinct values in order, and each value's place among them."""
    if values.min() < 0 or values.max() > 4 * values.size:
        ids = distinct(values.astype(np.int64))
        return ids, ids.searchsorted(values.astype(np.int64)).astype(np.int32)
    # The usual ids are small, and a table of them is many times as fast as sorting.
    occurs = np.zeros(int(values.max()) + 1, bool)
    occurs[values] = True
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1)[values]


def distinct(values: Longs) -> Longs:
    """`numpy.unique` by sorting, which is many times as fast as its hashing of many values."""
    values = np.sort(values, axis=None)
    return values[np.append(True, values[1:] != values[:-1])[: values.size]]


def stable_order(keys: Labels) -> Indices:
    """A stable argsort of numbers from 0. Sorting them with their places is many times as fast."""
    bits = keys.size.bit_length()
    if int(keys.max(initial=0)) >> 63 - bits:
        return keys.argsort(kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(keys.size)) & (1 << bits) - 1


def significant(values: NDArray[Any], digits: int) -> Doubles:
    """Rounded to so many digits, for units of any size."""
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


def narrowed(counts: Labels) -> Labels:
    """Numbers from 0 in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max()))
