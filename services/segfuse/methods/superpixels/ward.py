"""Merging neighbours by Ward's method, whose cost grows with their sizes and so evens them out.

The contour between two regions counts as one more difference, so that superpixels fill the
regions of the hierarchy before they cross from one to another.
"""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Floats, Indices, Ints
from segfuse.errors import InputError
from segfuse.methods.hierarchy.rag import LENGTH, RegionAdjacencyGraph, add_row, contract
from segfuse.methods.superpixels.features import AREA, squared_distance
from segfuse.methods.superpixels.pieces import CONTOUR

CONTOUR_WEIGHT = 100
SHARE = 0.2  # of the borders, the cheapest, that one round may remove


def merge_down(graph: RegionAdjacencyGraph, count: int) -> tuple[Ints, Floats]:
    """Each region's owner among `count`, and the owners' sums of features."""
    owners = np.arange(len(graph.regions), dtype=np.int32)
    while surplus := len(graph.regions) - count:
        if not len(graph.pairs):
            raise InputError(
                f"the image has {len(graph.regions):,} islands of pixels with a value, "
                "and no superpixel can join two: ask for at least that many"
            )
        merged = _match(graph.pairs, _cheapest(_costs(graph)), len(graph.regions), surplus)
        graph, owners = contract(graph, merged, int(merged.max()) + 1), merged[owners]
    return owners, graph.regions


def _cheapest(costs: Floats) -> Indices:
    rank = int(SHARE * costs.size)
    cheap = np.flatnonzero(costs <= np.partition(costs, rank)[rank])
    return cheap[np.argsort(costs[cheap], kind="stable")]


@kernel
def _costs(graph: RegionAdjacencyGraph) -> Floats:
    areas, costs = graph.regions[:, AREA], np.empty(len(graph.pairs), np.float32)
    means = np.zeros_like(graph.regions)
    for region, area in enumerate(areas):
        add_row(means, region, graph.regions, region, 1 / area)
    for border, (one, other) in enumerate(graph.pairs):
        contour = CONTOUR_WEIGHT * graph.borders[border, CONTOUR] / graph.borders[border, LENGTH]
        distance = squared_distance(means, one, means, other) + contour**2
        costs[border] = distance * areas[one] * areas[other] / (areas[one] + areas[other])
    return costs


@kernel
def _match(pairs: Ints, borders: Indices, count: int, most: int) -> Ints:
    """Each region's number once up to `most` of the borders are gone, and no two of one region."""
    owners, is_taken = np.arange(count, dtype=np.int32), np.zeros(count, np.bool_)
    for border in borders:
        low, high = pairs[border]
        if most and not is_taken[low] and not is_taken[high]:
            owners[high], is_taken[low], is_taken[high], most = low, True, True, most - 1
    numbered = 0
    for region in range(count):
        is_first = owners[region] == region
        owners[region] = numbered if is_first else owners[owners[region]]
        numbered += is_first
    return owners
