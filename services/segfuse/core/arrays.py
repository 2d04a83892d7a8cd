"""Names for the engine's array types, each with one meaning, and small steps on arrays."""

from typing import Any, TypeVar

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
Totals = NDArray[np.uint64]
"""Sums that are exact, whatever is added and taken away again."""

Whole = TypeVar("Whole", bound=np.integer[Any])

NONE = -1
"""In an array of indices: no item."""


def group_sums(groups: Labels, values: NDArray[Any], count: int = 0) -> Doubles:
    """The sum of the values in each group."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def group_argmax(groups: Labels, scores: Doubles | Longs) -> Indices:
    """For each group that occurs, in order, the index of its best score. The first wins a tie."""
    best = np.full(int(groups.max(initial=0)) + 1, scores.min(initial=0))
    np.maximum.at(best, groups, scores)
    winners, firsts = np.flatnonzero(scores == best[groups]), np.full(best.size, groups.size)
    np.minimum.at(firsts, groups[winners], winners)
    return firsts[firsts < groups.size]


def whole_shares(weights: Doubles) -> Totals:
    """Weights as whole numbers, which add up to about 2**62."""
    return np.ceil(weights / weights.sum() * 2**62).astype(np.uint64)


def ranked(values: Labels) -> tuple[Longs, Ints]:
    """The distinct values in order, and each value's place among them."""
    if values.min() < 0 or values.max() > 4 * values.size:
        ids = distinct(values.astype(np.int64))
        return ids, ids.searchsorted(values.astype(np.int64)).astype(np.int32)
    # The usual ids are small, and a table of them is many times as fast as sorting.
    occurs = np.zeros(int(values.max()) + 1, bool)
    occurs[values] = True
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1)[values]


def distinct(values: NDArray[Whole]) -> NDArray[Whole]:
    """`numpy.unique` by sorting, which is many times as fast as its hashing of many values."""
    values = np.sort(values, axis=None)
    return values[np.append(True, values[1:] != values[:-1])[: values.size]]


def stable_order(keys: Labels) -> Indices:
    """A stable argsort of numbers from 0. Sorting them with their places is many times as fast."""
    bits, most = keys.size.bit_length(), int(keys.max(initial=0))
    if most < 2**8:  # NumPy sorts bytes by counting
        return keys.astype(np.uint8).argsort(kind="stable")
    if most >> 63 - bits:
        return keys.argsort(kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(keys.size)) & (1 << bits) - 1


def significant(values: NDArray[Any], digits: int) -> Doubles:
    """Rounded to so many digits, for units of any size."""
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


def narrowed(counts: Labels) -> Labels:
    """Numbers from 0 in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max()))
