"""The regions that merging starts from: the basins of the edge map.

The network places an edge within a pixel or so. Where the image itself has a step edge, that is
not good enough: no basin crosses one, and touching basins of one flat colour are one leaf.
"""

import cv2
import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Bytes, Floats, Ints
from segfuse.core.components import connected_components, find_root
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
    leaves = connected_components(Runs.encode(_basins(relief, rgb, step_edges)))
    return leaves._replace(labels=leaves.labels - 1)


@kernel
def _basins(relief: Floats, rgb: Bytes, step_edges: Bytes) -> Ints:
    """Join each pixel to its lowest neighbour. Basins of one flat colour all get the same id."""
    height, width = relief.shape
    parent = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            lowest, step = relief[y, x], 0
            if y > 0 and not step_edges[0, y - 1, x] and relief[y - 1, x] <= lowest:
                lowest, step = relief[y - 1, x], -width
            if x > 0 and not step_edges[1, y, x - 1] and relief[y, x - 1] <= lowest:
                lowest, step = relief[y, x - 1], -1
            if x + 1 < width and not step_edges[1, y, x] and relief[y, x + 1] < lowest:
                lowest, step = relief[y, x + 1], 1
            if y + 1 < height and not step_edges[0, y, x] and relief[y + 1, x] < lowest:
                step = width
            parent[y * width + x] = y * width + x + step

    ids, colours = np.zeros(parent.size, np.int32), rgb.reshape(-1, 3)
    for pixel in range(parent.size):
        parent[pixel] = root = find_root(parent, pixel)
        code = 1 + (colours[pixel, 0] << 16 | colours[pixel, 1] << 8 | colours[pixel, 2])
        ids[root] = code if ids[root] in (0, code) else -1 - root
    for pixel in range(parent.size):
        parent[pixel] = ids[parent[pixel]]
    return parent.reshape(height, width)
