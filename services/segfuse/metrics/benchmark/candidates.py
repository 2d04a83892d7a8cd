"""One image's result, in whichever forms it has: a label map, a boundary map, a family of cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Labels
from segfuse.methods.segmentation import Segmentation
from segfuse.metrics.boundaries import boundary_of


def even_thresholds(count: int) -> tuple[float, ...]:
    """The official thresholds: evenly spaced between 0 and 1, without either."""
    step = 1 / (count + 1)  # as MATLAB rounds them, which decides ties with an 8-bit map's values
    return tuple(np.linspace(step, 1 - step, count).tolist())


@dataclass(frozen=True)
class Candidate:
    """What there is to score. `Candidate(labels)` is a plain label map."""

    labels: Labels | None = None
    """The default result."""

    thresholds: tuple[float, ...] = ()
    regions_at: Callable[[float], Labels] | None = None
    boundary_at: Callable[[float], Bools] | None = None

    @classmethod
    def of_result(cls, result: Segmentation, thresholds: Sequence[float]) -> "Candidate":
        """A method's result, swept over its cuts if it has any, or else over its boundary map."""
        if hierarchy := result.hierarchy:
            return cls.of_cuts(lambda level: hierarchy.cut(level=level), thresholds, result.labels)
        return cls.of_strength(result.boundaries, thresholds, result.labels)

    @classmethod
    def of_cuts(
        cls,
        cut: Callable[[float], Labels],
        thresholds: Sequence[float],
        labels: Labels | None = None,
    ) -> "Candidate":
        """A function that gives a label map for each threshold."""
        return cls(labels, tuple(thresholds), cut)

    @classmethod
    def of_strength(
        cls, strength: NDArray[Any], thresholds: Sequence[float], labels: Labels | None = None
    ) -> "Candidate":
        """An (H, W) map of boundary strength, from 0 to 1. It has no regions."""
        return cls(labels, tuple(thresholds), boundary_at=lambda level: strength >= level)

    @classmethod
    def of_maps(cls, maps: Sequence[Labels]) -> "Candidate":
        """Several label maps, as in a `segs` file. Their thresholds are 1, 2, 3 and so on."""
        return cls.of_cuts(lambda number: maps[int(number) - 1], range(1, len(maps) + 1))

    @classmethod
    def of_ucm2(cls, ucm2: NDArray[Any], thresholds: Sequence[float]) -> "Candidate":
        """An ultrametric contour map of (2H + 1, 2W + 1), whose odd places are the pixels."""
        strength = np.ascontiguousarray(ucm2[2::2, 2::2])

        def regions_at(level: float) -> Labels:
            inside = np.ascontiguousarray(ucm2 <= level).view(np.uint8)
            return np.asarray(cv2.connectedComponents(inside, connectivity=8)[1], np.int32)[
                1::2, 1::2
            ]

        return cls(None, tuple(thresholds), regions_at, lambda level: strength >= level)

    def at(self, threshold: float) -> tuple[Labels | None, Bools]:
        """The regions, if there are any, and the boundary at one of the thresholds."""
        regions = self.regions_at(threshold) if self.regions_at else None
        if self.boundary_at:
            return regions, self.boundary_at(threshold)
        assert regions is not None
        return regions, boundary_of(regions)

    def shown(self, threshold: float) -> Bools:
        """The boundary to draw: the default result's if there is one, or else at a threshold."""
        return self.at(threshold)[1] if self.labels is None else boundary_of(self.labels)
