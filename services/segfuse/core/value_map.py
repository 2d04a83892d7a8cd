"""Real values on the grid of a label map, such as the probability of each class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Floats
from segfuse.core.geometry import Geometry
from segfuse.core.runs import Runs


@dataclass(frozen=True, eq=False)
class ValueMap:
    """One or more channels of values. Where they change seldom, they are kept as runs."""

    values: Floats
    """`[channel, label of a run]`, or without runs `[channel, flat pixel]`."""

    shape: tuple[int, ...]
    runs: Runs | None = None
    geometry: Geometry | None = None

    @classmethod
    def of(cls, channels: NDArray[Any], geometry: Geometry | None = None) -> "ValueMap":
        """The map of an array whose first axis is the channels."""
        values = np.asarray(channels, np.float32).reshape(len(channels), -1)
        return cls(values, channels.shape[1:], None, geometry)

    @classmethod
    def on_runs(cls, runs: Runs, values: NDArray[Any]) -> "ValueMap":
        return cls(values.astype(np.float32), runs.shape, runs)

    def decode(self) -> Floats:
        """`[channel, ...]`"""
        values = self.values
        if self.runs:
            values = np.repeat(values[:, self.runs.labels], self.runs.lengths, axis=1)
        return values.reshape(-1, *self.shape)

    def strips(self) -> Iterator[Floats]:
        """The same values in the same order, a part at a time."""
        for channel in self.values:
            yield from self.runs.strips(channel[self.runs.labels]) if self.runs else [channel]

    def mean(self) -> float:
        """That of the first channel."""
        if not self.runs:
            return float(self.values[0].mean(dtype=np.float64))
        masses = self.values[0, self.runs.labels] * self.runs.lengths
        return float(masses.sum() / math.prod(self.shape))
