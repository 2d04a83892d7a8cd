"""The region adjacency graph that is merged. It holds sums, which add when regions merge."""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH, load, multiply_add, splat, store
from segfuse.core.adjacency import new_index, row_of_pair
from segfuse.core.arrays import Floats, Ints

# The first columns of `regions`: sums over a region's pixels.
AREA, X, Y, XX, YY, FRAME, LIGHT, GREEN_RED, BLUE_YELLOW, INNER_LOGIT, INNER_EDGE = range(11)
# The first columns of `borders`: sums over the sides of pixels that make up a border.
LENGTH, LOGIT, EDGE, FAINT, CLEAR, STRONG, COLOUR_STEP, STEP_EDGE, UPRIGHT = range(9)
CONTRAST = SIMD_WIDTH  # from here, by descriptor: how far apart the leaves on the two sides are


class RegionAdjacencyGraph(NamedTuple):
    regions: Floats
    """`[region, column]`. After the named columns come *descriptors*: colour, then embeddings."""
    pairs: Ints
    """`[border, 2]`: the regions on its two sides."""
    borders: Floats
    """`[border, column]`"""
    starts: Ints
    """The column of `regions` at which each descriptor starts, and where the last one ends."""


@kernel
def contract(graph: RegionAdjacencyGraph, owners: Ints, count: int) -> RegionAdjacencyGraph:
    """The graph once each region has become part of its owner, one of `count`."""
    regions = np.zeros((count, graph.regions.shape[1]), np.float32)
    for region, owner in enumerate(owners):
        add_row(regions, owner, graph.regions, region, 1)

    pairs = np.empty(graph.pairs.shape, np.int32)
    borders = np.zeros(graph.borders.shape, np.float32)
    index, found = new_index(count, len(pairs)), 0
    for border in range(len(pairs)):
        first, second = owners[graph.pairs[border, 0]], owners[graph.pairs[border, 1]]
        if first != second:
            row = row_of_pair(index, pairs, found, first, second)
            found += row == found
            add_row(borders, row, graph.borders, border, 1)
    return RegionAdjacencyGraph(regions, pairs[:found], borders[:found], graph.starts)


@inline
def add_row(sums: Floats, row: int, terms: Floats, term: int, weight: float) -> None:
    """`sums[row] += weight * terms[term]`, for rows of whole vectors."""
    width = terms.shape[-1]
    for first in range(0, width, SIMD_WIDTH):
        added, place = load(terms, term * width + first), row * width + first
        store(sums, place, multiply_add(added, splat(weight), load(sums, place)))
