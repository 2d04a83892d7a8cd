"""From merges to a `Hierarchy`, and from that to one at the image's full size."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import kernel, read_only
from segfuse.core.adjacency import AdjacencyGraph, region_graph, run_graph
from segfuse.core.arrays import Bytes, Doubles, Floats, Ints
from segfuse.core.components import find_root, label_components
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID
from segfuse.core.linkage import joining_levels, single_linkage
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.image.step_edges import colour_difference
from segfuse.methods.hierarchy.merging import MergeRound

LIKENESS = 255  # what a border between equal colours counts for, against 1 between opposites


def hierarchy_of(leaves: Runs, rounds: Iterable[MergeRound]) -> Hierarchy:
    """The tree of the merges, over leaves that are numbered from 0."""
    count = int(leaves.labels.max()) + 1
    a_leaf = np.arange(count, dtype=np.int32)
    pairs, logits = [np.empty((0, 2), np.int32)], [np.empty(0, np.float32)]
    for each in rounds:
        pairs.append(a_leaf[each.graph.pairs[each.merged]])
        logits.append(each.logits[each.merged])
        a_leaf[each.owners] = a_leaf[: each.owners.size].copy()
    joined = np.concatenate(pairs)
    heights = merge_heights(joined, np.concatenate(logits), count)
    return single_linkage(leaves._replace(labels=leaves.labels + 1), joined + 1, heights)


def merge_heights(joined: Ints, logits: Floats, count: int) -> Doubles:
    """A merge's height is the probability that the model gave, or that of a merge within it.

    The merges are in the order in which they were made. Each names a leaf of its two regions.
    """
    raised = logits.astype(np.float64)
    _raise_to_inner(joined, raised, np.arange(count, dtype=np.int32), np.full(count, -np.inf))
    return 1 / (1 + np.exp(-raised.clip(-12, 12)))


def redrawn(tree: Hierarchy, leaves: Runs, rgb: Bytes, min_piece: int) -> Hierarchy:
    """The hierarchy over another drawing of its leaves, in which they may have split or vanished.

    Linking anew, and only what touches, keeps every region of every cut connected.
    """
    graph = run_graph(leaves)
    _favour_like_colours(graph, leaves, read_only(rgb))
    parts, cleaned = (label_components(graph, leaves.labels, least) for least in (0, min_piece))
    source = _labels_of_largest(cleaned, leaves.labels, np.bincount(parts, graph.areas)[parts])
    pairs = region_graph(graph, cleaned).pairs
    pairs = pairs[pairs[:, 0] != VOID]
    return single_linkage(
        relabel(leaves, cleaned), pairs, joining_levels(tree.heights, source[pairs])
    )


@kernel
def _favour_like_colours(graph: AdjacencyGraph, runs: Runs, rgb: Bytes) -> None:
    """Lengthen borders by likeness, so that a sliver along an edge joins its own side."""
    for border, (first, second) in enumerate(graph.pairs):
        here = divmod(runs.bounds[first] + graph.areas[first] // 2, runs.width)
        there = divmod(runs.bounds[second] + graph.areas[second] // 2, runs.width)
        graph.lengths[border] *= 1 + LIKENESS // (1 + colour_difference(rgb, here, there))


@kernel
def _labels_of_largest(groups: Ints, labels: Ints, sizes: NDArray[Any]) -> Ints:
    """For each group, the label of its member with the greatest size."""
    found, largest = np.zeros(groups.max() + 1, np.int32), np.zeros(groups.max() + 1)
    for member, group in enumerate(groups):
        if sizes[member] > largest[group]:
            found[group], largest[group] = labels[member], sizes[member]
    return found


@kernel
def _raise_to_inner(joined: Ints, logits: Doubles, parent: Ints, highest: Doubles) -> None:
    for merge in range(logits.size):
        one, other = find_root(parent, joined[merge, 0]), find_root(parent, joined[merge, 1])
        logits[merge] = highest[one] = max(logits[merge], highest[one], highest[other])
        parent[other] = one
