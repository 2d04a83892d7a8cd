"""The regions that merging starts from: the basins of the edge map.

The network places an edge within a pixel or so. Where the image itself has a step edge, that is
not good enough: no basin crosses one, and touching basins of one flat colour are one leaf.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bytes, Floats, Ints
from segfuse.core.components import connected_components
from segfuse.core.runs import Runs

SMOOTHING = 0.8  # pixels


def at_size_of(rgb: Bytes, logits: Floats) -> Floats:
    """The network may have seen the image enlarged."""
    return np.asarray(
        cv2.resize(logits, rgb.shape[1::-1], interpolation=cv2.INTER_AREA), np.float32
    )


def find_leaves(logits: Floats, rgb: Bytes, step_edges: Bytes) -> Runs:
    """The leaves, numbered from 0."""
    relief = at_size_of(rgb, np.asarray(cv2.GaussianBlur(logits, (0, 0), SMOOTHING), np.float32))
    pits = np.empty(relief.shape, np.int32)
    walled = np.pad(relief, 1, constant_values=np.inf)
    _descend(walled, np.pad(step_edges, ((0, 0), (1, 0), (1, 0))), pits)
    _follow(pits.ravel().view(np.uint32))
    basins, codes = Runs.encode(pits), np.zeros(pits.size, np.int32)
    _code_pits(basins, rgb.ravel(), codes)
    leaves = connected_components(basins._replace(labels=codes[basins.labels]))
    return leaves._replace(labels=leaves.labels - 1)


@kernel
def _descend(relief: Floats, step_edges: Bytes, lowest: Ints) -> None:
    """Point each pixel at its lowest neighbour, or in a pit at itself. The inputs have a wall."""
    height, width = lowest.shape
    for y in range(height):
        above, row, below, found = relief[y], relief[y + 1], relief[y + 2], lowest[y]
        up, down, across = step_edges[0, y], step_edges[0, y + 1], step_edges[1, y + 1]
        for x in range(width):
            # On level ground the way is up or left, so that no two pixels point at each other.
            right, under = row[x + 2], below[x + 1]
            best = _lower((row[x + 1], 0), above[x + 1], -width, up[x + 1] == 0)
            best = _lower(best, row[x], -1, across[x] == 0)
            best = _lower(best, right, 1, (right != best[0]) & (across[x + 1] == 0))
            best = _lower(best, under, width, (under != best[0]) & (down[x + 1] == 0))
            found[x] = y * width + x + best[1]


@kernel
def _follow(pointers: NDArray[np.uint32]) -> None:
    """Point each pixel at its pit. Two sweeps without branches leave few chains to walk."""
    for pixel in range(pointers.size):
        pointers[pixel] = pointers[pointers[pixel]]
    for pixel in range(pointers.size - 1, -1, -1):
        pointers[np.uintp(pixel)] = pointers[pointers[np.uintp(pixel)]]
    for pixel in range(pointers.size):
        pit = pointers[pointers[pixel]]
        while pointers[pit] != pit:
            pit = pointers[pit]
        pointers[pixel] = pit


@inline
def _lower(best: tuple[float, int], height: float, step: int, is_open: bool) -> tuple[float, int]:
    is_lower = is_open & (height <= best[0])
    return (height if is_lower else best[0]), (step if is_lower else best[1])


@kernel
def _code_pits(basins: Runs, rgb: Bytes, codes: Ints) -> None:
    """Give each basin's pit the number of its one colour, or else a number of its own."""
    for run in range(basins.labels.size):
        pit = basins.labels[run]
        if codes[pit] < 0:
            continue
        for pixel in range(basins.bounds[run], basins.bounds[run + 1]):
            code = 1 + (rgb[3 * pixel] << 16 | rgb[3 * pixel + 1] << 8 | rgb[3 * pixel + 2])
            codes[pit] = code if codes[pit] in (0, code) else -1 - pit
