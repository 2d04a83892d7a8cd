"""The criterion `voi`: the least weighted mean variation of information from the maps, by ICM.

With f(n) = n log n, and but for a constant, the VoI from one map is the sum of f over the areas
of our clusters less twice its sum over their overlaps with the map's regions. So the energy is
a sum of `coefficient * f(overlap)` over *features*: each region, and each map's voting area.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.progress import Progress, ignore_progress
from segfuse.core.arrays import Doubles, Indices, Ints
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.run_kernels import renamed
from segfuse.core.runs import Runs, common_bounds
from segfuse.fusion.atoms import Atoms
from segfuse.fusion.ballots import Ballots
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.task import FusionTask

MAX_ROUNDS = 6
GUIDES = 8  # maps whose boundaries the consensus is drawn from, and whose regions are moves
CANDIDATES = 3  # clusters that are tried for a move, besides a new one
LEAST_GAIN = 1e-6
SPLIT_BIAS = 1 + 1e-4  # where the maps are tied, a boundary is kept
SETTLED = 1e-3  # a round that adds less than this share to the gain so far is the last

Overlaps = dict[int, float]
"""The overlap of a cluster and a feature, under the key `cluster * features + feature`."""


class VoiProblem(NamedTuple):
    """Atom i has `areas[n]` pixels in `features[n]`, for n in `bounds[i]:bounds[i + 1]`."""

    bounds: Indices
    features: Ints
    areas: Doubles
    coefficients: Doubles


def fuse(task: FusionTask, options: CommonFuseOptions) -> Runs:
    atoms = atoms_for(task.maps, task.weights)
    return atoms.painted(cluster_atoms(atoms, task.maps, task.weights, task.progress))


def atoms_for(maps: Sequence[LabelMap], weights: Doubles) -> Atoms:
    """The atoms from which to assemble a consensus of maps, of which the most trusted come first.

    Each map adds atoms, and each atom meets every map, so using all maps would take quadratic
    time. Of the maps without void only the first few are used, and of the others those that are
    among the first few to vote somewhere. A majority vote of all the maps stands in for the rest,
    since it has their boundaries where they agree.
    """
    whole = [each for each in maps if not each.abstains]
    left_out = {*whole[GUIDES:], *_adding_no_cover([each for each in maps if each.abstains])}
    guides = [each.runs for each in maps if each not in left_out]
    if left_out:
        ballots = Ballots.aligned((whole or maps)[0], maps, weights)
        guides.append(ballots.atoms.painted(ballots.winners()))
    return Atoms.of(guides)


def _adding_no_cover(maps: Sequence[LabelMap]) -> Iterator[LabelMap]:
    if len(maps) <= GUIDES:
        return
    voting = [renamed(each.runs, np.arange(each.ids.size).clip(max=1)) for each in maps]
    bounds = common_bounds(voting)
    voters = np.zeros(bounds.size - 1, np.int32)
    for each, runs in zip(maps, voting, strict=True):
        votes = runs.labels_within(bounds)
        if not votes[voters < GUIDES].any():
            yield each
        voters += votes


def cluster_atoms(
    atoms: Atoms,
    maps: Sequence[LabelMap],
    weights: Doubles,
    progress: Progress = ignore_progress,
) -> Ints:
    """Each atom's cluster from 1, or `VOID`. The search starts from the atoms' first map."""
    problem = pose(atoms, maps, weights)
    everyone = np.arange(atoms.areas.size)
    start = np.zeros_like(everyone)
    for number, each in reversed(list(enumerate(atoms.maps))):  # the first to vote has the say
        regions = atoms.regions_in(each)
        np.copyto(start, regions + (np.int64(number) << 32), where=regions != VOID)
    proposers = list(map(atoms.regions_in, atoms.maps[:GUIDES]))
    clusters = np.unique(start, return_inverse=True)[1]
    counts = count_overlaps(problem, clusters)

    def move(groups: Ints | Indices) -> float:
        """Try to move each part of a cluster that lies in one group."""
        parts = clusters * (int(groups.max()) + 1) + groups
        order = parts.argsort(kind="stable")
        bounds = np.flatnonzero(np.diff(parts[order], prepend=-1, append=-1))
        return move_parts(problem, counts, clusters, order, bounds, clusters.max() + 1)

    gained = 0.0
    for done in range(MAX_ROUNDS):
        progress("fusion", 1 - 0.5**done)
        gain = sum(map(move, proposers))
        gain += move(everyone) + move(np.zeros_like(everyone))
        gained += gain
        if gain <= SETTLED * gained:
            break
    numbers = np.unique(clusters, return_inverse=True)[1] + 1
    return np.where(atoms.voted, numbers, VOID).astype(np.int32)


def pose(atoms: Atoms, maps: Sequence[LabelMap], weights: Doubles) -> VoiProblem:
    """A map's feature `VOID` stands for its voting area. Maps that never abstain share theirs."""
    everyone = np.arange(atoms.areas.size)
    owners, features, areas = [everyone], [np.zeros_like(everyone)], [atoms.areas]
    coefficients = [0.0]
    for each, share in zip(maps, weights / weights.sum(), strict=True):
        atom, region, area = atoms.meeting(each)
        for feature in [region, VOID * region] if each.abstains else [region]:
            owners.append(atom)
            features.append(feature + len(coefficients))
            areas.append(area)
        coefficients[0] += SPLIT_BIAS * share * (not each.abstains)
        coefficients += [SPLIT_BIAS * share] + [-2 * share] * (each.ids.size - 1)
    rows = sparse.csr_array((np.concat(areas), (np.concat(owners), np.concat(features))))
    bounds, columns = rows.indptr.astype(np.intp), rows.indices.astype(np.int32)
    return VoiProblem(bounds, columns, rows.data, np.array(coefficients))


@kernel
def count_overlaps(problem: VoiProblem, clusters: Indices) -> Overlaps:
    counts = {0: 0.0}
    for atom, cluster in enumerate(clusters):
        for entry in range(problem.bounds[atom], problem.bounds[atom + 1]):
            key = cluster * problem.coefficients.size + problem.features[entry]
            counts[key] = counts.get(key, 0.0) + problem.areas[entry]
    return counts


@kernel
def move_parts(
    problem: VoiProblem,
    counts: Overlaps,
    clusters: Indices,
    order: Indices,
    bounds: Indices,
    new: int,
) -> float:
    """Give each part, `order[bounds[p]:bounds[p + 1]]`, its best cluster. Returns the gain.

    A part lies in one cluster. The clusters from `new` on are empty.
    """
    coefficients, size = problem.coefficients, problem.coefficients.size
    homes = _homes(counts, size)
    masses, touched = np.zeros(size), np.empty(size, np.intp)
    votes = np.zeros(new)
    gained = 0.0
    for part in range(bounds.size - 1):
        atoms = order[bounds[part] : bounds[part + 1]]
        own, features = clusters[atoms[0]], touched[: _gather(problem, atoms, masses, touched)]
        staying = alone = 0.0
        for feature in features:
            mass, coefficient = masses[feature], coefficients[feature]
            staying += coefficient * _growth(counts[own * size + feature] - mass, mass)
            alone += coefficient * _growth(0.0, mass)
            votes[homes[feature]] += max(-coefficient, 0.0) * mass * (homes[feature] != own)

        best, least = new, alone
        for _ in range(CANDIDATES):
            candidate = _most_voted(votes, homes, features)
            if votes[candidate] == 0:
                break
            votes[candidate] = cost = 0.0
            for feature in features:
                overlap = counts.get(candidate * size + feature, 0.0)
                cost += coefficients[feature] * _growth(overlap, masses[feature])
            if cost < least:
                best, least = candidate, cost

        if staying - least > LEAST_GAIN:
            gained += staying - least
            new += best == new
            for atom in atoms:
                clusters[atom] = best
            for feature in features:
                counts[own * size + feature] -= masses[feature]
                key = best * size + feature
                counts[key] = counts.get(key, 0.0) + masses[feature]
        for feature in features:
            masses[feature] = votes[homes[feature]] = 0.0
    return gained


@kernel
def _homes(counts: Overlaps, size: int) -> Indices:
    """For each feature, the cluster that holds most of it."""
    homes, largest = np.zeros(size, np.intp), np.zeros(size)
    for key, overlap in counts.items():
        if overlap > largest[key % size]:
            homes[key % size], largest[key % size] = key // size, overlap
    return homes


@inline
def _gather(problem: VoiProblem, atoms: Indices, masses: Doubles, touched: Indices) -> int:
    """Add up some atoms' area in each feature, list those features, and count them."""
    count = 0
    for atom in atoms:
        for entry in range(problem.bounds[atom], problem.bounds[atom + 1]):
            feature = problem.features[entry]
            if masses[feature] == 0:
                touched[count] = feature
                count += 1
            masses[feature] += problem.areas[entry]
    return count


@inline
def _most_voted(votes: Doubles, homes: Indices, features: Indices) -> int:
    best: int = homes[features[0]]
    for feature in features:
        if votes[homes[feature]] > votes[best]:
            best = homes[feature]
    return best


@inline
def _growth(area: float, added: float) -> float:
    """f(area + added) - f(area), in a form that keeps its precision when the area is large."""
    growth: float = added * np.log(area + added)
    return growth + area * np.log1p(added / area) if area > 0 else growth
