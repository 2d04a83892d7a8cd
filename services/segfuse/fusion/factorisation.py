"""Ghosh, Pfeiffer and Mulligan's consensus: factorise the atoms' co-association as H D H^T.

Rule numbers are those of their paper (WACV 2009). The co-association M is B B^T for the
indicators B of the regions, and Theta is a constant less a sparse matrix: neither is ever formed.
Each row of B is scaled by the root of its atom's area, so that the fit is that of the pixels.
The paper's objects are atoms for the criterion, and superpixels for the methods.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from segfuse._runtime.blas import one_blas_thread
from segfuse._runtime.progress import Progress, ignore_progress
from segfuse.core.adjacency import AdjacencyGraph
from segfuse.core.arrays import Doubles, Indices, Ints
from segfuse.core.kmeans import Matrix, kmeans
from segfuse.errors import LimitError

MAX_ROUNDS = 600
SETTLED = 1e-3  # change in J, as a share of what the fit explains
OFFSET = 0.2  # times its cluster's share, is added to the start of H, since a zero never moves
APART = expit(1 / 0.1)  # Theta of two atoms that do not touch
MAX_WORK = 2 * 10**10  # multiplications in one product of a round
MAX_ENTRIES = 2 * 10**7  # of H
TINY = 1e-30


class NmfProblem(NamedTuple):
    roots: Doubles
    """The square root of each atom's share of the image, as a column."""
    indicators: Matrix
    """B, before its rows are scaled."""
    closeness: sparse.csr_array
    """`APART` less Theta."""
    smoothness: float

    @classmethod
    def of(cls, indicators: Matrix, graph: AdjacencyGraph, smoothness: float) -> "NmfProblem":
        closeness = border_matrix(graph)
        closeness.data = APART - expit(1 / closeness.data)
        roots = np.sqrt(graph.areas / graph.areas.sum())[:, None]
        return cls(roots, indicators, closeness, smoothness)

    def coassociate(self, factor: Doubles) -> Doubles:
        """M H."""
        product: Doubles = self.indicators @ (self.indicators.T @ (self.roots * factor))
        return self.roots * product

    @one_blas_thread()
    def spectrum(self) -> Doubles:
        """M's eigenvalues, which are those of B^T B, largest first. For dense indicators."""
        overlaps = self.indicators.T @ (self.indicators * self.roots**2)
        return np.asarray(np.linalg.eigvalsh(overlaps)[::-1], np.float64)

    def penalty(self, factor: Doubles) -> Doubles:
        """Theta H, weighted."""
        if not self.smoothness:
            return np.zeros_like(factor)
        scaled = self.roots * factor
        theta: Doubles = APART * scaled.sum(axis=0) - self.closeness @ scaled
        return self.smoothness * self.roots * theta


def border_matrix(graph: AdjacencyGraph) -> sparse.csr_array:
    """The length of the border between each two pieces that touch."""
    one_way = sparse.csr_array((graph.lengths, graph.pairs.T), (graph.areas.size,) * 2, float)
    return one_way + one_way.T


def indicator_matrix(regions: Ints, weights: Doubles) -> sparse.csr_array:
    """`[atom, region]`, with rows of length 1, from `[map, atom]` regions without void."""
    sizes = regions.max(axis=1)
    columns = regions.T - 1 + (sizes.cumsum() - sizes)
    values = np.tile(np.sqrt(weights / weights.sum()), len(columns))
    return sparse.csr_array((values, columns.ravel(), np.arange(0, values.size + 1, len(weights))))


def kmeans_start(problem: NmfProblem, clusters: int, seed: int) -> Indices:
    """Each atom's cluster from 0, by k-means on the regions that it is in."""
    _check_size(len(problem.roots), clusters)
    shares = problem.roots.ravel() ** 2
    return kmeans(problem.indicators, shares, clusters, np.random.default_rng(seed))


@one_blas_thread()
def factorise(
    problem: NmfProblem, start: Indices, progress: Progress = ignore_progress
) -> tuple[Indices, tuple[float, ...]]:
    """Each atom's cluster from 0, and before each round J less the squared norm of M.

    `start` uses every cluster.
    """
    count = int(start.max()) + 1
    _check_size(start.size, count)
    shares = np.bincount(start, problem.roots.ravel() ** 2)
    factor = problem.roots * ((start[:, None] == np.arange(count)) + OFFSET * shares)
    energy: list[float] = []
    for done in range(MAX_ROUNDS):
        progress("fusion", done / MAX_ROUNDS)
        factor, residual = improve(factor, problem)
        energy.append(residual)
        if done and abs(energy[-2] - energy[-1]) <= SETTLED * abs(residual):
            break
    return (factor / (factor / problem.roots).max(axis=0)).argmax(axis=1), tuple(energy)


def improve(factor: Doubles, problem: NmfProblem) -> tuple[Doubles, float]:
    """H after one round; and J before it, less the squared norm of M."""
    product = problem.coassociate(factor)
    gram, projected = factor.T @ factor, factor.T @ product
    inverse = np.linalg.pinv(gram, hermitian=True)
    middle = inverse @ projected @ inverse  # D, by rule 15
    pull, push = product @ middle, middle @ gram @ middle
    penalty = problem.penalty(factor)
    up = np.maximum(pull, 0) + factor @ np.maximum(-push, 0)
    down = np.maximum(-pull, 0) + factor @ np.maximum(push, 0) + penalty
    residual = float((factor * penalty).sum() - (middle * projected).sum())
    return factor * np.sqrt((up + TINY) / (down + TINY)), residual  # rule 16


def _check_size(atoms: int, clusters: int) -> None:
    if atoms * clusters > MAX_ENTRIES or atoms * clusters**2 > MAX_WORK:
        raise LimitError(
            f"{clusters:,} clusters of {atoms:,} atoms are too many to factorise: "
            "give fewer clusters, or use the criterion voi"
        )
