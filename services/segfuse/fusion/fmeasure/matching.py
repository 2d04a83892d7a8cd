"""The F-measure of one boundary map against every member, kept up to date as the map changes.

A pixel is on a boundary if its right or lower neighbour has another label. It is *matched* if the
other map has a boundary pixel within the tolerance, that is, if it is in the other map's *reach*.
This window test is not the one-to-one matching by which `segfuse.metrics` scores boundaries.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bools, Doubles, Indices, Ints, Longs
from segfuse.fusion.fmeasure.tiles import (
    Disc,
    TileGrid,
    Word,
    Words,
    dilate,
    popcount,
    tile_around,
    tile_of,
)

ENERGY_UNIT = 1 << 30  # energies are integers, so that sums are exact in any order, on any CPU

BOUNDARY, REACH = 0, 1  # the two planes of a map


class MemberBoundaries(NamedTuple):
    """The members' boundaries, `[tile, member]`, so that one tile meets all of them at once."""

    boundaries: Words
    reaches: Words
    lengths: Longs
    disc: Disc
    stride: int

    @classmethod
    def of(cls, planes: Sequence[Words], disc: Disc, stride: int) -> "MemberBoundaries":
        boundaries, reaches = np.stack(planes, axis=2)
        lengths = np.bitwise_count(boundaries).sum(axis=0, dtype=np.int64)
        return cls(boundaries, reaches, lengths, disc, stride)

    def count_matches(self, planes: Words) -> "MatchCounts":
        """Count a map's planes against every member."""
        matched_precision = np.bitwise_count(planes[BOUNDARY, :, None] & self.reaches).sum(axis=0)
        matched_recall = np.bitwise_count(planes[REACH, :, None] & self.boundaries).sum(axis=0)
        length = np.bitwise_count(planes[BOUNDARY]).sum(keepdims=True)
        return MatchCounts(
            planes, np.concatenate([matched_precision, matched_recall, length]).astype(np.int64)
        )


class MatchCounts(NamedTuple):
    """A boundary map, and how it matches each member."""

    planes: Words
    """The boundary, and its reach."""
    matched: Longs
    """For each member: our pixels in its reach, and its pixels in ours. Then our length."""


class Edits(NamedTuple):
    """Room to redraw a boundary: the new words for some tiles, and what is needed to undo them."""

    tiles: Ints
    words: Words
    reach_tiles: Ints
    reach_words: Words
    listed: Bools


@kernel
def planes_of(edges: Words, disc: Disc, stride: int) -> Words:
    """The boundary and the reach of a map, from its two planes of edges."""
    planes = np.zeros_like(edges)
    for tile in range(edges.shape[1]):
        planes[BOUNDARY, tile] = edges[0, tile] | edges[1, tile]
    for tile in range(stride + 1, edges.shape[1] - stride - 1):
        planes[REACH, tile] = dilate(planes[BOUNDARY], tile, stride, disc)
    return planes


@kernel
def match_members(members: MemberBoundaries) -> Longs:
    """`[a, b]`: how many boundary pixels of member a are in the reach of member b."""
    tiles, member_count = members.boundaries.shape
    matched = np.zeros((member_count, member_count), np.int64)
    for tile in range(tiles):
        for member in range(member_count):
            if members.boundaries[tile, member]:
                _recount(
                    matched[member],
                    members.reaches[tile],
                    Word(0),
                    members.boundaries[tile, member],
                )
    return matched


@inline
def f_measure(
    matched_precision: int, matched_recall: int, length: int, member_length: int, alpha: float
) -> float:
    """Equation 1, from counts. Two maps without any boundary agree."""
    precise, recalled = np.int32(matched_precision), np.int32(matched_recall)
    product = float(precise) * float(recalled)
    # abs changes no value. It keeps a GPU from fusing a product into the sum, which rounds less.
    cost = abs(alpha * recalled * length) + abs((1 - alpha) * precise * np.int32(member_length))
    return product / max(cost, 1e-9) + (length + member_length == 0)


@kernel
def pairwise_f(matched: Longs, lengths: Longs, alpha: float) -> Doubles:
    """`[a, b]`: the F-measure of member a, with member b as the truth."""
    scores = np.empty(matched.shape)
    for a in range(lengths.size):
        for b in range(lengths.size):
            scores[a, b] = f_measure(matched[a, b], matched[b, a], lengths[a], lengths[b], alpha)
    return scores


@inline
def energy(matched: Longs, members: MemberBoundaries, shares: Doubles, alpha: float) -> int:
    """Equation 4: the weighted mean F-measure, in `ENERGY_UNIT`s."""
    member_count, total = shares.size, np.int64(0)
    matched_precision, matched_recall = matched[:member_count], matched[member_count:]
    length = matched[-1]
    for member in range(member_count):
        score = f_measure(
            matched_precision[member],
            matched_recall[member],
            length,
            members.lengths[member],
            alpha,
        )
        total += np.int32(score * shares[member] * ENERGY_UNIT)
    return int(total)


@kernel
def support(members: MemberBoundaries, shares: Doubles, grid: TileGrid, pixels: Indices) -> Doubles:
    """For some flat pixels, the weighted share of the members that have them in reach."""
    supported = np.zeros(pixels.size)
    for index, pixel in enumerate(pixels):
        y, x = divmod(pixel, grid.width)
        bit = Word(1) << (8 * (y & 7) + (x & 7))
        for member, reach in enumerate(members.reaches[tile_of(grid, y, x)]):
            supported[index] += shares[member] * (reach & bit != 0)
    return supported


@kernel
def make_edits(tiles: int) -> Edits:
    return Edits(
        np.empty(tiles, np.int32),
        np.empty(tiles, np.uint64),
        np.empty(tiles + 1, np.int32),
        np.empty(tiles, np.uint64),
        np.zeros(tiles, np.bool_),
    )


@inline
def redraw(matches: MatchCounts, members: MemberBoundaries, edits: Edits, count: int) -> int:
    """Apply the first `count` edits, recounting only what changes. Returns a token for `undo`."""
    boundary, reach = matches.planes[BOUNDARY], matches.planes[REACH]
    member_count = members.lengths.size
    matched_precision, matched_recall = (
        matches.matched[:member_count],
        matches.matched[member_count : 2 * member_count],
    )
    stale = 0
    for edit in range(count):
        tile, new = edits.tiles[edit], edits.words[edit]
        old = boundary[tile]
        boundary[tile], edits.words[edit] = new, old
        if new != old:
            matches.matched[-1] += popcount(new) - popcount(old)
            _recount(matched_precision, members.reaches[tile], old, new)
            for around in range(9):
                near = np.uintp(tile_around(tile, members.stride, around))
                touched = (new ^ old) & members.disc.spills[around] != 0
                edits.reach_tiles[np.uintp(stale)] = near
                stale += touched & ~edits.listed[near]
                edits.listed[near] |= touched
    for edit in range(stale):
        tile = edits.reach_tiles[edit]
        old, new = reach[tile], dilate(boundary, tile, members.stride, members.disc)
        reach[tile], edits.reach_words[edit], edits.listed[tile] = new, old, False
        if new != old:
            _recount(matched_recall, members.boundaries[tile], old, new)
    return stale


@inline
def undo(planes: Words, edits: Edits, count: int, stale: int) -> None:
    """Put back the planes as they were before `redraw`."""
    for edit in range(count):
        planes[BOUNDARY, edits.tiles[edit]] = edits.words[edit]
    for edit in range(stale):
        planes[REACH, edits.reach_tiles[edit]] = edits.reach_words[edit]


@inline
def matches_gained(word: Word, old: Word, new: Word) -> int:
    """How many more bits `new` shares with a member's word than `old` did.

    Bits gained less bits lost is one population count: a lost bit counts where it was not shared.
    """
    lost = old & ~new
    return popcount((word ^ lost) & (old ^ new)) - popcount(lost)


@inline
def _recount(counts: Longs, words: Words, old: Word, new: Word) -> None:
    """Follow one word from old to new in the count of the bits that it shares with each member."""
    for member in range(words.size):
        counts[member] += matches_gained(words[member], old, new)
