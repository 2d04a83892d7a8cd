"""The agreement of each two of many maps: Cohen's kappa, or normalised mutual information.

Both need only a few sums over a contingency table. There are 125,000 tables for 500 maps, so none
is kept: each map is sorted by segment once, and one segment's row is summed at a time.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles, Indices, Longs, stable_order
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.runs import Runs, common_bounds

MAPS_A_STEP = 100  # an estimate for 500 maps takes every fifth row
TOLERANCE = 0.003

Unsigned = NDArray[np.uint32]  # or Numba checks every index for a negative one


class SortedRuns(NamedTuple):
    """The runs of all maps without their void: map by map, and in each segment by segment."""

    runs: Unsigned
    """`[run, 3]`: its start, its end, and which of the common runs it starts with."""
    first_runs: Indices
    """Of each segment."""
    first_segments: Indices
    """Of each map."""
    ids: Longs
    """Of each segment."""

    @classmethod
    def of(cls, maps: Sequence[LabelMap], places: Sequence[Unsigned], threads: Threads) -> Self:
        """`places` are those of each map's bounds among the common ones."""
        counts = [np.bincount(each.runs.labels, minlength=each.ids.size)[1:] for each in maps]
        first_runs = np.cumulative_sum(np.concat(counts), include_initial=True)
        first_segments = np.cumsum([0, *map(len, counts)])
        runs = np.empty((first_runs[-1], 3), np.uint32)
        parts = np.split(runs, first_runs[first_segments[1:-1]])

        def fill(index: int) -> None:
            own, part = maps[index].runs, parts[index]
            order = stable_order(own.labels)[own.labels.size - len(part) :]
            for column, values in enumerate([own.bounds, own.bounds[1:], places[index]]):
                part[:, column] = values[order]

        threads.share(fill, range(len(maps)))
        return cls(runs, first_runs, first_segments, np.concat([each.ids[1:] for each in maps]))


class Sums(NamedTuple):
    """Over the pixels on which two maps vote, for each of some pairs. f(n) is n log n."""

    pixels: Doubles
    equal: Doubles
    """The pixels with equal ids."""
    products: Doubles
    """Of each id's two areas."""
    apart: Doubles
    """f of each segment's area, in both maps, taken from twice f of `pixels`."""
    joint: Doubles
    """f of each overlap, taken from f of `pixels`."""

    def kappa(self) -> Doubles:
        """The share of equal ids beyond chance; 0 where it would be negative."""
        chance = self.products / self.pixels**2
        return np.where(chance >= 1, 1, (self.equal / self.pixels - chance) / (1 - chance)).clip(0)

    def information(self) -> Doubles:
        """Normalised by the mean of the two entropies. It does not look at ids."""
        shares = np.where(self.apart, 2 - 2 * self.joint / self.apart, 1).clip(0, 1)
        return np.where(self.pixels, shares, np.nan)


class Agreements:
    """Of each two of some maps. NaN for two that never vote on one pixel."""

    def __init__(self, maps: Sequence[LabelMap], by_id: bool, threads: Threads) -> None:
        self._maps, self._by_id = maps, by_id
        bounds = common_bounds([each.runs for each in maps])
        self._places = threads.share(
            lambda each: bounds.searchsorted(each.runs.bounds).astype(np.uint32), maps
        )
        self._sorted = SortedRuns.of(maps, self._places, threads)

    def after(self, index: int) -> Doubles:
        """Those of one map with each later one."""
        one, others = self._maps[index], self._sorted
        ends, segments = one.runs.bounds[1:].astype(np.uint32), one.runs.labels.astype(np.uint32)
        run_at = np.arange(ends.size, dtype=np.uint32).repeat(np.diff(self._places[index]))
        namesakes = (one.ids[1:].searchsorted(others.ids) + 1) % one.ids.size
        namesakes *= one.ids[namesakes] == others.ids
        sums = Sums(*_sums(run_at, ends, segments, one.ids.size, others, namesakes, index + 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            return sums.kappa() if self._by_id else sums.information()

    def table(self, first: int, threads: Threads) -> Doubles:
        """`[a, b]`, of the maps from the `first` on."""
        table = np.ones((len(self._maps) - first,) * 2)
        for row, values in enumerate(threads.map(self.after, range(first, len(self._maps) - 1))):
            table[row, row + 1 :] = table[row + 1 :, row] = values
        return table


def estimated_table(
    fused: LabelMap, maps: Sequence[LabelMap], exact: Doubles, threads: Threads
) -> Doubles | None:
    """That of hundreds of maps, from so few of their rows that its time grows with their number.

    The rows must reproduce each map's `exact` agreement with the consensus. There is no estimate if
    they do not, as for small objects, nor if a map abstains: two may then share only a few rows.
    """
    step = min(len(maps) // MAPS_A_STEP, fused.runs.height)
    while step > 1 and not any(each.abstains for each in maps):
        sample = threads.share(partial(_some_rows, step), [fused, *maps])
        agreements = Agreements(sample, fused.has_class_ids, threads)
        if np.abs(agreements.after(0) - exact).max() < TOLERANCE:
            return agreements.table(1, threads)
        step = (step + 1) // 2
    return None


def _some_rows(step: int, label_map: LabelMap) -> LabelMap:
    runs = label_map.runs
    kept = runs.bounds[:-1] // runs.width % step == step // 2
    lengths = runs.lengths[kept]
    shape = int(lengths.sum()) // runs.width, runs.width
    return replace(label_map, runs=Runs.from_lengths(shape, lengths, runs.labels[kept]))


@kernel
def _sums(
    run_at: Unsigned,
    ends: Unsigned,
    segments: Unsigned,
    count: int,
    others: SortedRuns,
    namesakes: Indices,
    first: int,
) -> Doubles:
    """The `Sums` of one map, of `count` segments, with each of the others from the `first`.

    `run_at` is its run at each common run, and `namesakes` its segment with each of their ids.
    """
    runs, first_runs, first_segments, ids = others
    sums = np.zeros((5, first_segments.size - 1 - first))
    shared, met = np.zeros(count, np.uint32), np.empty(count + 1, np.uint32)
    areas, their_areas = np.zeros(count), np.zeros(ids.size)
    for pair in range(sums.shape[1]):
        theirs = range(first_segments[first + pair], first_segments[first + pair + 1])
        pixels = equal = products = apart = joint = 0.0
        for their in theirs:
            found = 0
            for run in range(np.uintp(first_runs[their]), np.uintp(first_runs[their + 1])):
                start, end, ours = runs[run, 0], runs[run, 1], run_at[runs[run, 2]]
                while True:
                    segment, stop = segments[ours], min(end, ends[ours])
                    if shared[segment] == 0:
                        met[found] = segment
                        found += 1
                    shared[segment] += stop - start
                    if stop == end:
                        break
                    start, ours = stop, np.uint32(ours + 1)
            shared[VOID] = 0
            equal += shared[namesakes[their]]
            for segment in met[:found]:
                overlap, shared[segment] = shared[segment], 0
                their_areas[their] += overlap
                areas[segment] += overlap
                joint += _f(overlap)
            pixels += their_areas[their]
            apart += _f(their_areas[their])
        for their in theirs:
            products += their_areas[their] * areas[namesakes[their]]
        for segment in range(count):
            apart, areas[segment] = apart + _f(areas[segment]), 0
        sums[0, pair], sums[1, pair], sums[2, pair] = pixels, equal, products
        sums[3, pair], sums[4, pair] = 2 * _f(pixels) - apart, _f(pixels) - joint
    return sums


@inline
def _f(count: float) -> float:
    return float(count * np.log(max(count, 1.0)))
