"""The members' regions, cut into tiles: the pieces from which a consensus is assembled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Ints, Longs
from segfuse.core.runs import Runs
from segfuse.fusion.fmeasure.tiles import EMPTY, TileGrid, Words, from_below, from_right, tile_of

# The columns of `TiledRegions.masks`. An edge belongs to the pixel on its left, or above it.
INSIDE, RIGHT_INSIDE, BELOW_INSIDE = range(3)


class TiledRegions(NamedTuple):
    """The paper's superpixels. Region r is the patches `bounds[r]:bounds[r + 1]`, one a tile."""

    bounds: Longs
    tiles: Ints
    masks: Words
    """For each patch, the pixels that are inside, whose right neighbour is, whose lower one is."""

    @classmethod
    def join(cls, groups: Sequence["TiledRegions"]) -> "TiledRegions":
        sizes = np.concatenate([[0], *(np.diff(group.bounds) for group in groups)])
        tiles = np.concatenate([group.tiles for group in groups])
        return cls(np.cumsum(sizes), tiles, np.concatenate([group.masks for group in groups]))


@kernel
def cut_into_tiles(regions: Runs, grid: TileGrid) -> TiledRegions:
    """The tiled regions of a map labelled 1..n."""
    count = 0
    for label in regions.labels:
        count = max(count, label)
    last_run = np.full(count + 1, -1, np.int32)
    earlier_run = np.empty(regions.labels.size, np.int32)
    for run, label in enumerate(regions.labels):
        earlier_run[run], last_run[label] = last_run[label], run

    room = 3 * (regions.labels.size + grid.has_right.size * 8)
    bounds, tiles = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    masks = np.empty((room, 3), np.uint64)
    painted = np.zeros(grid.has_right.size, np.uint64)
    listed_for = np.zeros(grid.has_right.size, np.int32)
    end = 0
    for label in range(1, count + 1):
        start, run = end, last_run[label]
        while run >= 0:
            y, left = divmod(regions.bounds[run], regions.width)
            right = left + regions.bounds[run + 1] - regions.bounds[run]
            for x in range(left & ~7, right, 8):
                row = 0xFF << max(left - x, 0) & 0xFF >> max(x + 8 - right, 0)
                under = np.uintp(tile_of(grid, y, x))
                tiles[np.uintp(end)] = under
                end += listed_for[under] != label
                listed_for[under] = label
                painted[under] |= np.uint64(row) << 8 * (y & 7)
            run = earlier_run[run]

        # The tiles to the left and above own the edges on those sides.
        for tile in tiles[start:end]:
            for before, edges in (
                (tile - 1, from_right(EMPTY, painted[tile], 1) & grid.has_right[tile - 1]),
                (
                    tile - grid.stride,
                    from_below(EMPTY, painted[tile], 1) & grid.has_below[tile - grid.stride],
                ),
            ):
                if (edges != 0) & (listed_for[before] != label):
                    listed_for[before], tiles[end] = label, before
                    end += 1
        for patch in range(start, end):
            tile = tiles[patch]
            masks[patch, INSIDE] = painted[tile]
            masks[patch, RIGHT_INSIDE] = from_right(painted[tile], painted[tile + 1], 1)
            masks[patch, BELOW_INSIDE] = from_below(painted[tile], painted[tile + grid.stride], 1)
        for tile in tiles[start:end]:
            painted[tile] = EMPTY
        bounds[label] = end
    return TiledRegions(bounds, tiles[:end].copy(), masks[:end].copy())


@kernel
def edge_planes(regions: TiledRegions, grid: TileGrid) -> Words:
    """Two planes: the pixels on an outline's edge to their right, and on one below them."""
    edges = np.zeros((2, grid.has_right.size), np.uint64)
    for patch, tile in enumerate(regions.tiles):
        masks = regions.masks[patch]
        edges[0, tile] |= (masks[INSIDE] ^ masks[RIGHT_INSIDE]) & grid.has_right[tile]
        edges[1, tile] |= (masks[INSIDE] ^ masks[BELOW_INSIDE]) & grid.has_below[tile]
    return edges
