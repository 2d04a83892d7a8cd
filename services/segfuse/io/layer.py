"""A 2-D label map as its writers take it: strip by strip, so that it need not fit in memory."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Indices, Ints, Longs
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import Runs

STRIP_PIXELS = 1 << 22


class Layer(NamedTuple):
    height: int
    width: int

    ids: Longs
    """By segment, as in a `LabelMap`."""

    foreground: Indices
    """The segments that get a polygon or a row."""

    strips: Callable[[], Iterator[tuple[int, Runs]]]
    """From top to bottom, each with its first row."""

    geometry: Geometry | None
    """Only if it places the pixels on a map."""

    @classmethod
    def of(cls, label_map: LabelMap) -> "Layer":
        runs, geometry = label_map.runs, label_map.geometry
        return cls(
            runs.height,
            runs.width,
            label_map.ids,
            label_map.foreground,
            lambda: iter([(0, runs)]),
            geometry if geometry and geometry.is_mapped else None,
        )

    @classmethod
    def of_windows(
        cls,
        shape: tuple[int, int],
        region_count: int,
        window: Callable[[slice, slice], Ints],
        geometry: Geometry | None,
    ) -> "Layer":
        """Of labels from 1, with 0 for void."""
        (height, width), ids = shape, np.arange(region_count + 1, dtype=np.int64)
        rows = max(1, STRIP_PIXELS // width)

        def strips() -> Iterator[tuple[int, Runs]]:
            for top in range(0, height, rows):
                yield top, Runs.encode(window(slice(top, min(top + rows, height)), slice(0, width)))

        return cls(height, width, ids, ids[1:], strips, geometry)
