"""Properties of each segment of a label map, gathered from its runs and not pixel by pixel.

Each result has a row for every segment. That of a segment without pixels means nothing.
Coordinates are in the order x, y and, in a volume, z.
"""

import numpy as np

from segfuse.core.arrays import Bytes, Doubles, Ints, group_sums
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import MOST_PIXELS, Runs
from segfuse.core.strips import strips


def bounding_boxes(label_map: LabelMap) -> Ints:
    """The least coordinates, and then the sizes: in 2-D x, y, width and height."""
    runs = label_map.runs
    firsts = _first_pixels(runs)
    lasts = [firsts[0] + runs.lengths.view(np.int32) - 1, *firsts[1:]]
    low = np.full((len(firsts), label_map.ids.size), MOST_PIXELS, np.int32)
    high, segments = np.zeros_like(low), runs.labels.astype(np.intp)
    for axis, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        np.minimum.at(low[axis], segments, first)
        np.maximum.at(high[axis], segments, last)
    return np.vstack([low, high - low + 1]).T


def centroids(label_map: LabelMap) -> Doubles:
    """The mean coordinates of the pixels."""
    runs = label_map.runs
    middles = _first_pixels(runs).astype(float)
    middles[0] += (runs.lengths - 1) / 2
    middles *= runs.lengths
    return _means(label_map, middles)


def mean_colours(label_map: LabelMap, image: Bytes) -> Doubles:
    """The mean of each channel of an image, whose channels are its last axis."""
    runs, pixels = label_map.runs, image.reshape(-1, image.shape[-1])
    run_sums = np.empty((runs.labels.size, pixels.shape[1]))
    for rows in strips(len(pixels) // runs.width, runs.width):
        start, stop = span = np.array([rows.start, rows.stop], np.int32) * runs.width
        within = slice(*runs.bounds.searchsorted(span))
        starts = runs.bounds[within] - start
        run_sums[within] = np.add.reduceat(pixels[start:stop], starts, dtype=np.uint64)
    return _means(label_map, run_sums.T)


def _first_pixels(runs: Runs) -> Ints:
    """`[axis, run]`"""
    # An array from Numba has a copy of its dtype, with which `ufunc.at` is ten times as slow.
    rows, x = np.divmod(runs.bounds[:-1].view(np.int32), runs.width)
    return np.array([x, *np.divmod(rows, runs.height)[::-1]] if runs.depth else [x, rows])


def _means(label_map: LabelMap, run_sums: Doubles) -> Doubles:
    """`[segment, column]` from `[column, run]`."""
    sums = [group_sums(label_map.runs.labels, each, label_map.ids.size) for each in run_sums]
    return np.transpose(sums / label_map.areas.clip(1))
