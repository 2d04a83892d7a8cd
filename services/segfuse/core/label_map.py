"""The one label model: ids as runs, and what they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segfuse.core.arrays import Indices, Ints, Labels, Longs, group_sums, ranked
from segfuse.core.geometry import Geometry
from segfuse.core.runs import Runs, check_pixel_count, runs_in_array
from segfuse.errors import InputError

Kind = Literal["regions", "classes", "instances", "probabilities"]
"""What ids mean.

Those of `regions` mean nothing, and those of `instances` only that 0 is the background. Those of
`classes` mean the same in every map, as do the likeliest classes of `probabilities`.
"""

Colour = tuple[int, int, int]

VOID = 0
"""The segment that holds the pixels on which a map abstains."""


class SegmentInfo(NamedTuple):
    """What is known of one id."""

    name: str | None = None
    """Of its class."""
    colour: Colour | None = None
    score: float | None = None
    category: int | None = None
    """An object's class, as COCO's `category_id`."""


NO_INFO = SegmentInfo()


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

    kind: Kind | None = None
    """None until somebody has said, or found out."""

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
            if is_kept:
                return labels
            return replace(labels, void=void).with_ids(np.append(void or 0, labels.ids[1:]))
        labels = _checked(labels, volume=True)
        return cls.of_runs(labels.shape, *runs_in_array(labels), void)

    @classmethod
    def of_runs(
        cls, shape: Sequence[int], bounds: Ints, values: NDArray[Any], void: int | None = None
    ) -> "LabelMap":
        """The map whose runs have these ids."""
        values = _whole(values)
        ids, places = ranked(values)
        votes = ids != void
        runs = Runs.of(shape, bounds, (votes.cumsum(dtype=np.int32) * votes).take(places))
        return cls(runs, np.append(void or 0, ids[votes]), void, dtype=values.dtype)

    @classmethod
    def numbered(cls, runs: Runs) -> "LabelMap":
        """The map whose ids are its runs' labels, with 0 for void."""
        return cls(runs, np.arange(runs.labels.max() + 1, dtype=np.int64), void=0)

    def with_labels(self, labels: NDArray[Any]) -> "LabelMap":
        """Other pixels, whose ids mean what ours do."""
        drawn = LabelMap.of(labels, self.void)
        return replace(self, runs=drawn.runs, ids=drawn.ids, dtype=drawn.dtype)

    def with_ids(self, ids: Longs) -> "LabelMap":
        """The map in which each segment has another id. Segments may come to share one."""
        return self.with_run_ids(ids[self.runs.labels])

    def with_run_ids(self, ids: Longs) -> "LabelMap":
        """The map in which each run has another id."""
        starts = self.runs.bounds[:-1]
        kept = (starts % self.runs.width == 0) | np.append(True, ids[1:] != ids[:-1])
        bounds = self.runs.bounds[np.append(kept, True)]
        drawn = LabelMap.of_runs(self.shape, bounds, ids[kept], self.void)
        return replace(self, runs=drawn.runs, ids=drawn.ids)

    def decode(self, *preferred: DTypeLike) -> Labels:
        """Each pixel's id, in the first type that holds them all: one of these, or else our own."""
        return self.runs.expand(self.run_ids(*preferred))

    def run_ids(self, *preferred: DTypeLike) -> Labels:
        """The same for each run."""
        occurs = np.zeros(self.ids.size, bool)
        occurs[self.runs.labels] = True
        ids = self.ids * occurs
        exact = ids.view(np.uint64) if self.dtype.kind == "u" and self.dtype.itemsize == 8 else ids
        types = *preferred, self.dtype, np.int32, np.int64
        fitting = next(each for each in types if (exact.astype(each) == exact).all())
        return ids.astype(fitting).take(self.runs.labels)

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
        """Those of them that are not the background, id 0. Regions have no background."""
        return self.present[(self.ids[self.present] != 0) | (self.kind == "regions")]

    def info(self, id_: int) -> SegmentInfo:
        return self.table.get(id_, NO_INFO)


def free_id(used: Longs, dtype: np.dtype[Any]) -> int:
    """An id for void: 255 in 8 bits if that is free, as is usual, or else a negative one."""
    return 255 if dtype == np.uint8 and 255 not in used else int(used.min(initial=0)) - 1


def as_labels(array: NDArray[Any], *, volume: bool = False) -> Labels:
    """An (H, W) array, or volume, of integers, booleans or whole floats as contiguous integers."""
    return _whole(_checked(array, volume))


def _checked(array: NDArray[Any], volume: bool) -> NDArray[Any]:
    array = np.asarray(array)
    if array.ndim not in (2, 2 + volume) or array.size == 0:
        shapes = "(H, W) or (D, H, W)" if volume else "(H, W)"
        raise InputError(f"a label map has shape {shapes}, and this has {array.shape}")
    check_pixel_count(array.shape)
    if array.dtype.kind not in "buif":
        raise InputError(f"a label map holds whole numbers, and this has dtype {array.dtype}")
    return array


def _whole(array: NDArray[Any]) -> Labels:
    if array.dtype.kind in "ui":
        return np.ascontiguousarray(array)
    if array.dtype.kind == "b":
        return array.astype(np.uint8, order="C")
    with np.errstate(invalid="ignore"):
        is_small = float(np.abs(array).max()) < 2**31
        ids: Labels = array.astype(np.int32 if is_small else np.int64, order="C")
    if (wrong := ids != array).any():
        raise InputError(
            f"a label map holds whole numbers, and this has {array.flat[wrong.argmax()]}: "
            "turn probabilities and NaN into ids first"
        )
    return ids
