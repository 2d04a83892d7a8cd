"""Any number of bands as three colours, in which each band counts.

The map is linear. The bands are brought to one range and turned to the principal components of
their signal. The first three of those are axes of the colour space, and every other takes a
direction between them, so that what only a minor component shows still has an edge.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Doubles, Floats
from segfuse.core.strips import strips
from segfuse.image.contrast import value_range

SAMPLED_VALUES = 1 << 24
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Mix(NamedTuple):
    """From bands to colours."""

    least: Doubles
    greatest: Doubles
    """Each band is clipped to these, which also tames a value that stands for no data."""

    weights: Doubles
    """(bands, 3), for bands that run from 0 to 1."""

    offset: Doubles

    def colours(self, values: NDArray[Any]) -> Floats:
        """(H, W, 3) of (H, W, bands)."""
        colours = np.empty((*values.shape[:2], 3), np.float32)
        for rows, unit in _in_unit_range(values, self.least, self.greatest):
            colours[rows] = unit @ self.weights + self.offset
        return colours


def has_value(values: NDArray[Any], no_data: float | None) -> Bools:
    finite: Bools = np.isfinite(values)
    return finite if no_data is None else finite & (values != no_data)


def band_ranges(values: NDArray[Any], valid: Bools | None, no_data: float | None) -> Doubles:
    """Each band's least value, and then each band's greatest."""
    ranges = []
    for band in np.moveaxis(values, 2, 0):
        known = has_value(band, no_data)
        ranges.append(value_range(band[..., None], known if valid is None else known & valid))
    return np.array(ranges, float).T


def fit_mix(values: NDArray[Any], valid: Bools | None, ranges: Doubles) -> Mix:
    """The mix whose colours come nearest to the first three bands as red, green and blue."""
    least, greatest = ranges
    rows = slice(None, None, 1 + values.size // SAMPLED_VALUES)
    sampled = None if valid is None else valid[rows]
    mean, covariance, noise = _moments(values[rows], sampled, least, greatest)
    signal, axes = (each[..., ::-1] for each in np.linalg.eigh(covariance - noise))
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])  # LAPACK's vary
    variance = np.einsum("ik,ij,jk->k", axes, covariance, axes)
    # A component that is mostly noise fades, lest it drown the others.
    clarity = np.sqrt((signal / (variance + 1e-12)).clip(0, 1)) if signal[0] > 0 else 1
    weights = (axes * clarity) @ _directions(len(axes))

    shown = np.arange(3) % len(axes)
    left, _, right = np.linalg.svd(weights.T @ covariance[:, shown])  # orthogonal Procrustes
    weights = weights @ left @ right
    return Mix(least, greatest, weights, mean[shown] - mean @ weights)


def _directions(count: int) -> Doubles:
    """The three axes, and then a spiral of unit vectors, of which no two are parallel."""
    further = np.arange(max(count - 3, 0)) + 0.5
    height, angle = further / max(further.size, 1), GOLDEN_ANGLE * further
    radius = np.sqrt(1 - height**2)
    spiral = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return np.vstack([np.eye(3), spiral])[:count]


def _moments(
    values: NDArray[Any], valid: Bools | None, least: Doubles, greatest: Doubles
) -> tuple[Doubles, Doubles, Doubles]:
    """The bands' mean and covariance, and that of their noise: what neighbours do not share."""
    bands, pixels, pairs = values.shape[2], 0, 0
    sums, (products, differences) = np.zeros(bands), np.zeros((2, bands, bands))
    for rows, unit in _in_unit_range(values, least, greatest):
        known = np.ones(unit.shape[:2], bool) if valid is None else valid[rows]
        own, steps = unit[known], np.diff(unit, axis=1)[known[:, 1:] & known[:, :-1]]
        pixels, pairs = pixels + len(own), pairs + len(steps)
        sums += own.sum(axis=0)
        products += own.T @ own
        differences += steps.T @ steps
    mean = sums / max(pixels, 1)
    return mean, products / max(pixels, 1) - np.outer(mean, mean), differences / max(2 * pairs, 1)


def _in_unit_range(
    values: NDArray[Any], least: Doubles, greatest: Doubles
) -> Iterator[tuple[slice, Doubles]]:
    span = np.where(greatest > least, greatest - least, 1)
    for rows in strips(len(values), values[0].size):
        yield rows, (np.fmin(np.fmax(values[rows], least), greatest) - least) / span
