"""The merges of a whole scene, and its leaves in any window."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Doubles, Floats, Ints
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID
from segfuse.core.linkage import absorbing_linkage, merges_of_small, ultrametric_contour_map
from segfuse.core.runs import Runs
from segfuse.methods.tiling.blocks import Block, Grid
from segfuse.methods.tiling.store import Store


class SceneTree(NamedTuple):
    """It holds a few numbers for each piece. The pixels stay in the store."""

    grid: Grid
    store: Store
    starts: Mapping[Block, int]
    """How many pieces come before a tile's own. The scene's pieces count from 1."""
    areas: Ints
    """Of each piece."""
    contacts: Ints
    """`[merge, 2]`: two pieces that touch."""
    heights: Doubles
    finest: float
    """The height up to which pieces are one leaf."""

    def hierarchy(self, min_area: int) -> Hierarchy:
        """Over one row, in which each piece is a pixel. A cut is then a table of their regions."""
        count = self.areas.size
        row = Runs(1, count, np.arange(count + 1, dtype=np.int32), np.arange(count, dtype=np.int32))
        absorbed = self.heights <= self.finest
        if min_area > 1:
            absorbed |= merges_of_small(self.contacts, self.heights, self.areas, min_area)
        return absorbing_linkage(row, self.contacts, self.heights, absorbed)

    def window(self, table: Ints, rows: range, columns: range) -> Ints:
        """Each pixel's entry in a table of the pieces."""
        found = np.empty((len(rows), len(columns)), np.int32)
        for tile in self.grid.tiles_at(rows, columns) if found.size else ():
            (ys, to_ys), (xs, to_xs) = _overlap(tile.rows, rows), _overlap(tile.columns, columns)
            runs = self.store.pieces(tile)
            within = slice(*runs.bounds.searchsorted([ys.start * runs.width, ys.stop * runs.width]))
            pieces = runs.labels[within]
            values = table[(pieces + self.starts[tile]) * (pieces != VOID)]
            found[to_ys, to_xs] = values.repeat(runs.lengths[within]).reshape(-1, runs.width)[:, xs]
        return found

    def contours(self, leaves: Ints, heights: Doubles, rows: range, columns: range) -> Floats:
        """The ultrametric contour map, from each piece's leaf and the heights between leaves."""
        if not rows or not columns:
            return np.empty((len(rows), len(columns)), np.float32)
        below = range(self.grid.height)[rows.start : rows.stop + 1]
        beside = range(self.grid.width)[columns.start : columns.stop + 1]
        runs = Runs.encode(self.window(leaves, below, beside))
        # The hierarchy of just the leaves that are here: the work must not grow with the scene.
        here, own = np.unique(np.append(VOID, runs.labels), return_inverse=True)
        gaps = np.maximum.reduceat(heights[: max(here[-1] - 1, 0)], here[1:-1] - 1)
        tree = Hierarchy(runs._replace(labels=own[1:].astype(np.int32)), gaps)
        return ultrametric_contour_map(tree)[: len(rows), : len(columns)]


def _overlap(one: range, other: range) -> tuple[slice, slice]:
    """What two spans have in common, as a slice of each."""
    start, stop = max(one.start, other.start), min(one.stop, other.stop)
    return slice(start - one.start, stop - one.start), slice(
        start - other.start, stop - other.start
    )
