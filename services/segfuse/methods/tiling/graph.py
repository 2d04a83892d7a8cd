"""The region adjacency graph of a part of a scene, in the scene's own coordinates."""

from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Bools, Doubles, Floats, Ints, Longs, group_sums
from segfuse.core.runs import Runs
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.features import DEPTH, describe_placed_pairs, placements
from segfuse.methods.hierarchy.model import merge_classifier
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph, contract
from segfuse.methods.nn.layers import Layers

BATCH = 4096  # borders that the model takes at once, so that its layers stay in the cache


class PlacedGraph(NamedTuple):
    rag: RegionAdjacencyGraph
    moments: Doubles
    """The columns of `rag.regions` up to `YY`. Far from the origin, float32 loses a shape."""

    def contracted(self, owners: Ints) -> "PlacedGraph":
        """Once each region has become part of its owner."""
        count = int(owners.max(initial=-1)) + 1
        moments = np.column_stack([group_sums(owners, each, count) for each in self.moments.T])
        rag = contract(self.rag, owners, count)
        rag.regions[:, : column.YY + 1] = moments
        return PlacedGraph(rag, moments)

    def only(self, kept: Bools) -> "PlacedGraph":
        """With those regions, numbered anew, and the borders between them."""
        rag, numbers = self.rag, np.cumsum(kept, dtype=np.int32) - 1
        between = np.logical_and(*kept[rag.pairs.T])
        pairs, borders = numbers[rag.pairs[between]], rag.borders[between]
        return PlacedGraph(
            rag._replace(regions=rag.regions[kept], pairs=pairs, borders=borders),
            self.moments[kept],
        )

    def without_first(self) -> "PlacedGraph":
        return self.only(np.arange(len(self.moments)) > 0)

    def logits(self, layers: Layers, zoom: float) -> Floats:
        """The merge classifier's, for each border."""
        placed = placements(self.moments, 1)
        placed[:, DEPTH] = 0.5  # a scene has no sky above and no ground below
        features = describe_placed_pairs(self.rag, placed, float(zoom))
        classifier = merge_classifier(layers)
        logits = np.empty(len(features), np.float32)
        for start in range(0, len(features), BATCH):
            logits[start : start + BATCH] = classifier(features[start : start + BATCH])
        return logits


class Seams(NamedTuple):
    """One row for each side of a pixel at which a part meets the rest of the scene."""

    places: Longs
    """The side's number in the scene, which the part across it gives it too."""
    regions: Ints
    pieces: Ints
    claims: Longs
    """Where the tile saw one region on both sides, a number for that region and edge; else -1."""
    sums: Floats
    """What the side adds to a border."""


class Part(NamedTuple):
    """All that is still needed of a tile or a block to merge its regions further."""

    graph: PlacedGraph
    contacts: Ints
    """`[border, 2]`: two pieces that touch along it."""
    seams: Seams
    piece_count: int
    """A piece is a connected part of one tile. Every leaf is one or more of them."""


def moments_of(regions: Runs, top: int, left: int) -> Doubles:
    """Of regions that are numbered from 0, in a window with that corner."""
    y, x = np.divmod(regions.bounds[:-1], regions.width)
    length = regions.lengths.astype(np.float64)
    y, middle = y + float(top), x + left + (length - 1) / 2
    spread = (length**3 - length) / 12
    terms = length, length * middle, length * y, length * middle**2 + spread, length * y**2
    return np.column_stack([group_sums(regions.labels, term) for term in terms])
