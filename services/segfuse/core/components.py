"""Connected components, found and cleaned on a graph of pieces such as runs, not on pixels."""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.adjacency import AdjacencyGraph, run_graph
from segfuse.core.arrays import NONE, Bools, Ints
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs


def connected_components(runs: Runs, min_region: int = 0) -> Runs:
    """A map's regions, 4-connected or in 3-D 6-connected, as `label_components` numbers them."""
    graph = run_graph(runs)
    if min_region:
        return relabel(runs, label_components(graph, runs.labels, min_region))
    # The same without the absorbing, which a first run would take long to compile.
    return relabel(runs, _numbered(_joined(graph.pairs, runs.labels), runs.labels))


def absorbed_labels(runs: Runs, doomed: Bools) -> Ints:
    """Each run's label, once the pieces that some make up have joined their closest neighbour."""
    graph = run_graph(runs)._replace(areas=(~doomed).astype(np.int32))
    groups = label_components(graph, runs.labels, 0)
    labels: Ints = np.zeros(groups.max() + 1, np.int32)
    labels[groups] = runs.labels  # for a group of doomed pieces alone, amid void
    labels[groups[~doomed]] = runs.labels[~doomed]
    return labels[groups]


@kernel
def label_components(graph: AdjacencyGraph, labels: Ints, min_region: int) -> Ints:
    """Each piece's region, numbered from 1 in reading order: touching pieces of one label join.

    Regions of up to `min_region` pixels then join, smallest first, the neighbour with which they
    share the longest border. Label 0 means no value: it stays 0, and joins nothing.
    """
    parent = _joined(graph.pairs, labels)
    _absorb_small(graph, labels, parent, min_region)
    return _numbered(parent, labels)


@kernel
def _joined(pairs: Ints, labels: Ints) -> Ints:
    """The union-find forest of the pieces that touch and have one label."""
    parent = np.empty(labels.size, np.int32)
    for piece in range(labels.size):
        parent[piece] = piece
    # Joining each piece to its earliest like neighbour needs no branch, and leaves few to search.
    for pair in range(len(pairs)):
        first, second = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
        early, late = min(first, second), max(first, second)
        parent[late] = min(parent[late], early if labels[first] == labels[second] else late)
    for piece in range(labels.size):
        parent[piece] = parent[np.uint32(parent[piece])]
    for pair in range(len(pairs)):
        first, second = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
        if (labels[first] == labels[second]) & (parent[first] != parent[second]):
            one, other = find_root(parent, pairs[pair, 0]), find_root(parent, pairs[pair, 1])
            parent[max(one, other)] = min(one, other)
    return parent


@kernel
def _numbered(parent: Ints, labels: Ints) -> Ints:
    numbers, count = np.zeros(labels.size, np.int32), 0
    for piece in range(labels.size):
        root = find_root(parent, piece)
        if numbers[root] == 0 and labels[root]:
            numbers[root] = count = count + 1
        numbers[piece] = numbers[root]
    return numbers


@inline
def find_root(parent: Ints, item: int) -> int:
    """The root of an item in a union-find forest, whose paths it shortens."""
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _absorb_small(graph: AdjacencyGraph, labels: Ints, parent: Ints, min_region: int) -> None:
    area = np.zeros(parent.size, np.int32)
    for piece in range(parent.size):
        parent[piece] = parent[parent[piece]]  # parents come first, so this is the root
        area[parent[piece]] += graph.areas[piece]

    # A small region lists the sides of borders that it faces, and passes the list to its absorber.
    sides = graph.pairs.reshape(-1)
    head, following = np.full(parent.size, NONE, np.int32), np.empty(sides.size, np.int32)
    listed, count = np.empty(sides.size, np.int32), 0
    for side in range(sides.size):
        region = np.uint32(parent[np.uint32(sides[np.uintp(side ^ 1)])])
        listed[np.uintp(count)] = side
        count += (region != parent[np.uint32(sides[side])]) & (area[region] <= min_region)
    for side in listed[:count]:
        region = parent[sides[side ^ 1]]
        if labels[region] and labels[sides[side]]:
            following[side], head[region] = head[region], side

    border = np.zeros(parent.size, np.int32)
    for region in _smallest_first(head, area):
        if area[region] > min_region:
            continue
        best, last, side = region, NONE, head[region]
        while side != NONE:
            faced = find_root(parent, sides[side])
            border[faced] += graph.lengths[side // 2] * (faced != region)
            best = faced if border[faced] > border[best] else best
            last, side = side, following[side]
        side = head[region]
        while side != NONE:
            border[find_root(parent, sides[side])], side = 0, following[side]
        if best != region:
            parent[region] = best
            area[best] += area[region]
            following[last], head[best] = head[best], head[region]


@kernel
def _smallest_first(head: Ints, area: Ints) -> Ints:
    """The regions that have a list, by a counting sort: Numba takes seconds to compile argsort."""
    largest = 0
    for region in range(head.size):
        largest = max(largest, area[region] * (head[region] != NONE))
    place = np.zeros(largest + 2, np.int32)
    for region in range(head.size):
        if head[region] != NONE:
            place[area[region] + 1] += 1
    for size in range(largest + 1):
        place[size + 1] += place[size]
    order = np.empty(place[-1], np.int32)
    for region in range(head.size):
        if head[region] != NONE:
            order[place[area[region]]] = region
            place[area[region]] += 1
    return order
