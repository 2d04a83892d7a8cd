"""Weighted Euclidean k-means, for a few thousand dense or sparse points."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from segfuse._runtime.blas import one_blas_thread
from segfuse.core.arrays import Doubles, Indices

Matrix: TypeAlias = Doubles | sparse.csr_array

MAX_ROUNDS = 20
SAME = 1e-9  # squared distance


@one_blas_thread()
def kmeans(points: Matrix, weights: Doubles, count: int, random: np.random.Generator) -> Indices:
    """Each point's cluster from 0. There are fewer than `count` if the points give no more."""
    nearest = _seeded(points, weights, count, random)
    for _ in range(MAX_ROUNDS):
        shares = (nearest[:, None] == np.unique(nearest)) * weights[:, None]
        centres = points.T @ (shares / shares.sum(axis=0))
        before, nearest = nearest, ((centres**2).sum(axis=0) - 2 * points @ centres).argmin(axis=1)
        if (nearest == before).all():
            break
    return np.unique(nearest, return_inverse=True)[1]


def _seeded(points: Matrix, weights: Doubles, count: int, random: np.random.Generator) -> Indices:
    """Greedy k-means++: of a few draws for each centre, the one that helps most."""
    norms = (points * points).sum(axis=1)
    nearest, distances = np.zeros(weights.size, np.intp), np.full(weights.size, 4 * norms.max() + 1)
    for centre in range(count):
        chances = weights * distances * (distances > SAME)
        if not chances.any():
            break
        drawn = random.choice(weights.size, 4, p=chances / chances.sum())
        trials = points[drawn] if isinstance(points, np.ndarray) else points[drawn].toarray()
        squares = norms[:, None] + norms[drawn] - 2 * points @ trials.T
        squares = np.minimum(squares, distances[:, None])
        best = squares[:, (weights @ squares).argmin()]
        nearest[best < distances], distances = centre, best
    return nearest
