"""The Jacobi step of the ICM, on a GPU: every move of a batch is scored against one consensus.

The CPU draws a move, counts and undoes it. Here nothing is drawn. A thread takes one tile near one
region, works out the tile's boundary and reach under each label that the region could get, and adds
the change in the match counts to that move's row. The sums are integers, and so equal the CPU's.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from segfuse._runtime.cuda import cuda, cuda_kernel, cuda_step, download, each, upload, zeros
from segfuse._runtime.cuda_table import PAIRS, Table, entry, find, insert
from segfuse._runtime.jit import inline
from segfuse.core.arrays import NONE, Ints, Longs
from segfuse.fusion.fmeasure.matching import BOUNDARY, REACH, energy, matches_gained
from segfuse.fusion.fmeasure.moves import (
    NEW_LABEL,
    NO_MORE_LABELS,
    FmeasureProblem,
    IcmState,
    energy_of,
    relabelled,
)
from segfuse.fusion.fmeasure.tiles import EMPTY, Word, Words, dilate, popcount, tile_around

OUTLINE = NO_MORE_LABELS  # stands in a label's place in the table of moves
MIDDLE = 4  # of 3x3 tiles
REGIONS_AT_ONCE = 1 << 15  # bounds the memory for their moves
TILE_SLOTS, MOVE_SLOTS = 2, 16  # for each patch and each region: tables are quickest when sparse


class Batch(NamedTuple):
    """Some regions. Their patches, one after another, are numbered from 0."""

    regions: Ints
    starts: Longs
    """The number of each region's first patch, and then that of all."""


class CudaScorer:
    """`score_moves` for one fusion, whose problem stays on the GPU. A loss is given as 0."""

    def __init__(self, problem: FmeasureProblem, state: IcmState) -> None:
        self._problem, self._state, self._sizes = problem, state, np.diff(problem.regions.bounds)
        self._on_gpu, self._uploaded_at = (upload(problem), upload(state)), state.label_count[0]
        self._tiles, self._moves = Table.of(1, 1), Table.of(1, state.matches.matched.size)

    def __call__(self, regions: Ints) -> Longs:
        if self._uploaded_at != self._state.label_count[0]:
            upload(self._state, self._on_gpu[1])
            self._uploaded_at = self._state.label_count[0]
        energies = np.empty(regions.size, np.int64)
        for first in range(0, regions.size, REGIONS_AT_ONCE):
            part = slice(first, first + REGIONS_AT_ONCE)
            energies[part] = self._best_energies(regions[part])
        return np.maximum(energies - energy_of(self._problem, self._state.matches), 0)

    def _best_energies(self, regions: Ints) -> Longs:
        starts = np.cumulative_sum(self._sizes[regions], include_initial=True)
        list_tiles = partial(_list_tiles, *self._on_gpu, upload(Batch(regions, starts)))
        self._tiles = self._tiles.refilled(TILE_SLOTS * int(starts[-1]), list_tiles)
        count_changes = partial(_count_changes, *self._on_gpu, self._tiles)
        self._moves = self._moves.refilled(MOVE_SLOTS * regions.size, count_changes)
        energies = zeros(regions.size, np.int64)
        _score(*self._on_gpu, self._moves, energies)
        return download(energies)


@cuda_kernel
def _list_tiles(problem: FmeasureProblem, state: IcmState, batch: Batch, tiles: Table) -> None:
    """Fill `tiles` with each region's index in the batch and the tiles that its moves may change.

    Where the boundary itself may change, and not only the reach, the row has the patch plus 1.
    """
    for number in each(batch.starts[-1]):
        index, patch = _patch_of(problem, batch, number)
        tile, bits = problem.regions.tiles[patch], Word(_at_stake(problem, state, patch))
        if bits != EMPTY:
            tiles.rows[insert(tiles, index, tile), 0] = patch + 1
        for around in range(9):
            if around != MIDDLE and bits & problem.members.disc.spills[around]:
                insert(tiles, index, tile_around(tile, problem.grid.stride, around))


@cuda_kernel
def _count_changes(problem: FmeasureProblem, state: IcmState, tiles: Table, moves: Table) -> None:
    """Fill `moves`: from a region's index in the batch and a label, to a change in the counts.

    A move is the drawing of the region's `OUTLINE`, which has a row of its own, and then the
    rubbing out of the label's stretch of it. A new label rubs out nothing.
    """
    members, planes = problem.members, state.matches.planes
    patches, words = cuda.local.array(9, np.int32), cuda.local.array(9, np.uint64)
    for number in each(tiles.counts[PAIRS]):
        index, tile, _ = entry(tiles, number)
        for around in range(9):
            slot = find(tiles, index, tile_around(tile, members.stride, around))
            patches[around] = NONE if slot == NONE else tiles.rows[slot, 0] - 1
        insert(moves, index, NEW_LABEL)
        label, old_boundary, old_reach = NEW_LABEL, planes[BOUNDARY, tile], planes[REACH, tile]
        while label != NO_MORE_LABELS:
            following = _draw(problem, state, tile, patches, label, words)
            boundary, reach = words[MIDDLE], Word(dilate(words, MIDDLE, 3, members.disc))
            counts = moves.rows[insert(moves, index, OUTLINE if label == NEW_LABEL else label)]
            if boundary != old_boundary:
                _recount(counts, members.reaches[tile], old_boundary, boundary)
                cuda.atomic.add(counts, counts.size - 1, _growth(old_boundary, boundary))
            if reach != old_reach:
                _recount(counts[members.lengths.size :], members.boundaries[tile], old_reach, reach)
            if label == NEW_LABEL:
                old_boundary, old_reach = boundary, reach
            label = following


@cuda_kernel
def _score(problem: FmeasureProblem, state: IcmState, moves: Table, energies: Longs) -> None:
    """Turn each move's change into its counts, and keep each region's best energy."""
    for number in each(moves.counts[PAIRS]):
        index, label, slot = entry(moves, number)
        if label != OUTLINE:
            counts, outlined = moves.rows[slot], moves.rows[find(moves, index, OUTLINE)]
            for column in range(counts.size):
                counts[column] += state.matches.matched[column] + outlined[column]
            reached = energy(counts, problem.members, problem.shares, problem.alpha)
            cuda.atomic.max(energies, index, reached)


@cuda_step
def _recount(counts: Ints, words: Words, old: Word, new: Word) -> None:
    for member in range(words.size):
        gained = matches_gained(words[member], old, new)
        if gained:
            cuda.atomic.add(counts, member, gained)


@inline
def _growth(old: Word, new: Word) -> int:
    return popcount(new) - popcount(old)


@inline
def _at_stake(problem: FmeasureProblem, state: IcmState, patch: int) -> Word:
    """No move of a patch's region changes other bits of its tile's boundary than these."""
    across, down, outside = relabelled(problem, state, patch, NEW_LABEL)
    old, new = state.matches.planes[BOUNDARY, problem.regions.tiles[patch]], across | down
    return old ^ new if outside == NO_MORE_LABELS else old | new


@inline
def _draw(
    problem: FmeasureProblem, state: IcmState, tile: int, patches: Ints, label: int, words: Words
) -> int:
    """Fill `words` with the boundary around a tile under a label. Returns the next label there."""
    following = NO_MORE_LABELS
    for around in range(9):
        if patches[around] == NONE:
            near = tile_around(tile, problem.grid.stride, around)
            words[around] = state.matches.planes[BOUNDARY, near]
        else:
            across, down, next_label = relabelled(problem, state, patches[around], label)
            words[around], following = across | down, min(following, next_label)
    return following


@inline
def _patch_of(problem: FmeasureProblem, batch: Batch, number: int) -> tuple[int, int]:
    """For the number of a patch in a batch: its region's index there, and the patch."""
    low, high = 0, batch.regions.size
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if batch.starts[middle] <= number else (low, middle)
    return low, problem.regions.bounds[batch.regions[low]] + number - batch.starts[low]
