"""Step edges: crisp changes of colour from one pixel to the next, as drawings have."""

from typing import Any

import cv2
import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bytes

LEAST_EDGE_STEP = 16  # the least difference in colour, summed over the channels
FEW_STEP_EDGES, DENSE_STEP_EDGES = 20_000, 0.04  # more than both are dithering
STEP_PURITY = 16  # times as large as the differences on either side


def find_step_edges(rgb: Bytes) -> Bytes:
    """`[axis, y, x]`: whether a crisp step lies below (axis 0) or to the right of a pixel."""
    step_edges = crisp_steps(rgb)
    if is_dithering(step_edges):
        step_edges.fill(0)
    return step_edges


def is_dithering(steps: Bytes) -> bool:
    return int(np.count_nonzero(steps)) > max(FEW_STEP_EDGES, steps.size * DENSE_STEP_EDGES)


def crisp_steps(rgb: Bytes) -> Bytes:
    """The step edges, and dithering too."""
    height, width = rgb.shape[:2]
    padded = np.asarray(cv2.copyMakeBorder(rgb, 1, 3, 1, 2, cv2.BORDER_REPLICATE), np.uint8)
    step_edges, row = np.empty((2, height, width + 3), np.uint8), 3 * (width + 3)
    for marks, step in zip(step_edges, (row, 3), strict=True):
        lines = (padded.ravel()[row + 3 + place * step :] for place in range(-1, 3))
        _mark_crisp(marks.ravel(), *lines)
    return step_edges[..., :width].copy()


@kernel
def _mark_crisp(marks: Bytes, before: Bytes, first: Bytes, second: Bytes, after: Bytes) -> None:
    """Whether four pixels in a line have but two colours, which change in the middle."""
    for pixel in range(marks.size):
        step = _difference(first, second, pixel)
        off_before = min(_difference(before, first, pixel), _difference(before, second, pixel))
        off_after = min(_difference(after, first, pixel), _difference(after, second, pixel))
        marks[pixel] = step >= max(max(off_before, off_after) * STEP_PURITY, LEAST_EDGE_STEP)


@inline
def _difference(one: Bytes, other: Bytes, pixel: int) -> int:
    """Of two flat images. Without branches, so that many pixels are taken at once."""
    total = np.int64(0)
    for item in range(3):
        first, second = np.int64(one[3 * pixel + item]), np.int64(other[3 * pixel + item])
        total += max(first, second) - min(first, second)
    return int(total)


@inline
def colour_difference(rgb: Bytes, first: tuple[Any, Any], second: tuple[Any, Any]) -> int:
    """The difference in colour of two pixels, summed over the channels."""
    one = rgb[np.uintp(first[0]), np.uintp(first[1])]
    other = rgb[np.uintp(second[0]), np.uintp(second[1])]
    return _difference(one, other, 0)
