"""Sums of pixels' values over each leaf, and along each border between two leaves."""

import math

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse.core.adjacency import new_index, row_of_pair
from segfuse.core.arrays import Bytes, Floats, Ints
from segfuse.core.runs import Runs
from segfuse.image.step_edges import colour_difference
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.rag import add_row


@kernel
def region_sums(leaves: Runs, count: int, lab: Bytes, logits: Floats, edge: Floats) -> Floats:
    sums = np.zeros((count, SIMD_WIDTH), np.float32)
    for run, leaf in enumerate(leaves.labels):
        y, left, right = _extent(leaves, run)
        light = green_red = blue_yellow = xx = 0
        inner_logit = inner_edge = 0.0
        for x in range(left, right):
            colour = lab[y, x]
            first, second, third = colour[0] - 128, colour[1] - 128, colour[2] - 128
            light, green_red, blue_yellow = light + first, green_red + second, blue_yellow + third
            xx += x * x
            inner_logit += logits[y, x]
            inner_edge += edge[y, x]
        row, length = sums[leaf], right - left
        row[column.AREA] += length
        row[column.X] += length * (left + right - 1) / 2
        row[column.Y] += length * y
        row[column.XX] += xx
        row[column.YY] += length * y * y
        row[column.FRAME] += length * ((y == 0) + (y == leaves.height - 1))
        row[column.FRAME] += (left == 0) + (right == leaves.width)
        row[column.LIGHT] += light
        row[column.GREEN_RED] += green_red
        row[column.BLUE_YELLOW] += blue_yellow
        row[column.INNER_LOGIT] += inner_logit
        row[column.INNER_EDGE] += inner_edge
    return sums


@kernel
def count_bins(leaves: Runs, lab: Bytes, bins: Bytes, counts: Ints) -> None:
    """Count each leaf's pixels in the `bins` of their three channels' levels."""
    flat = lab.reshape(-1)
    for run in range(leaves.labels.size):
        row = counts[leaves.labels[run]]
        for pixel in range(np.uintp(leaves.bounds[run]), np.uintp(leaves.bounds[run + 1])):
            for channel in range(3):
                row[bins[channel, flat[np.uintp(3 * np.intp(pixel) + channel)]]] += 1


@kernel
def pool_vectors(leaves: Runs, count: int, maps: Floats) -> Floats:
    """The sum over each leaf of the vectors under its pixels."""
    rows, columns, channels = maps.shape
    sums, under = np.zeros((count, channels), np.float32), _columns_under(leaves.width, columns)
    for run, leaf in enumerate(leaves.labels):
        y, left, right = _extent(leaves, run)
        row_start = y * rows // leaves.height * columns
        for x in range(left + 1, right + 1):
            if x == right or under[x] != under[left]:
                add_row(sums, leaf, maps, row_start + np.intp(under[left]), x - left)
                left = x
    return sums


@kernel
def border_sums(
    leaves: Runs, count: int, rgb: Bytes, logits: Floats, edge: Floats, step_edges: Bytes
) -> tuple[Ints, Floats]:
    pairs = np.empty((3 * count, 2), np.int32)  # enough for any planar graph
    sums, index = np.zeros((len(pairs), 2 * SIMD_WIDTH), np.float32), new_index(count, len(pairs))
    bounds, labels, width, found, below = leaves.bounds, leaves.labels, leaves.width, 0, 0
    for run in range(labels.size):
        y, left, right = _extent(leaves, run)
        x, start = left, (y + 1) * width
        while x <= right:
            # The stretches over each run below, and then the side on the right.
            if x < right and y + 1 < leaves.height:
                while bounds[below + 1] <= start + x:
                    below += 1
                axis, other, first, end = 0, labels[below], x, min(right, bounds[below + 1] - start)
                x = end
            else:
                other = labels[run + (right < width)]
                axis, first, end, x = 1, right - 1, right, right + 1
            if other == labels[run]:
                continue
            border = row_of_pair(index, pairs, found, labels[run], other)
            found += border == found
            row = sums[border]
            for at in range(first, end):
                here = np.uintp(y), np.uintp(at)
                there = np.uintp(y + 1 - axis), np.uintp(at + axis)
                strength = (edge[here] + edge[there]) / 2
                row[column.LENGTH] += 1
                row[column.LOGIT] += (logits[here] + logits[there]) / 2
                row[column.EDGE] += strength
                row[column.FAINT] += min(strength, 0.1) * 10
                row[column.CLEAR] += min(max(strength - 0.2, 0), 0.2) * 5
                row[column.STRONG] += max(strength - 0.6, 0) * 2.5
                row[column.COLOUR_STEP] += math.sqrt(colour_difference(rgb, here, there))
                row[column.STEP_EDGE] += step_edges[axis, y, at]
                row[column.UPRIGHT] += axis
    return pairs[:found], sums[:found]


@kernel
def _columns_under(width: int, columns: int) -> NDArray[np.uint32]:
    under = np.empty(width, np.uint32)
    for x in range(width):
        under[x] = x * columns // width
    return under


@inline
def _extent(runs: Runs, run: int) -> tuple[int, int, int]:
    """A run's row, its first column, and the one after its last."""
    y, left = divmod(runs.bounds[run], runs.width)
    return y, left, left + runs.bounds[run + 1] - runs.bounds[run]
