"""Run-length encoding: small to store, and quick to walk where regions are large."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse.core.arrays import Ints, Labels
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
        bounds = run_bounds(labels)
        return cls.of(labels.shape, bounds, labels.ravel()[bounds[:-1]])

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


def run_bounds(labels: Labels) -> Ints:
    """The flat pixel at which each run starts, and then the number of pixels."""
    check_pixel_count(labels.shape)
    flat = labels.ravel()
    starts_run = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=starts_run[1:-1])
    starts_run[:: labels.shape[-1]] = True
    return np.flatnonzero(starts_run).astype(np.int32)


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
