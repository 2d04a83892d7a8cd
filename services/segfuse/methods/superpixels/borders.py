"""Moving the borders of superpixels within a leaf, a pixel at a time, as in Yao et al. (2015)."""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Floats, Ints
from segfuse.core.label_map import VOID
from segfuse.methods.superpixels.features import (
    COLOUR_WEIGHTS,
    FEATURES,
    LIGHT,
    FeatureMaps,
    describe_place,
    squared_distance,
)

SWEEPS = 2
COHESION = 100  # what each neighbour in a superpixel takes off a pixel's squared distance to it
RING = (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)  # clockwise from above


def move_borders(labels: Ints, leaves: Ints, maps: FeatureMaps, means: Floats) -> None:
    """Change `labels` in place. Each stays one region, and superpixel i has `means[i - 1]`."""
    padded = np.pad(labels, 1, constant_values=VOID)
    for sweep in range(SWEEPS):
        _sweep(padded, leaves, maps, means, (-1) ** sweep)
    labels[:] = padded[1:-1, 1:-1]


@kernel
def _sweep(labels: Ints, leaves: Ints, maps: FeatureMaps, means: Floats, step: int) -> None:
    """Give each pixel to the nearest superpixel that it touches within its leaf."""
    vector, ring = np.zeros(FEATURES, np.float32), np.empty(9, np.int32)
    height, width = leaves.shape
    for y in range(height) if step > 0 else range(height - 1, -1, -1):
        above, row, below = labels[y], labels[y + 1], labels[y + 2]
        for x in range(width) if step > 0 else range(width - 1, -1, -1):
            own = row[x + 1]
            if not (above[x + 1] ^ own | below[x + 1] ^ own | row[x] ^ own | row[x + 2] ^ own):
                continue
            for place, (down, across) in enumerate(RING):
                ring[place] = labels[y + 1 + down, x + 1 + across]
            ring[8], least, tried = ring[0], -np.inf, own
            for side in range(0, 8, 2):
                rival, (down, across) = ring[side], RING[side]
                if rival == VOID or rival in (own, tried):
                    continue
                if leaves[y + down, x + across] != leaves[y, x]:
                    continue
                if tried == own:
                    if not _can_spare(ring, own):
                        break
                    _describe_pixel(maps, y, x, vector)
                    least = _cost(vector, means, ring, own)
                cost, tried = _cost(vector, means, ring, rival), rival
                if cost < least:
                    least, row[x + 1] = cost, rival


@inline
def _can_spare(ring: Ints, label: int) -> bool:
    """Whether a label's pixels beside the middle one are one piece without it, and not none."""
    pieces = 0
    for side in range(0, 8, 2):
        goes_on = ring[side + 1] == label and ring[side + 2] == label
        pieces += ring[side] == label and not goes_on
    return pieces == 1


@inline
def _describe_pixel(maps: FeatureMaps, y: int, x: int, vector: Floats) -> None:
    describe_place(maps, y, x, vector)
    for channel, weight in enumerate(COLOUR_WEIGHTS):
        vector[LIGHT + channel] = weight * maps.lab[y, x, channel]


@inline
def _cost(vector: Floats, means: Floats, ring: Ints, label: int) -> float:
    neighbours = 0
    for place in range(8):
        neighbours += ring[place] == label
    return squared_distance(vector, 0, means, label - 1) - COHESION * neighbours
