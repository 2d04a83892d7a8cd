"""Boundary strength, as every method gives it."""

import numpy as np

from segfuse.core.arrays import Doubles, Indices, Ints


def mean_by_border(labels: Ints, boundary: Indices, values: Doubles) -> Doubles:
    """Even out values at the boundary pixels, so that a border of two regions has one strength."""
    flat, width = labels.ravel(), labels.shape[1]
    own = flat[boundary].astype(np.int64)
    below = np.where(boundary + width < flat.size, flat.take(boundary + width, mode="clip"), own)
    other = np.where(below != own, below, flat.take(boundary + 1, mode="clip"))
    low, high = np.minimum(own, other), np.maximum(own, other)
    _, border = np.unique(low << 32 | high, return_inverse=True)
    means = np.bincount(border, values) / np.bincount(border)
    return np.where(low == 0, 1, np.minimum(means, 1)[border])  # the edge of a mask is certain
