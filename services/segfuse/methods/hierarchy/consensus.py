"""One hierarchy from several: average linkage on the mean of their ultrametrics.

Each hierarchy gives any two pixels a distance, which is the level that joins them. The consensus
joins first the two touching regions whose pixels are closest, on average over all hierarchies.
Unlike a mean of contour maps, that needs no two of them to draw a boundary in the same place.
"""

from collections.abc import Sequence

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.arrays import Doubles, Floats, Indices, Ints, group_argmax
from segfuse.core.contingency import ContingencyTable
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import LabelMap
from segfuse.core.linkage import joining_levels, pruned, single_linkage
from segfuse.core.runs import Runs

MOST_REGIONS = 2048  # whose distances are all held. Finer cuts are those of the first hierarchy


def consensus(first: Hierarchy, others: Sequence[Hierarchy]) -> Hierarchy:
    """It has the leaves of the first. All are of one size, and have a value everywhere."""
    coarse = pruned(first, MOST_REGIONS)
    areas, pairs, _ = region_graph(run_graph(coarse.leaves), coarse.leaves.labels - 1)
    distances = np.zeros((areas.size, areas.size), np.float32)
    for tree in (coarse, *others):
        leaves = _leaves_under(coarse.leaves, tree.leaves)
        order = np.argsort(leaves, kind="stable")
        gaps = joining_levels(
            tree.heights, np.column_stack([leaves[order[:-1]], leaves[order[1:]]])
        )
        _add_ultrametric(distances, order, gaps / (1 + len(others)))
    joined, heights = average_linkage(distances + distances.T, areas, pairs)

    # Each merge names a leaf of either region. The first's finer merges stay below them all.
    floor = first.level_of(MOST_REGIONS)
    leaves = np.arange(1, first.heights.size + 2, dtype=np.int32)
    is_finer = first.heights <= floor
    finer, starts = leaves[1:][is_finer], leaves[np.append(True, ~is_finer)]
    merges = np.vstack([np.column_stack([finer - 1, finer]), starts[joined]])
    levels = np.concatenate([first.heights[is_finer], np.maximum(heights, floor)])
    return single_linkage(first.leaves, merges, levels)


@kernel
def average_linkage(distances: Floats, areas: Ints, pairs: Ints) -> tuple[Ints, Doubles]:
    """The merges in order, each as one of either side's items, and their heights.

    Only items that are `pairs` touch. No merge is lower than one within it.
    """
    count, borders, pairs = areas.size, len(pairs), pairs.copy()
    sizes, formed_at, items = areas.astype(np.float32), np.zeros(count), np.arange(count)
    costs = np.empty(borders, np.float32)
    for border in range(borders):
        costs[border] = distances[pairs[border, 0], pairs[border, 1]]

    joined, heights = np.empty((count - 1, 2), np.int32), np.empty(count - 1)
    for merge in range(count - 1):
        best = _least(costs[:borders])
        kept, gone = joined[merge, 0], joined[merge, 1] = pairs[best, 0], pairs[best, 1]
        heights[merge] = formed_at[kept] = max(costs[best], formed_at[kept], formed_at[gone])
        sizes[kept] += sizes[gone]
        share, items = sizes[gone] / sizes[kept], items[items != gone]
        for item in items:
            distances[kept, item] += share * (distances[gone, item] - distances[kept, item])
            distances[item, kept] = distances[kept, item]

        for border in range(borders - 1, -1, -1):
            one, other = pairs[border, 0], pairs[border, 1]
            has_one, has_other = (one == kept) | (one == gone), (other == kept) | (other == gone)
            if has_one and has_other:
                borders -= 1
                pairs[border, 0], pairs[border, 1] = pairs[borders, 0], pairs[borders, 1]
                costs[border] = costs[borders]
            elif has_one or has_other:
                neighbour = other if has_one else one
                pairs[border, 0], pairs[border, 1] = kept, neighbour
                costs[border] = distances[kept, neighbour]
    return joined, heights


@inline
def _least(costs: Floats) -> int:
    """`argmin`, without its look for NaN."""
    best, least = 0, costs[0]
    for place in range(costs.size):
        if costs[place] < least:
            best, least = place, costs[place]
    return best


def _leaves_under(regions: Runs, leaves: Runs) -> Ints:
    """For each region, the leaf that covers most of it."""
    table = ContingencyTable.of(*(LabelMap.numbered(runs) for runs in (regions, leaves)))
    return table.second[group_argmax(table.first, table.shared)].astype(np.int32)


@kernel
def _add_ultrametric(distances: Floats, order: Indices, gaps: Doubles) -> None:
    """For items in a dendrogram's order: the greatest gap between each one and each later one."""
    for place in range(gaps.size):
        row, greatest = distances[order[place]], 0.0
        for later in range(place, gaps.size):
            greatest = max(greatest, gaps[later])
            row[order[later + 1]] += greatest
