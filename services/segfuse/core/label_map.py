"""The one label model: ids as runs, and what they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segfuse.core.arrays import Indices, Labels, Longs, group_sums, ranked
from segfuse.core.geometry import Geometry
from segfuse.core.runs import Runs, check_pixel_count, run_bounds
from segfuse.errors import InputError

Kind = Literal["regions", "classes", "instances", "probabilities"]
"""What ids mean.

Those of `regions` mean nothing, and those of `instances` only that 0 is the background. Those of
`classes` mean the same in every map, as do the likeliest classes of `probabilities`.
"""

VOID = 0
"""The segment that holds the pixels on which a map abstains."""


class SegmentInfo(NamedTuple):
    """What is known of one id."""

    name: str | None = None
    """Of its class."""
    colour: tuple[int, int, int] | None = None
    score: float | None = None


@dataclass(frozen=True, eq=False)
class LabelMap:
    """A 2-D or 3-D map of ids. A *segment* is all the pixels of one id, connected or not.

    Segments are numbered from 1, so that whatever the ids are, a table with a row for each
    segment is an array.
    """

    runs: Runs
    """Each run's label is its segment."""

    ids: Longs
    """Each segment's id, in rising order after a first entry for `VOID`."""

    void: int | None = None
    """The id with which the map abstains."""

    kind: Kind = "regions"

    table: Mapping[int, SegmentInfo] = field(default_factory=dict)
    """By id."""

    geometry: Geometry | None = None

    dtype: np.dtype[Any] = field(default=np.dtype(np.int32))
    """Of the array that it came from."""

    @classmethod
    def of(cls, labels: "NDArray[Any] | LabelMap", void: int | None = None) -> "LabelMap":
        """The map of an array of ids. A map stays as it is, unless it is given another void."""
        if isinstance(labels, LabelMap):
            is_kept = void in (None, labels.void)
            return labels if is_kept else replace(labels, void=void).with_labels(labels.decode())
        labels = as_labels(labels, volume=True)
        bounds = run_bounds(labels)
        ids, places = ranked(labels.take(bounds[:-1]))
        votes = ids != void
        runs = Runs.of(labels.shape, bounds, (votes.cumsum(dtype=np.int32) * votes).take(places))
        return cls(runs, np.append(void or 0, ids[votes]), void, dtype=labels.dtype)

    @classmethod
    def numbered(cls, runs: Runs) -> "LabelMap":
        """The map whose ids are its runs' labels, with 0 for void."""
        return cls(runs, np.arange(runs.labels.max() + 1, dtype=np.int64), void=0)

    def with_labels(self, labels: NDArray[Any]) -> "LabelMap":
        """Other pixels, whose ids mean what ours do."""
        drawn = LabelMap.of(labels, self.void)
        return replace(self, runs=drawn.runs, ids=drawn.ids, dtype=drawn.dtype)

    def decode(self, *preferred: DTypeLike) -> Labels:
        """Each pixel's id, in the first type that holds them all: one of these, or else our own."""
        occurs = np.zeros(self.ids.size, bool)
        occurs[self.runs.labels] = True
        ids = self.ids * occurs
        exact = ids.view(np.uint64) if self.dtype.kind == "u" and self.dtype.itemsize == 8 else ids
        types = *preferred, self.dtype, np.int32, np.int64
        fitting = next(each for each in types if (exact.astype(each) == exact).all())
        return self.runs.expand(ids.astype(fitting).take(self.runs.labels))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.runs.shape

    @property
    def has_class_ids(self) -> bool:
        """Whether an id means the same in every map."""
        return self.kind in ("classes", "probabilities")

    @cached_property
    def areas(self) -> Longs:
        """The pixels of each segment."""
        return group_sums(self.runs.labels, self.runs.lengths, self.ids.size).astype(np.int64)

    @property
    def abstains(self) -> bool:
        return bool(self.areas[VOID])

    @property
    def present(self) -> Indices:
        """The segments that have pixels, without `VOID`."""
        return np.flatnonzero(self.areas[1:]) + 1

    @property
    def foreground(self) -> Indices:
        """Those of them that are written as shapes: all but that of id 0."""
        return self.present[self.ids[self.present] != 0]

    def info(self, id_: int) -> SegmentInfo:
        return self.table.get(id_, SegmentInfo())


def as_labels(array: NDArray[Any], *, volume: bool = False) -> Labels:
    """An (H, W) array, or volume, of integers, booleans or whole floats as contiguous integers."""
    array = np.asarray(array)
    if array.ndim not in (2, 2 + volume) or array.size == 0:
        raise InputError(f"a label map has shape (H, W), and this has {array.shape}")
    check_pixel_count(array.shape)
    if array.dtype.kind in "ui":
        return np.ascontiguousarray(array)
    if array.dtype.kind == "b":
        return array.astype(np.uint8, order="C")
    if array.dtype.kind != "f":
        raise InputError(f"a label map holds whole numbers, and this has dtype {array.dtype}")
    with np.errstate(invalid="ignore"):
        is_small = float(np.abs(array).max()) < 2**31
        ids: Labels = array.astype(np.int32 if is_small else np.int64, order="C")
    if (wrong := ids != array).any():
        raise InputError(
            f"a label map holds whole numbers, and this has {array.flat[wrong.argmax()]}: "
            "turn probabilities and NaN into ids first"
        )
    return ids
