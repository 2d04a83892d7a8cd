"""Step edges: crisp changes of colour from one pixel to the next, as drawings have."""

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


@kernel
def crisp_steps(rgb: Bytes) -> Bytes:
    """The step edges, and dithering too."""
    height, width = rgb.shape[:2]
    step_edges = np.zeros((2, height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            if y + 1 < height:
                line = (max(y - 1, 0), x), (y, x), (y + 1, x), (min(y + 2, height - 1), x)
                step_edges[0, y, x] = _is_crisp(rgb, line)
            if x + 1 < width:
                line = (y, max(x - 1, 0)), (y, x), (y, x + 1), (y, min(x + 2, width - 1))
                step_edges[1, y, x] = _is_crisp(rgb, line)
    return step_edges


@inline
def _is_crisp(rgb: Bytes, line: tuple[tuple[int, int], ...]) -> bool:
    """Whether four pixels in a line have but two colours, which change in the middle."""
    before, first, second, after = line
    step = colour_difference(rgb, first, second)
    if step < LEAST_EDGE_STEP:
        return False
    off_before = min(colour_difference(rgb, before, first), colour_difference(rgb, before, second))
    off_after = min(colour_difference(rgb, after, first), colour_difference(rgb, after, second))
    return max(off_before, off_after) * STEP_PURITY <= step


@inline
def colour_difference(rgb: Bytes, first: tuple[int, int], second: tuple[int, int]) -> int:
    """The difference in colour of two pixels, summed over the channels."""
    one = rgb[np.uintp(first[0]), np.uintp(first[1])]
    other = rgb[np.uintp(second[0]), np.uintp(second[1])]
    return (
        abs(np.int64(one[0]) - other[0])
        + abs(np.int64(one[1]) - other[1])
        + abs(np.int64(one[2]) - other[2])
    )
