"""From a hierarchy to any number of superpixels.

The leaves are cut along a grid, Ward's method merges the pieces, and the straight borders that
the grid has left then move pixel by pixel. The leaves' own borders never move.
"""

import math

import numpy as np

from segfuse.core.arrays import Ints
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID
from segfuse.errors import InputError
from segfuse.methods.analysis import Analysis
from segfuse.methods.superpixels.borders import move_borders
from segfuse.methods.superpixels.features import AREA, FeatureMaps
from segfuse.methods.superpixels.pieces import cut_into_pieces
from segfuse.methods.superpixels.ward import merge_down

CELLS = 2.2  # of the grid, along the side of a superpixel


def superpixels(tree: Hierarchy, analysis: Analysis, count: int, compactness: float) -> Ints:
    """`Segmentation.superpixels`, which tells more."""
    area = int(tree.leaves.lengths.sum(where=tree.leaves.labels != VOID))
    if count > area:
        raise InputError(f"{count:,} superpixels are more than the image's {area:,} pixels")
    spacing = math.sqrt(area / count)
    maps = FeatureMaps.of(analysis, compactness / spacing)
    pieces, graph = cut_into_pieces(tree, maps, max(1, round(spacing / CELLS)))
    owners, sums = merge_down(graph, count)
    labels: Ints = pieces.expand(np.append(np.int32(VOID), owners + 1)[pieces.labels])
    move_borders(labels, tree.leaves.decode(), maps, sums / sums[:, [AREA]])
    return labels
