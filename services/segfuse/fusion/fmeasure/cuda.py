"""The Jacobi step of the ICM, on a GPU: every move of a batch is scored against one consensus.

The CPU draws a move, counts and undoes it. Here nothing is drawn. A thread takes one tile near one
region, works out the tile's boundary and reach under each label that the region could get, and adds
the change in the match counts to that move's row. The sums are integers, and so equal the CPU's.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from segfuse._runtime.cuda import cuda, cuda_kernel, cuda_step, download, each, upload, zeros
from segfuse._runtime.cuda_table import Table, filled, find, insert, pair_at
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
from segfuse.fusion.fmeasure.tiles import Word, Words, dilate, popcount, tile_around

MIDDLE = 4  # of 3x3 tiles
REGIONS_AT_ONCE = 1 << 15  # bounds the memory for their moves' counts
SLOTS_PER_REGION = 8  # a region usually has about three moves


class Batch(NamedTuple):
    """Some regions. Their patches, one after another, are numbered from 0."""

    regions: Ints
    starts: Longs
    """The number of each region's first patch, and then that of all."""


class CudaScorer:
    """`score_moves` for one problem, which stays on the GPU. A loss is given as 0."""

    def __init__(self, problem: FmeasureProblem) -> None:
        self._problem, self._on_gpu = problem, upload(problem)
        sizes = self._sizes = np.diff(problem.regions.bounds)
        batch = self._batch(np.arange(sizes.size, dtype=np.int32))
        self._patches = filled(2 * int(sizes.sum()), 1, partial(_index, self._on_gpu, batch))

    def __call__(self, state: IcmState, regions: Ints) -> Longs:
        energies, on_gpu = np.empty(regions.size, np.int64), upload(state)
        for first in range(0, regions.size, REGIONS_AT_ONCE):
            part = slice(first, first + REGIONS_AT_ONCE)
            energies[part] = self._best_energies(on_gpu, regions[part])
        return np.maximum(energies - energy_of(self._problem, state.matches), 0)

    def _best_energies(self, state: IcmState, regions: Ints) -> Longs:
        count = partial(_count_changes, self._on_gpu, state, self._patches, self._batch(regions))
        moves = filled(SLOTS_PER_REGION * regions.size, state.matches.matched.size, count)
        energies = zeros(regions.size, np.int64)
        for new_label in (True, False):
            _score(self._on_gpu, state.matches.matched, moves, new_label, energies)
        return download(energies)

    def _batch(self, regions: Ints) -> Batch:
        return upload(Batch(regions, np.cumulative_sum(self._sizes[regions], include_initial=True)))


@cuda_kernel
def _index(problem: FmeasureProblem, batch: Batch, patches: Table) -> None:
    """From a region and a tile to their patch."""
    for number in each(batch.starts[-1]):
        index, patch = _patch_of(problem, batch, number)
        patches.rows[insert(patches, batch.regions[index], problem.regions.tiles[patch]), 0] = patch


@cuda_kernel
def _count_changes(
    problem: FmeasureProblem, state: IcmState, patches: Table, batch: Batch, moves: Table
) -> None:
    """Fill `moves`: from a region's index in the batch and a label, to a change in the counts.

    A new label's change is from the consensus. Any other's is from the new label, from which it
    differs only along its own stretch of the outline.
    """
    members, planes = problem.members, state.matches.planes
    nearby, words = cuda.local.array(9, np.int32), cuda.local.array(9, np.uint64)
    for item in each(9 * batch.starts[-1]):
        around, number = divmod(item, batch.starts[-1])
        index, patch = _patch_of(problem, batch, number)
        tile = tile_around(problem.regions.tiles[patch], members.stride, around)
        if not _owns(patch, tile, members.stride, patches, batch.regions[index], nearby):
            continue
        label, old_boundary, old_reach = NEW_LABEL, planes[BOUNDARY, tile], planes[REACH, tile]
        while label != NO_MORE_LABELS:
            following = _draw(problem, state, tile, nearby, label, words)
            boundary, reach = words[MIDDLE], Word(dilate(words, MIDDLE, 3, members.disc))
            counts = moves.rows[insert(moves, index, label)]
            if boundary != old_boundary:
                _recount(counts, members.reaches[tile], old_boundary, boundary)
                cuda.atomic.add(counts, counts.size - 1, _growth(old_boundary, boundary))
            if reach != old_reach:
                _recount(counts[members.lengths.size :], members.boundaries[tile], old_reach, reach)
            if label == NEW_LABEL:
                old_boundary, old_reach = boundary, reach
            label = following


@cuda_kernel
def _score(
    problem: FmeasureProblem, matched: Longs, moves: Table, new_label: bool, energies: Longs
) -> None:
    """Turn changes into counts, and keep each region's best energy. New labels must come first."""
    for slot in each(len(moves.rows)):
        index, label = pair_at(moves, slot)
        if index != NONE and (label == NEW_LABEL) == new_label:
            counts, outlined = moves.rows[slot], moves.rows[find(moves, index, NEW_LABEL)]
            for column in range(counts.size):
                counts[column] += matched[column] if new_label else outlined[column]
            reached = energy(counts, problem.members, problem.shares, problem.alpha)
            cuda.atomic.max(energies, index, reached)


@cuda_step
def _owns(patch: int, tile: int, stride: int, patches: Table, region: int, nearby: Ints) -> bool:
    """Fill `nearby` with the region's patches around a tile. The first of them counts the tile."""
    owner = NONE
    for step in range(9):
        around = (MIDDLE + step) % 9
        slot = find(patches, region, tile_around(tile, stride, around))
        nearby[around] = NONE if slot == NONE else patches.rows[slot, 0]
        owner = nearby[around] if owner == NONE else owner
        if owner != NONE and owner != patch:
            return False
    return True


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
def _draw(
    problem: FmeasureProblem, state: IcmState, tile: int, nearby: Ints, label: int, words: Words
) -> int:
    """Fill `words` with the boundary around a tile under a label. Returns the next label there."""
    following = NO_MORE_LABELS
    for around in range(9):
        if nearby[around] == NONE:
            near = tile_around(tile, problem.grid.stride, around)
            words[around] = state.matches.planes[BOUNDARY, near]
        else:
            across, down, next_label = relabelled(problem, state, nearby[around], label)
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
