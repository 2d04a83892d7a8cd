"""Helou and Mignotte's fusion: the segmentation with the best mean F-measure over the members.

Equation numbers are those of "A precision-recall criterion based consensus model for fusing
multiple segmentations".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.jit import kernel
from segfuse._runtime.progress import Progress, ignore_progress
from segfuse._runtime.threads import ALONE, Threads
from segfuse.core.arrays import Doubles, Indices, Ints, Longs
from segfuse.core.runs import Runs
from segfuse.fusion.fmeasure import matching
from segfuse.fusion.fmeasure.matching import (
    ENERGY_UNIT,
    MemberBoundaries,
    match_members,
    pairwise_f,
    planes_of,
)
from segfuse.fusion.fmeasure.moves import (
    FmeasureProblem,
    IcmState,
    changed_regions,
    energy_of,
    make_moves,
    score_moves,
)
from segfuse.fusion.fmeasure.tiled_regions import TiledRegions, cut_into_tiles, edge_planes
from segfuse.fusion.fmeasure.tiles import Disc, TileGrid, Words

MAX_SWEEPS = 12
PROPOSERS = 60  # the best members, whose regions are tried: all would take quadratic time
BATCHES = 4  # in a sweep; fixed, so that the result does not depend on the threads
LEAST_PROGRESS = 0.001  # in energy, of a batch from so many members: less ends the search
LEAST_GAIN = 1.5  # of a move, in boundary pixels' worth of energy: smaller ones only add slivers
FEWEST_PATCHES_ON_GPU = 250_000  # the CPU scores fewer in the time that the launches take

Scorer = Callable[[Ints], Longs]
"""From some regions to the gain of each one's best move, in the consensus as it then is."""


@dataclass(frozen=True, eq=False)
class FmeasureResult:
    labels: Ints
    """(H, W) labels from 1, as the ICM left them: a label may be in several pieces."""
    weights: Doubles
    """Equation 4. Their mean is 1."""
    member_energies: Doubles
    """The energy that each member has as a consensus. The best is the usual start (equation 5)."""
    energy: tuple[float, ...]
    """At the start, then after each sweep."""
    _problem: FmeasureProblem

    def support(self, pixels: Indices) -> Doubles:
        """The weighted share of the members that have a boundary near each flat pixel."""
        return matching.support(
            self._problem.members, self._problem.shares, self._problem.grid, pixels
        )


def fuse(
    members: Sequence[Runs],
    *,
    alpha: float,
    tau: float,
    tolerance: int,
    priors: Doubles | None = None,
    start: Runs | None = None,
    threads: Threads = ALONE,
    device: Device = "cpu",
    progress: Progress = ignore_progress,
) -> FmeasureResult:
    """Fuse maps of one size, each labelled 1..n, from `start` or else from the best of them.

    `priors` are weights that the caller gives the members, on top of those of equation 4.
    """
    problem, member_energies = pose(members, alpha, tau, tolerance, threads, priors)
    state = initial_state(start or members[int(member_energies.argmax())], problem)
    score: Scorer = partial(_score_on_threads, problem, state, threads)
    if device == "cuda" and problem.regions.tiles.size >= FEWEST_PATCHES_ON_GPU:
        score = resolve_name("segfuse.fusion.fmeasure.cuda:CudaScorer")(problem, state)
    energy = _ascend(problem, state, score, progress)
    labels = state.labels.reshape(problem.grid.height, problem.grid.width)
    return FmeasureResult(labels, problem.shares * len(members), member_energies, energy, problem)


def pose(
    members: Sequence[Runs],
    alpha: float,
    tau: float,
    tolerance: int,
    threads: Threads,
    priors: Doubles | None = None,
) -> tuple[FmeasureProblem, Doubles]:
    """The problem that some members set, and the energy of each as its answer."""
    grid, disc = TileGrid.of(members[0].height, members[0].width), Disc.of(tolerance)
    prepared = threads.share(partial(_prepare, grid, disc), members)
    boundaries = MemberBoundaries.of([planes for _, planes in prepared], disc, grid.stride)

    matched = match_members(boundaries)
    agreement = np.average(pairwise_f(matched, boundaries.lengths, 0.5), axis=1, weights=priors)
    with np.errstate(over="ignore"):  # a tiny tau gives minus infinity, and so a weight of 0
        shares = np.exp((agreement - agreement.max()) / tau) * (1 if priors is None else priors)
    shares /= shares.sum()
    member_energies = (pairwise_f(matched, boundaries.lengths, float(alpha)) * shares).sum(axis=1)
    proposers = np.sort(np.argsort(-member_energies, kind="stable")[:PROPOSERS])
    regions = TiledRegions.join([prepared[member][0] for member in proposers])
    return FmeasureProblem(grid, boundaries, regions, shares, float(alpha)), member_energies


@kernel
def _prepare(grid: TileGrid, disc: Disc, member: Runs) -> tuple[TiledRegions, Words]:
    regions = cut_into_tiles(member, grid)
    return regions, planes_of(edge_planes(regions, grid), disc, grid.stride)


def initial_state(start: Runs, problem: FmeasureProblem) -> IcmState:
    grid, boundaries = problem.grid, problem.members
    edges = edge_planes(cut_into_tiles(start, grid), grid)
    label_count = start.labels.max(keepdims=True)
    return IcmState(
        labels=start.decode().ravel(),
        edges=edges,
        matches=boundaries.count_matches(planes_of(edges, boundaries.disc, grid.stride)),
        changed_at=np.full(edges.shape[1], label_count[0]),
        label_count=label_count,
    )


def _ascend(
    problem: FmeasureProblem, state: IcmState, score: Scorer, progress: Progress
) -> tuple[float, ...]:
    """Steepest-ascent ICM, until a sweep makes no move, or a batch from many members gains little.

    A batch of regions is scored against the same consensus, as in Jacobi's method. The few that
    would gain are then scored again and moved one at a time, best first, so the energy never falls.
    """
    regions = np.arange(problem.regions.bounds.size - 1, dtype=np.int32)
    scored_at = np.zeros_like(regions)
    least_gain = 1 + int(LEAST_GAIN * ENERGY_UNIT / max(problem.members.lengths.mean(), 1000))
    least_progress = LEAST_PROGRESS * ENERGY_UNIT * (problem.shares.size >= PROPOSERS)
    energy = [energy_of(problem, state.matches)]
    for sweep in range(MAX_SWEEPS):
        energy.append(energy[-1])
        for offset in range(BATCHES):
            # Sweeps get quicker, and there are seldom many: each is given half of what is left.
            progress("fusion", 1 - 0.5 ** (sweep + offset / BATCHES))
            batch = changed_regions(problem, state, scored_at, regions[offset::BATCHES].copy())
            gains, scored_at[batch] = score(batch), state.label_count[0]
            gaining = gains >= least_gain
            steepest_first = batch[gaining][np.argsort(-gains[gaining], kind="stable")]
            make_moves(problem, state, scored_at, steepest_first, least_gain)
            before, energy[-1] = energy[-1], energy_of(problem, state.matches)
            if has_stalled := energy[-1] - before < least_progress:
                break
        if has_stalled or energy[-1] == energy[-2]:
            break
    return tuple(total / ENERGY_UNIT for total in energy)


def _score_on_threads(
    problem: FmeasureProblem, state: IcmState, threads: Threads, regions: Ints
) -> Longs:
    chunks = 3 * threads.count - 2  # more than threads, so that a slow core takes fewer
    gains = np.empty(regions.size, np.int64)

    def score(chunk: int) -> None:
        gains[chunk::chunks] = score_moves(problem, state, regions[chunk::chunks].copy())

    threads.share(score, range(min(chunks, regions.size)))
    return gains
