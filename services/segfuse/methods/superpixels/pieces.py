"""What superpixels are made of: the connected parts of the leaves within each cell of a grid."""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.arrays import Floats
from segfuse.core.components import label_components
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID
from segfuse.core.linkage import joining_levels
from segfuse.core.runs import Runs
from segfuse.methods.hierarchy.rag import LENGTH, RegionAdjacencyGraph
from segfuse.methods.superpixels.features import (
    AREA,
    COLOUR_WEIGHTS,
    FEATURES,
    LIGHT,
    FeatureMaps,
    X,
    Y,
    describe_place,
)

CONTOUR = LENGTH + 1  # the column of the borders' sums that has the root of the contour's level


def cut_into_pieces(
    tree: Hierarchy, maps: FeatureMaps, side: int
) -> tuple[Runs, RegionAdjacencyGraph]:
    """The pieces, numbered from 1, and their graph, in which they are numbered from 0."""
    cut = _cut_along_grid(tree.leaves, side)
    touching = run_graph(cut)
    pieces = cut._replace(labels=label_components(touching, cut.labels, 0))
    areas, pairs, lengths = region_graph(touching, pieces.labels)
    leaves = np.zeros(areas.size, np.int32)
    leaves[pieces.labels] = cut.labels // 4

    visible = pairs[:, 0] != VOID
    pairs, lengths = pairs[visible], lengths[visible]
    borders = np.zeros((len(pairs), SIMD_WIDTH), np.float32)
    borders[:, LENGTH] = lengths
    borders[:, CONTOUR] = lengths * np.sqrt(joining_levels(tree.heights, leaves[pairs]))
    sums = _sum_features(pieces, areas.size, maps)[1:]
    return pieces, RegionAdjacencyGraph(sums, pairs - 1, borders, np.empty(0, np.int32))


@kernel
def _cut_along_grid(leaves: Runs, side: int) -> Runs:
    """Each label is four times the leaf, plus a number that no cell shares with a neighbour."""
    room = leaves.labels.size + leaves.height * (leaves.width // side)
    bounds, labels, count = np.empty(room + 1, np.int32), np.empty(room, np.int32), 0
    for run, leaf in enumerate(leaves.labels):
        y, x = divmod(leaves.bounds[run], leaves.width)
        row_start, cell, parity = y * leaves.width, x // side, y // side % 2
        while row_start + x < leaves.bounds[run + 1]:
            bounds[count] = row_start + x
            labels[count] = (4 * leaf + 2 * parity + cell % 2) * (leaf != VOID)
            count, cell = count + 1, cell + 1
            x = cell * side
    bounds[count] = leaves.bounds[-1]
    return Runs(leaves.height, leaves.width, bounds[: count + 1], labels[:count], 0)


@kernel
def _sum_features(pieces: Runs, count: int, maps: FeatureMaps) -> Floats:
    """A piece is small and the network's maps are smooth, so those are read at its centre."""
    totals = np.zeros((count, LIGHT + 3), np.int64)
    for run, piece in enumerate(pieces.labels):
        y, left = divmod(pieces.bounds[run], pieces.width)
        total = totals[piece]
        for x in range(left, left + pieces.bounds[run + 1] - pieces.bounds[run]):
            total[AREA], total[X], total[Y] = total[AREA] + 1, total[X] + x, total[Y] + y
            for channel in range(3):
                total[LIGHT + channel] += maps.lab[y, x, channel]

    sums = np.zeros((count, FEATURES), np.float32)
    for piece in range(1, count):
        total, vector = totals[piece], sums[piece]
        describe_place(maps, total[Y] / total[AREA], total[X] / total[AREA], vector)
        vector *= np.float32(total[AREA])
        for channel, weight in enumerate(COLOUR_WEIGHTS):
            vector[LIGHT + channel] = weight * total[LIGHT + channel]
    return sums
