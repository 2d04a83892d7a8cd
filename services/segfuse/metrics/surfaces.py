"""HD95, mean surface distance and surface Dice, as Nikolov et al. (2021) define them.

A surface is made of *surfels*: the cells of 2x2x2 voxels that it passes through. Each weighs as
much as its piece of the surface is large, so the scores do not depend on how a shape is turned.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import NONE, Bytes, Doubles, Indices, Ints
from segfuse.core.runs import Runs
from segfuse.metrics.marching_cubes import cell_areas
from segfuse.metrics.nearest import nearest_distances

PERCENTILE = 0.95
ROUNDING = 1e-6  # files hold their spacing in 32 bits, so 0.8 is a little more than 0.8


class SurfaceScores(NamedTuple):
    """By default, those of two surfaces that agree."""

    hd95: float = 0.0
    mean_surface_distance: float = 0.0
    surface_dice: float = 1.0


class Surface(NamedTuple):
    cells: Ints
    """The z, y and x of each surfel, in reading order."""

    codes: Bytes
    """Which of its corners are inside."""


def surfaces_of(runs: Runs, count: int) -> list[Surface]:
    """The surface of each label from 0 to `count` - 1. Runs labelled `NONE` have none."""
    first_runs = np.flatnonzero(runs.bounds[:-1] % runs.width == 0)
    sizes = np.zeros(count, np.intp)
    _trace(runs, first_runs, sizes, np.empty((0, 3), np.int32), np.empty(0, np.uint8))
    bounds = np.cumulative_sum(sizes, include_initial=True)
    cells, codes = np.empty((bounds[-1], 3), np.int32), np.empty(bounds[-1], np.uint8)
    _trace(runs, first_runs, bounds[:-1].copy(), cells, codes)
    return [Surface(cells[start:end], codes[start:end]) for start, end in pairwise(bounds)]


def surface_scores(
    one: Surface, other: Surface, shape: Sequence[int], spacing: Sequence[float], tolerance: float
) -> SurfaceScores:
    """Two empty surfaces agree. One alone is as far from the other as the map allows."""
    if not one.codes.size and not other.codes.size:
        return SurfaceScores()
    if not one.codes.size or not other.codes.size:
        diagonal = math.hypot(*np.multiply(shape, spacing))
        return SurfaceScores(diagonal, diagonal, 0.0)

    areas_by_code, steps = cell_areas(spacing), np.array([1.0, *spacing][-3:])
    hd95 = total = weighted = near = 0.0
    for start, end in (one, other), (other, one):
        distances = nearest_distances(start.cells, end.cells, steps)
        areas = areas_by_code[start.codes]
        hd95 = max(hd95, _percentile(distances, areas))
        total += areas.sum()
        weighted += (areas * distances).sum()
        near += areas[distances <= tolerance * (1 + ROUNDING)].sum()
    return SurfaceScores(hd95, float(weighted / total), float(near / total))


def _percentile(distances: Doubles, areas: Doubles) -> float:
    """The least distance within which `PERCENTILE` of the area lies."""
    order = distances.argsort()
    within = areas[order].cumsum()
    return float(distances[order[within.searchsorted(PERCENTILE * within[-1])]])


@kernel
def _trace(runs: Runs, first_runs: Indices, ends: Indices, cells: Ints, codes: Bytes) -> None:
    """Add each label's surfels at its place in `ends`. With no room for them, only count.

    A row of cells lies between four rows of voxels, or in 2-D between two, and its corners change
    only where one of their runs ends.
    """
    rows, width = 4 if runs.depth else 2, runs.width
    run, corners = np.empty(rows, np.intp), np.empty(2 * rows, np.int32)
    for z in range(runs.depth + 1):
        for y in range(runs.height + 1):
            for row in range(rows):
                row_z, row_y = z - row // 2, y - row % 2
                exists = 0 <= row_z < max(runs.depth, 1) and 0 <= row_y < runs.height
                run[row] = first_runs[row_z * runs.height + row_y] if exists else NONE
                corners[2 * row] = NONE
            x = 0
            while x <= width:
                stop = max(width, x + 1)
                for row in range(rows):
                    label = NONE
                    if run[row] != NONE and x < width:
                        origin = ((z - row // 2) * runs.height + y - row % 2) * width
                        run[row] += runs.bounds[run[row] + 1] == origin + x
                        label = runs.labels[run[row]]
                        stop = min(stop, runs.bounds[run[row] + 1] - origin)
                    if label != corners[2 * row]:
                        stop = x + 1
                    corners[2 * row + 1], corners[2 * row] = corners[2 * row], label
                _add_surfels(corners, z, y, x, stop, ends, cells, codes)
                x = stop


@inline
def _add_surfels(
    corners: Ints, z: int, y: int, start: int, stop: int, ends: Indices, cells: Ints, codes: Bytes
) -> None:
    """Add some cells that all have these corners, for each label that is at some but not all."""
    seen, whole = 0, (1 << corners.size) - 1
    for corner, label in enumerate(corners):
        if label == NONE or seen >> corner & 1:
            continue
        code = 0
        for other in range(corners.size):
            code |= (corners[other] == label) << other
        if code == whole:
            return
        seen |= code
        if codes.size:
            for x in range(start, stop):
                place = ends[label] + x - start
                cells[place, 0], cells[place, 1], cells[place, 2], codes[place] = z, y, x, code
        ends[label] += stop - start
