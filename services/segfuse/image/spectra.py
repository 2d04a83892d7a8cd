"""Any number of bands as three colours, in which each band counts.

Each band is brought to one range, and the rest is linear: they are turned to the principal
components of their signal. The first three of those are axes of the colour space, and every other
takes a direction between them, so that what only a minor component shows still has an edge.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segfuse.core.arrays import Bools, Doubles, Floats
from segfuse.core.strips import strips
from segfuse.image.contrast import Curve, fit_curve, on_curves

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def mixed(values: NDArray[Any], curves: list[Curve], weights: ArrayLike | None) -> Floats:
    """(H, W, bands) on their curves, and then times the weights, whose last row is added."""
    matrix = None if weights is None else np.asarray(weights)
    colours = np.empty(values.shape if matrix is None else (*values.shape[:2], 3), np.float32)
    for rows in strips(len(values), values[0].size):
        unit = on_curves(values[rows], curves)
        colours[rows] = unit if matrix is None else unit @ matrix[:-1] + matrix[-1]
    return colours


def has_value(values: NDArray[Any], no_data: float | None) -> Bools:
    finite: Bools = np.isfinite(values)
    return finite if no_data is None else finite & (values != no_data)


def band_curves(values: NDArray[Any], valid: Bools | None, no_data: float | None) -> list[Curve]:
    """Each ends with the band's range, which also tames the value that stands for no data."""
    curves = []
    for band in np.moveaxis(values, 2, 0):
        known = has_value(band, no_data)
        curves.append(fit_curve(band, known if valid is None else known & valid))
    return curves


def fit_weights(values: NDArray[Any], valid: Bools | None, curves: list[Curve]) -> Doubles:
    """Those whose colours come nearest to the first three bands as red, green and blue."""
    mean, covariance, noise = _moments(values, valid, curves)
    signal, axes = (each[..., ::-1] for each in np.linalg.eigh(covariance - noise))
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])  # LAPACK's vary
    variance = np.einsum("ik,ij,jk->k", axes, covariance, axes)
    # A component that is mostly noise fades, lest it drown the others.
    clarity = np.sqrt((signal / (variance + 1e-12)).clip(0, 1)) if signal[0] > 0 else 1
    weights = (axes * clarity) @ _directions(len(axes))

    shown = np.arange(3) % len(axes)
    left, _, right = np.linalg.svd(weights.T @ covariance[:, shown])  # orthogonal Procrustes
    weights = weights @ left @ right
    return np.vstack([weights, mean[shown] - mean @ weights])


def _directions(count: int) -> Doubles:
    """The three axes, and then a spiral of unit vectors, of which no two are parallel."""
    further = np.arange(max(count - 3, 0)) + 0.5
    height, angle = further / max(further.size, 1), GOLDEN_ANGLE * further
    radius = np.sqrt(1 - height**2)
    spiral = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return np.vstack([np.eye(3), spiral])[:count]


def _moments(
    values: NDArray[Any], valid: Bools | None, curves: list[Curve]
) -> tuple[Doubles, Doubles, Doubles]:
    """The bands' mean and covariance, and that of their noise: what neighbours do not share."""
    bands, pixels, pairs = values.shape[2], 0, 0
    sums, (products, differences) = np.zeros(bands), np.zeros((2, bands, bands))
    for rows in strips(len(values), values[0].size):
        unit = on_curves(values[rows], curves)
        known = np.ones(unit.shape[:2], bool) if valid is None else valid[rows]
        own, steps = unit[known], np.diff(unit, axis=1)[known[:, 1:] & known[:, :-1]]
        pixels, pairs = pixels + len(own), pairs + len(steps)
        sums += own.sum(axis=0)
        products += own.T @ own
        differences += steps.T @ steps
    mean = sums / max(pixels, 1)
    return mean, products / max(pixels, 1) - np.outer(mean, mean), differences / max(2 * pairs, 1)
