"""Measuring the borders of any regions against a hierarchy."""

import numpy as np

from segfuse.core.adjacency import distinct_pairs, run_graph
from segfuse.core.arrays import Labels, group_sums, ranked
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.linkage import joining_levels
from segfuse.core.properties import centroids
from segfuse.core.region_graph import RegionGraph
from segfuse.core.runs import Runs


def graph_of(labels: Labels, tree: Hierarchy) -> RegionGraph:
    """Every id is a node, 0 too. Only the pixels that the tree leaves out are left out."""
    given = LabelMap.of(labels)
    bounds = np.union1d(given.runs.bounds, tree.leaves.bounds)
    segments, leaves = (
        runs.labels[runs.bounds.searchsorted(bounds[:-1], "right") - 1]
        for runs in (given.runs, tree.leaves)
    )
    present, owners = ranked(np.append(VOID, segments * (leaves != VOID)))
    regions = LabelMap.numbered(Runs.of(labels.shape, bounds, owners[1:]))

    _, touching, sides = run_graph(regions.runs)
    one, other = regions.runs.labels[touching.T]
    apart = (one != other) & (one != VOID) & (other != VOID)
    touching, sides = touching[apart], sides[apart]
    leaf_pairs, which = distinct_pairs(leaves[touching], tree.heights.size + 2)
    levels = joining_levels(tree.heights, leaf_pairs)[which]

    pairs, which = distinct_pairs(regions.runs.labels[touching], present.size)
    lengths, order = group_sums(which, sides), np.lexsort(pairs.T[::-1])
    return RegionGraph(
        labels=given.ids[present[1:]],
        areas=regions.areas[1:],
        centroids=centroids(regions)[1:],
        edges=pairs[order].astype(np.int64) - 1,
        lengths=lengths[order].astype(np.int64),
        strengths=(group_sums(which, sides * levels) / lengths)[order],
    )
