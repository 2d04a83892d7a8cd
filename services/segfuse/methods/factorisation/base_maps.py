"""Ghosh, Pfeiffer and Mulligan's base maps. They cluster superpixels, and so follow edges."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bytes, Doubles, Floats, Indices
from segfuse.image.superpixels import Superpixels

Colours = Floats
"""(H, W, 3) RGB from 0 to 1."""

LAWS_KERNELS = np.array(  # level, edge, spot and ripple
    [[1, 4, 6, 4, 1], [-1, -2, 0, 2, 1], [-1, 0, 2, 0, -1], [1, -4, 6, -4, 1]], np.float32
)
ENERGY_WINDOW = 15, 15
HISTOGRAM_WINDOW = 5, 5
HISTOGRAM_LEVELS = 5


def blurred(rgb: Bytes, sigma: float) -> Colours:
    return np.asarray(cv2.GaussianBlur(rgb, (0, 0), sigma) / np.float32(255), np.float32)


def superpixel_means(superpixels: Superpixels, planes: Iterable[NDArray[Any]]) -> Doubles:
    """`[superpixel, plane]`: the means of some (H, W) planes."""
    runs = superpixels.runs
    sums = [
        np.bincount(runs.labels, np.add.reduceat(plane.ravel(), runs.bounds[:-1], dtype=float))
        for plane in planes
    ]
    means: Doubles = np.column_stack(sums) / superpixels.graph.areas[:, None]
    return means


def hue_and_saturation(colours: Colours) -> list[NDArray[Any]]:
    """As a point of the colour wheel, on which the two ends of hue meet."""
    hue, saturation, _ = cv2.split(cv2.cvtColor(colours, cv2.COLOR_RGB2HSV))
    return [saturation * np.cos(np.radians(hue)), saturation * np.sin(np.radians(hue))]


def texture_energy(colours: Colours) -> list[NDArray[Any]]:
    """Laws' nine energies: each mask with its transpose, but for the level-level one."""
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)

    def response(across: int, down: int) -> NDArray[Any]:
        return np.abs(cv2.sepFilter2D(grey, -1, LAWS_KERNELS[across], LAWS_KERNELS[down]))

    pairs = [(a, b) for a in range(4) for b in range(max(a, 1), 4)]
    return [
        np.sqrt(cv2.blur(response(a, b) + response(b, a), ENERGY_WINDOW).clip(0)) for a, b in pairs
    ]


def colour_histograms(colours: Colours) -> list[NDArray[Any]]:
    """15 bins: five for each of red, green and blue."""
    bins = (colours * np.float32(HISTOGRAM_LEVELS * 255 / 256)).astype(np.uint8)
    return [
        cv2.blur((channel == level).astype(np.float32), HISTOGRAM_WINDOW)
        for channel in cv2.split(bins)
        for level in range(HISTOGRAM_LEVELS)
    ]


FEATURES: Mapping[str, Callable[[Colours], list[NDArray[Any]]]] = {
    "hue": hue_and_saturation,
    "texture": texture_energy,
    "histogram": colour_histograms,
}


def quantise(colours: Doubles, weights: Doubles, levels: int) -> Indices:
    """Minimum-variance quantisation. `[n, colour]`: its box from 0, after the n best cuts."""
    boxes = np.zeros((levels, len(colours)), np.intp)
    cuts = [_best_cut(colours, weights, np.arange(len(colours)))]
    for new in range(1, levels):
        box = max(range(new), key=lambda box: cuts[box][0])
        if cuts[box][0] == 0:
            break
        boxes[new:, cuts[box][1]] = new
        cuts[box], added = (
            _best_cut(colours, weights, np.flatnonzero(boxes[new] == half)) for half in (box, new)
        )
        cuts.append(added)
    return boxes


def _best_cut(colours: Doubles, weights: Doubles, box: Indices) -> tuple[float, Indices]:
    """The most squared error that a cut across a channel removes, and the colours beyond it."""
    mass = weights[box].sum()
    moments = weights[box, None] * (colours[box] - np.average(colours[box], 0, weights[box]))
    best = 0.0, box[:0]
    for channel in colours[box].T:
        order = channel.argsort(kind="stable")
        below = weights[box][order].cumsum()[:-1]
        gains = np.square(moments[order].cumsum(axis=0)[:-1]).sum(axis=1) * mass
        gains *= (np.diff(channel[order]) > 1e-6) / (below * (mass - below))
        if gains.max(initial=0) > best[0]:
            best = float(gains.max()), box[order[gains.argmax() + 1 :]]
    return best
