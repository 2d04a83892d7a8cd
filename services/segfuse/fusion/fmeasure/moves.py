"""The moves of the F-measure ICM: give one region of a member the label that gains most energy.

Any label that does not touch the region draws the same boundary as a new one, so the
candidates are a new label and those around the outline. The new label draws the whole outline;
each other candidate is that drawing with its own stretch of the outline rubbed out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import NONE, Doubles, Ints, Longs
from segfuse.fusion.fmeasure.matching import (
    BOUNDARY,
    REACH,
    Edits,
    MatchCounts,
    MemberBoundaries,
    energy,
    make_edits,
    redraw,
    undo,
)
from segfuse.fusion.fmeasure.tiled_regions import BELOW_INSIDE, INSIDE, RIGHT_INSIDE, TiledRegions
from segfuse.fusion.fmeasure.tiles import EMPTY, TileGrid, Word, Words, first_pixel_of, lowest_bit

NEW_LABEL = 0
NO_MORE_LABELS = 2**31


class FmeasureProblem(NamedTuple):
    """What stays the same through a fusion."""

    grid: TileGrid
    members: MemberBoundaries
    regions: TiledRegions
    shares: Doubles
    """The members' weights, summing to 1."""
    alpha: float


class IcmState(NamedTuple):
    """The segmentation that is being improved."""

    labels: Ints
    """Flat, from 1."""
    edges: Words
    """The planes of pixels that differ from their right neighbour, and from their lower one."""
    matches: MatchCounts
    changed_at: Ints
    """For each tile, the value of `label_count` when its boundary last changed."""
    label_count: Ints
    """One number, which every move raises: it is the fusion's clock."""


class Stretches(NamedTuple):
    """A region's outline, sorted by the label outside it: for each label a linked list."""

    candidates: Ints
    latest: Ints
    """For each label, its last stretch."""
    earlier: Ints
    patches: Ints
    edges: Words
    """`[stretch, direction]`: the edges of one patch behind which one label lies."""


class Workspace(NamedTuple):
    """One thread's own memory, in which it tries moves."""

    matches: MatchCounts
    counts: Longs
    outline: Edits
    rubbed_out: Edits
    stretches: Stretches


@kernel
def energy_of(problem: FmeasureProblem, matches: MatchCounts) -> int:
    return energy(matches.matched, problem.members, problem.shares, problem.alpha)


@kernel
def changed_regions(
    problem: FmeasureProblem, state: IcmState, scored_at: Ints, regions: Ints
) -> Ints:
    """Those of some regions around which something has changed since they were last scored."""
    bounds, changed, count = problem.regions.bounds, np.empty_like(regions), 0
    for region in regions:
        for tile in problem.regions.tiles[bounds[region] : bounds[region + 1]]:
            if state.changed_at[tile] > scored_at[region]:
                changed[count] = region
                count += 1
                break
    return changed[:count]


@kernel
def score_moves(problem: FmeasureProblem, state: IcmState, regions: Ints) -> Longs:
    """The gain of each region's best move. Threads can do this side by side."""
    space, gains = _make_workspace(problem, state, 0), np.empty(regions.size, np.int64)
    for index, region in enumerate(regions):
        gains[index], _ = _best_move(problem, state, region, space)
    return gains


@kernel
def make_moves(
    problem: FmeasureProblem, state: IcmState, scored_at: Ints, which: Ints, least_gain: int
) -> None:
    """Score some regions in turn, and make the moves that gain enough."""
    space = _make_workspace(problem, state, which.size)
    for region in which:
        gain, label = _best_move(problem, state, region, space)
        if gain >= least_gain:
            count = _paint(problem, state, region, label, space.outline)
            stale = redraw(state.matches, problem.members, space.outline, count)
            for tile in space.outline.tiles[:count]:
                space.matches.planes[BOUNDARY, tile] = state.matches.planes[BOUNDARY, tile]
            for tile in space.outline.reach_tiles[:stale]:
                space.matches.planes[REACH, tile] = state.matches.planes[REACH, tile]
        scored_at[region] = state.label_count[0]


@kernel
def _make_workspace(problem: FmeasureProblem, state: IcmState, new_labels: int) -> Workspace:
    tiles, labels = state.changed_at.size, state.label_count[0] + new_labels + 1
    room = 80 * tiles  # a tile's edges lead to at most 80 pixels
    stretches = Stretches(
        np.empty(labels, np.int32),
        np.full(labels, NONE, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty((room, 2), np.uint64),
    )
    matches = MatchCounts(state.matches.planes.copy(), state.matches.matched.copy())
    return Workspace(
        matches, matches.matched.copy(), make_edits(tiles), make_edits(tiles), stretches
    )


@inline
def _best_move(
    problem: FmeasureProblem, state: IcmState, region: int, space: Workspace
) -> tuple[int, int]:
    """The largest gain in energy that a label for this region brings, and that label."""
    members, matches, stretches = problem.members, space.matches, space.stretches
    first, end = problem.regions.bounds[region], problem.regions.bounds[region + 1]
    for patch in range(first, end):
        across, down = _outlined(problem, state, patch)
        space.outline.tiles[patch - first] = problem.regions.tiles[patch]
        space.outline.words[patch - first] = across | down
    _copy(state.matches.matched, matches.matched)
    present = energy(matches.matched, members, problem.shares, problem.alpha)
    outline_stale = redraw(matches, members, space.outline, end - first)
    best, best_label = energy(matches.matched, members, problem.shares, problem.alpha), NEW_LABEL
    _copy(matches.matched, space.counts)

    for label in stretches.candidates[: _sort_outline(problem, state, first, end, stretches)]:
        count, stretch = 0, stretches.latest[label]
        while stretch != NONE:
            patch = stretches.patches[stretch]
            across, down = _outlined(problem, state, patch)
            space.rubbed_out.tiles[count] = problem.regions.tiles[patch]
            space.rubbed_out.words[count] = (
                across & ~stretches.edges[stretch, 0] | down & ~stretches.edges[stretch, 1]
            )
            count, stretch = count + 1, stretches.earlier[stretch]
        stretches.latest[label] = NONE
        stale = redraw(matches, members, space.rubbed_out, count)
        candidate = energy(matches.matched, members, problem.shares, problem.alpha)
        if candidate > best:
            best, best_label = candidate, label
        undo(matches.planes, space.rubbed_out, count, stale)
        _copy(space.counts, matches.matched)
    undo(matches.planes, space.outline, end - first, outline_stale)
    return best - present, best_label


@inline
def _outline(problem: FmeasureProblem, patch: int) -> tuple[Word, Word]:
    """The edges of a patch, across and down, that lead out of its region."""
    masks, tile = problem.regions.masks[patch], problem.regions.tiles[patch]
    return (
        (masks[INSIDE] ^ masks[RIGHT_INSIDE]) & problem.grid.has_right[tile],
        (masks[INSIDE] ^ masks[BELOW_INSIDE]) & problem.grid.has_below[tile],
    )


@inline
def _outlined(problem: FmeasureProblem, state: IcmState, patch: int) -> tuple[Word, Word]:
    """The edges of a patch's tile once its region has a new label."""
    inside, tile = problem.regions.masks[patch, INSIDE], problem.regions.tiles[patch]
    across, down = _outline(problem, patch)
    return state.edges[0, tile] & ~inside | across, state.edges[1, tile] & ~inside | down


@inline
def _label_outside(
    problem: FmeasureProblem, state: IcmState, patch: int, direction: int, edge: Word
) -> int:
    pixel = first_pixel_of(problem.grid, problem.regions.tiles[patch], edge)
    step = problem.grid.width if direction else 1
    return state.labels[np.uintp(pixel + step * (problem.regions.masks[patch, INSIDE] & edge != 0))]


@inline
def relabelled(
    problem: FmeasureProblem, state: IcmState, patch: int, label: int
) -> tuple[Word, Word, int]:
    """The edges of a patch's tile once its region has a label, and the next higher one outside."""
    across, down = _outlined(problem, state, patch)
    following = NO_MORE_LABELS
    for direction, edges in enumerate(_outline(problem, patch)):
        while edges:
            edge = lowest_bit(edges)
            outside = _label_outside(problem, state, patch, direction, edge)
            if outside == label:
                across, down = (across, down ^ edge) if direction else (across ^ edge, down)
            elif outside > label:
                following = min(following, outside)
            edges ^= edge
    return across, down, following


@inline
def _sort_outline(
    problem: FmeasureProblem, state: IcmState, first: int, end: int, stretches: Stretches
) -> int:
    """Fill `stretches` for the patches of a region, and count the labels around it."""
    candidates, count = 0, 0
    for patch in range(first, end):
        one_label = state.matches.planes[BOUNDARY, problem.regions.tiles[patch]] == EMPTY
        for direction, edges in enumerate(_outline(problem, patch)):
            while edges:
                edge = lowest_bit(edges)
                label = _label_outside(problem, state, patch, direction, edge)
                stretch = stretches.latest[label]
                if stretch == NONE:
                    stretches.candidates[candidates] = label
                    candidates += 1
                if stretch == NONE or stretches.patches[stretch] != patch:
                    stretches.earlier[count], stretches.patches[count] = stretch, patch
                    stretches.edges[count, 0], stretches.edges[count, 1] = EMPTY, EMPTY
                    stretch = stretches.latest[label] = count
                    count += 1
                taken = edges if one_label else edge
                stretches.edges[stretch, direction] |= taken
                edges ^= taken
    return candidates


@inline
def _paint(problem: FmeasureProblem, state: IcmState, region: int, label: int, edits: Edits) -> int:
    """Give a region a label. Fills `edits` with the boundary's new words, and counts them."""
    state.label_count[0] += 1
    label = state.label_count[0] if label == NEW_LABEL else label
    first, end = problem.regions.bounds[region], problem.regions.bounds[region + 1]
    for patch in range(first, end):
        tile, inside = problem.regions.tiles[patch], problem.regions.masks[patch, INSIDE]
        before = state.edges[0, tile], state.edges[1, tile]
        state.edges[0, tile], state.edges[1, tile], _ = relabelled(problem, state, patch, label)
        while inside:
            state.labels[first_pixel_of(problem.grid, tile, inside)] = label
            inside ^= lowest_bit(inside)
        if before != (state.edges[0, tile], state.edges[1, tile]):
            state.changed_at[tile] = state.label_count[0]
        edits.tiles[patch - first] = tile
        edits.words[patch - first] = state.edges[0, tile] | state.edges[1, tile]
    return end - first


@inline
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for index in range(source.size):
        target[index] = source[index]
