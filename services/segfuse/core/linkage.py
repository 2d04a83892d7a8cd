"""Building a `Hierarchy` by single linkage, pruning it, and drawing its contours."""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.adjacency import distinct_pairs, region_graph, run_graph
from segfuse.core.arrays import NONE, Bools, Doubles, Floats, Indices, Ints
from segfuse.core.components import find_root
from segfuse.core.hierarchy import NEVER, Hierarchy
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs

NUDGE = 1e-10  # sets equal heights apart, so that every number of regions has its level


def single_linkage(leaves: Runs, pairs: Ints, heights: Doubles) -> Hierarchy:
    """Single linkage of leaves numbered from 1. Among equal heights the earlier pair is first."""
    order = np.argsort(heights, kind="stable")
    distinct = heights[order] + NUDGE * np.arange(1, order.size + 1)
    distinct /= max(1, distinct.max(initial=0))
    places, gaps = _line_up(int(leaves.labels.max()), pairs[order], distinct)
    return Hierarchy(leaves._replace(labels=places[leaves.labels]), gaps)


def pruned(tree: Hierarchy, most_leaves: int) -> Hierarchy:
    """The hierarchy above its cut into so many regions."""
    level = tree.level_of(most_leaves)
    leaves = relabel(tree.leaves, tree.run_regions(level))
    return Hierarchy(leaves, tree.heights[tree.heights > level])


def absorbing_linkage(leaves: Runs, pairs: Ints, heights: Doubles, absorbed: Bools) -> Hierarchy:
    """Single linkage in which the `absorbed` pairs are one leaf."""
    tree = single_linkage(leaves, pairs, np.where(absorbed, -1, heights))
    return pruned(tree, int(np.count_nonzero(tree.heights > 0)) + 1)


def without_small(tree: Hierarchy, min_area: int) -> Hierarchy:
    """The hierarchy in which a smaller region is always part of the one that it first joins."""
    areas, pairs, lengths = region_graph(run_graph(tree.leaves), tree.leaves.labels)
    longest_first = np.argsort(-lengths, kind="stable")
    pairs = pairs[longest_first[pairs[longest_first, 0] != 0]]
    heights = joining_levels(tree.heights, pairs)
    absorbed = merges_of_small(pairs, heights, areas, min_area)
    return absorbing_linkage(tree.leaves, pairs, heights, absorbed)


def merges_of_small(pairs: Ints, heights: Doubles, areas: Ints, min_area: int) -> Bools:
    """Which pairs of touching leaves join a region of less than that area, in single linkage."""
    return _join_small(pairs, np.argsort(heights, kind="stable"), areas, min_area)


def ultrametric_contour_map(tree: Hierarchy) -> Floats:
    """At each pixel, the level that joins it to its right and lower neighbours."""
    leaves, borders = tree.leaves, run_graph(tree.leaves).pairs
    pairs, which = distinct_pairs(leaves.labels[borders], tree.heights.size + 2)
    strength = np.zeros((leaves.height, leaves.width), np.float32)
    _draw(leaves, borders, joining_levels(tree.heights, pairs).clip(0, 1)[which], strength.ravel())
    return strength


@kernel
def _line_up(count: int, pairs: Ints, heights: Doubles) -> tuple[Ints, Doubles]:
    """Kruskal's algorithm, in which a merge appends one region's line of leaves to the other's."""
    parent, last = np.empty(count + 1, np.int32), np.empty(count + 1, np.int32)
    following, gap_after = np.empty(count + 1, np.int32), np.empty(count + 1)
    for leaf in range(count + 1):
        parent[leaf], last[leaf], following[leaf], gap_after[leaf] = leaf, leaf, NONE, NEVER
    for pair, height in enumerate(heights):
        one, other = find_root(parent, pairs[pair, 0]), find_root(parent, pairs[pair, 1])
        if one != other:
            one, other = min(one, other), max(one, other)
            following[last[one]], gap_after[last[one]] = other, height
            parent[other], last[one] = one, last[other]

    places, gaps, placed = np.zeros(count + 1, np.int32), np.empty(count), 0
    for root in range(1, count + 1):
        leaf = root if parent[root] == root else NONE
        while leaf != NONE:
            gaps[placed], placed = gap_after[leaf], placed + 1
            places[leaf], leaf = placed, following[leaf]
    return places, gaps[: max(count - 1, 0)]


@kernel
def _join_small(pairs: Ints, order: Indices, areas: Ints, min_area: int) -> Bools:
    parent, area = np.arange(areas.size, dtype=np.int32), areas.astype(np.int64)
    is_small = np.zeros(len(pairs), np.bool_)
    for pair in order:
        one, other = find_root(parent, pairs[pair, 0]), find_root(parent, pairs[pair, 1])
        if one != other:
            is_small[pair] = min(area[one], area[other]) < min_area
            parent[other] = one
            area[one] += area[other]
    return is_small


@kernel
def joining_levels(heights: Doubles, pairs: Ints) -> Doubles:
    """The level that joins each pair of leaves. None joins a leaf to 0.

    It is the greatest height between them, from a sparse table that is built one row at a time.
    """
    levels, greatest, span = np.zeros(len(pairs)), heights.copy(), 1
    for pair, (first, second) in enumerate(pairs):
        if min(first, second) == 0 < max(first, second):
            levels[pair] = NEVER
    while span <= heights.size:  # greatest[i] is that of heights[i : i + span]
        for pair, (first, second) in enumerate(pairs):
            low, high = min(first, second), max(first, second)
            if low > 0 and span <= high - low < 2 * span:
                levels[pair] = max(greatest[low - 1], greatest[high - 1 - span])
        for start in range(heights.size - span):
            greatest[start] = max(greatest[start], greatest[start + span])
        span *= 2
    return levels


@kernel
def _draw(runs: Runs, borders: Ints, levels: Doubles, flat: Floats) -> None:
    """Mark the pixels of each border's first run that touch the second, beside or below it."""
    bounds = runs.bounds
    for (first, second), level in zip(borders, levels):  # noqa: B905 - Numba has no `strict`
        if level == 0:
            continue
        end = bounds[first + 1]
        step = 1 if second == first + 1 and end % runs.width else runs.width
        start, stop = bounds[second] - step, bounds[second + 1] - step
        for pixel in range(max(bounds[first], start), min(end, stop)):
            flat[pixel] = max(flat[pixel], level)
