"""Merge regions in rounds, those first that a model finds likeliest to belong together."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Bools, Floats, Indices, Ints
from segfuse.core.components import find_root
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.features import describe_pairs
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph, contract

MergeClassifier = Callable[[Floats], Floats]
"""From pairs' features to the logit that people keep each pair apart."""

MOST_GROWTH = 1.5  # of a region in one round, past which what was said of it no longer holds
SHARES = ((400, 0.35), (100, 0.2), (0, 0.12))  # of the borders in a round, by the regions left


class MergeRound(NamedTuple):
    graph: RegionAdjacencyGraph
    features: Floats
    logits: Floats
    merged: Ints
    """The borders that this round removes."""
    owners: Ints
    """Each region's number in the next round."""


def merge(
    graph: RegionAdjacencyGraph, shape: tuple[int, ...], classifier: MergeClassifier
) -> Iterator[MergeRound]:
    """The rounds that leave one region."""
    while len(graph.pairs):
        features = describe_pairs(graph, *shape)
        logits = classifier(features)
        weakest = weakest_first(logits)[: round_size(len(graph.regions), logits.size)]
        merged, owners = choose_merges(graph, weakest, np.zeros(len(graph.regions), bool))
        yield MergeRound(graph, features, logits, merged, owners)
        graph = contract(graph, owners, len(graph.regions) - merged.size)


def weakest_first(logits: Floats) -> Indices:
    """Ties fall the same way on every CPU. A stable `argsort` takes four times as long."""
    keys = logits.astype(np.float64)  # whose last 29 bits are free for the border's number
    keys.view(np.int64)[:] |= np.arange(keys.size)
    keys.sort()
    return keys.view(np.int64) & (1 << 29) - 1


def round_size(regions: int, borders: int) -> int:
    """How many of the weakest borders a round tries to remove."""
    return int(next(share for least, share in SHARES if regions > least) * borders) + 1


def choose_merges(
    graph: RegionAdjacencyGraph, weakest: Indices, frozen: Bools
) -> tuple[Ints, Ints]:
    """Remove borders in order. A region whose best border has to wait takes no worse one.

    The regions that are `frozen` wait from the start.
    """
    parent, area = np.arange(frozen.size, dtype=np.int32), graph.regions[:, column.AREA].copy()
    return _choose(graph, weakest, frozen.copy(), parent, area)


@kernel
def _choose(
    graph: RegionAdjacencyGraph, weakest: Indices, waits: Bools, parent: Ints, area: Floats
) -> tuple[Ints, Ints]:
    merged, found = np.empty(weakest.size, np.int32), 0
    for border in weakest:
        first, second = graph.pairs[border, 0], graph.pairs[border, 1]
        one, other = find_root(parent, first), find_root(parent, second)
        if one == other:
            continue
        for region, root in ((first, one), (second, other)):
            waits[region] |= area[root] > MOST_GROWTH * graph.regions[region, column.AREA]
        if waits[first] or waits[second]:
            waits[first if area[one] <= area[other] else second] = True
            continue
        parent[max(one, other)] = min(one, other)
        area[min(one, other)] = area[one] + area[other]
        merged[found], found = border, found + 1

    owners, count = np.empty(parent.size, np.int32), 0
    for region in range(parent.size):
        is_root = parent[region] == region
        owners[region] = count if is_root else owners[parent[region]]
        count += is_root
    return merged[:found], owners
