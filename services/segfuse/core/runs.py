"""Run-length encoding: small to store, and quick to walk where regions are large."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse.core.arrays import Ints, Labels, Totals, distinct
from segfuse.core.strips import strips
from segfuse.errors import LimitError

MOST_PIXELS = 2**31 - 1  # kernels count pixels in 32 bits


class Runs(NamedTuple):
    """Labels in reading order, as kernels take them. Run i is the pixels `bounds[i]:bounds[i + 1]`.

    Every row starts a new run. A volume is its slices, one after another.
    """

    height: int
    width: int
    bounds: Ints
    labels: Ints
    depth: int = 0
    """The slices of a volume. A 2-D map has no such axis, and so 0."""

    @classmethod
    def encode(cls, labels: Labels) -> "Runs":
        """The runs of a 2-D or 3-D array whose labels fit 32 bits. `LabelMap` takes any ids."""
        return cls.of(labels.shape, *runs_in_array(labels))

    @classmethod
    def from_lengths(cls, shape: Sequence[int], lengths: ArrayLike, labels: ArrayLike) -> "Runs":
        """The runs that were stored as their `lengths` and `labels`."""
        check_pixel_count(shape)
        bounds = np.cumulative_sum(np.asarray(lengths), dtype=np.int32, include_initial=True)
        return cls.of(shape, bounds, labels)

    @classmethod
    def of(cls, shape: Sequence[int], bounds: Ints, labels: ArrayLike) -> "Runs":
        *depth, height, width = shape
        return cls(height, width, bounds, np.array(labels, np.int32), *depth)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.depth, self.height, self.width) if self.depth else (self.height, self.width)

    @property
    def lengths(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def decode(self) -> Ints:
        """Each pixel's label."""
        return self.expand(self.labels)

    def expand(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give every pixel its run's value, or its run's row of values."""
        return np.repeat(values, self.lengths, axis=0).reshape(*self.shape, *values.shape[1:])

    def labels_within(self, bounds: Ints) -> Ints:
        """The label at each of some rising pixels, such as the bounds of shorter runs."""
        return np.repeat(self.labels, np.diff(bounds.searchsorted(self.bounds)))

    def slice_at(self, z: int) -> "Runs":
        """One slice of a volume."""
        start = z * self.height * self.width
        first, end = self.bounds.searchsorted([start, start + self.height * self.width])
        return Runs(
            self.height, self.width, self.bounds[first : end + 1] - start, self.labels[first:end]
        )

    def strips(self, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """The same as `expand`, flat and a few rows at a time."""
        lengths = self.lengths
        for rows in strips(int(self.bounds[-1]) // self.width, self.width):
            span = np.array([rows.start, rows.stop], np.int32) * self.width
            within = slice(*self.bounds.searchsorted(span))
            yield np.repeat(values[within], lengths[within])


def common_bounds(maps: Sequence[Runs]) -> Ints:
    """Those of the runs that none of the maps cuts."""
    return distinct(np.concat([each.bounds for each in maps]))


def run_totals(bounds: Ints, maps: Iterable[tuple[Ints, Totals]]) -> Totals:
    """For each common run, the sum over some maps, given as their bounds and each run's value.

    The sum changes only where a map does, so this costs the maps' own runs and no more.
    """
    changes = np.zeros(bounds.size - 1, np.uint64)
    for own, values in maps:
        steps = np.diff(values, prepend=np.uint64(0))
        changing = np.flatnonzero(steps != 0)
        changes[bounds.searchsorted(own[changing])] += steps[changing]
    return changes.cumsum()


def runs_in_array(array: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """The `bounds` of an array's runs, and the value of each."""
    check_pixel_count(array.shape)
    width = array.shape[-1]
    if array.flags.c_contiguous or not array.flags.f_contiguous:
        rows = array.reshape(-1, width)
        return runs_in_strips(rows[strip] for strip in strips(*rows.shape))

    # As from nibabel. Sorting the changes is many times as fast as transposing the pixels.
    columns = array.T.reshape(width, -1)
    changes = np.flatnonzero(columns[1:] != columns[:-1]) + columns.shape[1]
    places = np.unravel_index(changes, array.shape, "F")
    starts = np.append(np.ravel_multi_index(places, array.shape), np.arange(0, array.size, width))
    starts.sort()
    values = array[np.unravel_index(starts, array.shape)]
    return np.append(starts, array.size).astype(np.int32), values


def runs_in_strips(parts: Iterable[NDArray[Any]]) -> tuple[Ints, NDArray[Any]]:
    """The same of an array that comes as whole rows, and need never be in memory at once."""
    bounds, values, size = [], [], 0
    for part in parts:
        flat = part.ravel()
        starts_run = np.empty(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=starts_run[1:])
        starts_run[:: part.shape[-1]] = True
        starts = np.flatnonzero(starts_run)
        bounds.append((starts + size).astype(np.int32))
        values.append(flat.take(starts))
        size += flat.size
    return np.concat([*bounds, np.array([size], np.int32)]), np.concat(values)


def check_pixel_count(shape: Sequence[int]) -> None:
    """Refuse a grid on which run bounds would overflow, whatever the caller's own limits are."""
    if math.prod(shape) > MOST_PIXELS:
        raise LimitError(
            f"{size_text(shape)} pixels is past the {MOST_PIXELS:,} that one label map can hold: "
            "divide the input"
        )


def size_text(shape: Sequence[int]) -> str:
    """As people write a size: the width first."""
    return "x".join(map(str, reversed(shape)))
