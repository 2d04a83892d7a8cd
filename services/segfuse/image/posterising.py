"""Recovering a drawing's flat colours from under compression, smoothed edges or noise."""

import cv2
import numpy as np

from segfuse._runtime.jit import inline, kernel, read_only
from segfuse.core.arrays import Bytes, Floats, Ints

RIPPLE, FRINGE = 32, 56  # levels in a channel: how a JPEG rings, and discolours a shape's rim
LOW_CHANGE, HIGH_CHANGE = 20, 64  # over LAG pixels: in nine photos of ten, most changes are low
SAMPLED_ROWS, LAG = 24, 6
BLOCK = 32  # pixels: the fit is judged in each, or a margin would excuse a photo within it
NOISE, UNEXPLAINED = 4, 0.15  # what a block may leave: levels, and a share of its variance
MOST_MISFITS = 0.01  # of the blocks


def posterised(rgb: Bytes, fewest_zones: int) -> Bytes | None:
    """Each smooth area in its mean colour. None if they are fewer, or that is not how it looks."""
    if not _has_mostly_high_changes(rgb):
        return None
    rgb = read_only(rgb)
    flat = _flattened(rgb, RIPPLE, fewest_zones)
    if flat is None or _misfit_share(rgb, flat) > MOST_MISFITS:
        return None
    # Rims join their shapes, unless true edges are as low.
    joined = _flattened(flat, FRINGE, fewest_zones)
    return flat if joined is None or _misfit_share(rgb, joined) > MOST_MISFITS else joined


def _flattened(rgb: Bytes, tolerance: int, fewest_zones: int) -> Bytes | None:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    gradient = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, cross)
    cores = np.asarray(
        cv2.inRange(gradient, np.full(3, 0.0), np.full(3, float(tolerance))), np.uint8
    )
    count, labels = cv2.connectedComponents(cores, connectivity=4)
    if count <= fewest_zones:
        return None
    zones = np.asarray(labels, np.int32)
    colours = _mean_colours(read_only(rgb), zones, count)
    _grow(read_only(rgb), zones, cores, colours)
    return colours.round().astype(np.uint8).take(zones, axis=0)


def _has_mostly_high_changes(rgb: Bytes) -> bool:
    """A look at a few rows, which spares photos the rest."""
    rows = rgb[:: -(-len(rgb) // SAMPLED_ROWS)].astype(np.int16)
    changes = np.abs(rows[:, LAG:] - rows[:, :-LAG])
    changes = np.maximum(np.maximum(changes[..., 0], changes[..., 1]), changes[..., 2])
    high = np.count_nonzero(changes > HIGH_CHANGE)
    return bool(2 * high >= np.count_nonzero(changes > LOW_CHANGE))


@kernel
def _misfit_share(rgb: Bytes, flat: Bytes) -> float:
    """The share of the blocks in which the flat picture does not explain the other."""
    rows, columns = -(-rgb.shape[0] // BLOCK), -(-rgb.shape[1] // BLOCK)
    misfits = 0
    for row, column in np.ndindex(rows, columns):
        ys, xs = slice(row * BLOCK, (row + 1) * BLOCK), slice(column * BLOCK, (column + 1) * BLOCK)
        excess = 0.0
        for channel in range(3):
            seen = rgb[ys, xs, channel].astype(np.float32)
            error = ((seen - flat[ys, xs, channel]) ** 2).mean()
            excess += error - NOISE**2 - UNEXPLAINED * seen.var()
        misfits += excess > 0
    return misfits / (rows * columns)


@kernel
def _mean_colours(rgb: Bytes, zones: Ints, count: int) -> Floats:
    sums, areas = np.zeros((count, 3)), np.zeros((count, 1))
    for y, x in np.ndindex(zones.shape):
        areas[zones[y, x], 0] += 1
        for channel in range(3):
            sums[zones[y, x], channel] += rgb[y, x, channel]
    return (sums / np.maximum(areas, 1)).astype(np.float32)


@kernel
def _grow(rgb: Bytes, zones: Ints, cores: Bytes, colours: Floats) -> None:
    """Each pixel of an edge takes the neighbouring zone whose colour is nearest, in four sweeps."""
    height, width = zones.shape
    for step in (1, -1, 1, -1):
        for row, column in np.ndindex(height, width):
            y, x = (row, column) if step > 0 else (height - 1 - row, width - 1 - column)
            if cores[y, x]:
                continue
            own = int(zones[y, x])
            for v, u in ((y - step, x), (y, x - step)):
                other = int(zones[v, u]) if 0 <= v < height and 0 <= u < width else 0
                if _distance(rgb[y, x], colours, other) < _distance(rgb[y, x], colours, own):
                    zones[y, x] = own = other


@inline
def _distance(pixel: Bytes, colours: Floats, zone: int) -> float:
    mean = colours[zone]
    red, green, blue = pixel[0] - mean[0], pixel[1] - mean[1], pixel[2] - mean[2]
    return red**2 + green**2 + blue**2 if zone else np.inf
