"""Which pieces of a map touch, and along how many sides of pixels."""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import NONE, Ints, group_sums
from segfuse.core.runs import Runs


class AdjacencyGraph(NamedTuple):
    """Connected pieces of a map, such as its runs or its regions, and their borders."""

    areas: Ints
    pairs: Ints
    """`[border, 2]`: the pieces on its two sides."""
    lengths: Ints
    """Of each border."""


@kernel
def run_graph(runs: Runs) -> AdjacencyGraph:
    """The graph of a map's runs, which touch within a row, across rows and across slices."""
    bounds, width, run_count = runs.bounds, runs.width, runs.labels.size
    room = (5 if runs.depth else 3) * run_count
    areas = np.empty(run_count, np.int32)
    pairs, lengths = np.empty((room, 2), np.int32), np.empty(room, np.int32)
    count, row_end = 0, width
    for run in range(run_count):
        areas[run] = bounds[run + 1] - bounds[run]
        pairs[count, 0], pairs[count, 1], lengths[count] = run, run + 1, 1
        ends_row = bounds[run + 1] == row_end
        count += not ends_row
        row_end += width * ends_row

    # Neighbours along an axis lie `step` pixels apart, within blocks: slices, or the whole volume.
    plane = runs.height * width
    for step, block in ((width, plane), (plane, plane * max(runs.depth, 1))):
        behind, ahead, position, block_start = 0, 0, step, 0
        while bounds[ahead] < step:
            ahead += 1
        while ahead < run_count:
            behind_end, ahead_end = bounds[behind + 1] + step, bounds[ahead + 1]
            end = min(behind_end, ahead_end)
            block_start += block * (position == block_start + block)
            pairs[count, 0], pairs[count, 1], lengths[count] = behind, ahead, end - position
            count += position >= block_start + step
            position = end
            behind += behind_end == end
            ahead += ahead_end == end
    return AdjacencyGraph(areas, pairs[:count], lengths[:count])


def region_graph(graph: AdjacencyGraph, owners: Ints) -> AdjacencyGraph:
    """The graph of the regions that own the pieces, with one border for each two that touch."""
    areas = group_sums(owners, graph.areas).astype(np.int32)
    pairs, which = distinct_pairs(owners[graph.pairs], areas.size)
    lengths, apart = group_sums(which, graph.lengths), pairs[:, 0] != pairs[:, 1]
    return AdjacencyGraph(areas, pairs[apart], lengths[apart].astype(np.int32))


@kernel
def distinct_pairs(pairs: Ints, count: int) -> tuple[Ints, Ints]:
    """The distinct pairs of numbers under `count`, lower first, and which of them each pair is."""
    distinct, which = np.empty_like(pairs), np.empty(len(pairs), np.int32)
    index, found = new_index(count, len(pairs)), 0
    for pair in range(len(pairs)):
        which[pair] = row_of_pair(index, distinct, found, pairs[pair, 0], pairs[pair, 1])
        found += which[pair] == found
    return distinct[:found], which


class PairIndex(NamedTuple):
    """Lists each pair under its higher region. The lower may be a background that touches all."""

    latest: Ints
    earlier: Ints


@kernel
def new_index(regions: int, pairs: int) -> PairIndex:
    return PairIndex(np.full(regions, NONE, np.int32), np.empty(pairs, np.int32))


@inline
def row_of_pair(index: PairIndex, pairs: Ints, free: int, first: int, second: int) -> int:
    """The row of `pairs` that has two regions. If none has, they are entered in row `free`."""
    low, high = min(first, second), max(first, second)
    row = index.latest[high]
    while row != NONE and pairs[row, 0] != low:
        row = index.earlier[row]
    if row != NONE:
        return row
    pairs[free, 0], pairs[free, 1] = low, high
    index.earlier[free], index.latest[high] = index.latest[high], free
    return free
