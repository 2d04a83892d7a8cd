"""Enlarge a label map by a small step, guided by the colours of the larger image.

A flood finds an edge that is further off, but this costs a tenth as much, which hundreds of regions
need. Where two regions look alike, their boundary becomes a smooth curve.
"""

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bools, Bytes, Floats, Ints

# The columns of the table of rivals, the regions around one coarse pixel.
LABEL, COUNT, RED, GREEN, BLUE = range(5)


@kernel
def interpolate(coarse: Ints, coarse_rgb: Bytes, fine: Ints, rgb: Bytes, pull: float) -> None:
    """Decide anew each pixel of `fine` that lies over a boundary of `coarse`.

    It joins the region that is nearest in colour there, less `pull` times its share of the
    pixel's surroundings.
    """
    rows, columns = coarse.shape
    tops, heights = _spline(rows, fine.shape[0])
    lefts, widths = _spline(columns, fine.shape[1])
    rivals, slots = np.empty((9, 5), np.int32), np.empty((3, 3), np.uint8)
    means, costs = np.empty((9, 3), np.float32), np.empty(9, np.float32)
    is_mixed = np.empty(columns, np.bool_)
    for row in range(rows):
        _find_mixed(coarse, row, is_mixed)
        for column in range(columns):
            if not is_mixed[column]:
                continue
            count = _meet_rivals(coarse, coarse_rgb, row, column, rivals, slots)
            for rival in range(count):
                for channel in range(3):
                    means[rival, channel] = rivals[rival, RED + channel] / rivals[rival, COUNT]
            for y in range(tops[row], tops[row + 1]):
                for x in range(lefts[column], lefts[column + 1]):
                    best = _cheapest(
                        means[:count], rgb[y, x], slots, heights[y], widths[x], pull, costs
                    )
                    fine[y, x] = rivals[best, LABEL]


@kernel
def _spline(coarse: int, fine: int) -> tuple[NDArray[np.uint32], Floats]:
    """Each coarse pixel's first fine one; each fine one's weights on three coarse ones."""
    firsts, weights = np.empty(coarse + 1, np.uint32), np.empty((fine, 3), np.float32)
    for place in range(coarse + 1):
        firsts[place] = (2 * place * fine + coarse - 1) // (2 * coarse)
    for place in range(fine):
        within = (2 * place + 1) * coarse % (2 * fine) / (2 * fine)
        weights[place, 0], weights[place, 2] = (1 - within) ** 2 / 2, within**2 / 2
        weights[place, 1] = 1 - weights[place, 0] - weights[place, 2]
    return firsts, weights


@inline
def _find_mixed(labels: Ints, y: int, is_mixed: Bools) -> None:
    """Which pixels of a row have another label among their eight neighbours."""
    above, row, below = labels[max(y - 1, 0)], labels[y], labels[min(y + 1, len(labels) - 1)]
    is_mixed[0] = is_mixed[-1] = True
    for x in range(row.size - 2):
        own, others = row[x + 1], 0
        for step in range(3):
            others |= above[x + step] ^ own | row[x + step] ^ own | below[x + step] ^ own
        is_mixed[x + 1] = others != 0


@inline
def _meet_rivals(
    labels: Ints, rgb: Bytes, row: int, column: int, rivals: Ints, slots: Bytes
) -> int:
    """Fill the table of rivals, and each neighbour's row in it. Returns how many there are."""
    count = 0
    for down in range(3):
        y = np.uintp(min(max(row + down - 1, 0), labels.shape[0] - 1))
        for across in range(3):
            x = np.uintp(min(max(column + across - 1, 0), labels.shape[1] - 1))
            slot = 0
            while slot < count and rivals[slot, LABEL] != labels[y, x]:
                slot += 1
            rival = rivals[np.uintp(slot)]
            if slot == count:
                rival[LABEL], count = labels[y, x], count + 1
                rival[COUNT] = rival[RED] = rival[GREEN] = rival[BLUE] = 0
            slots[down, across] = slot
            rival[COUNT] += 1
            for channel in range(3):
                rival[RED + channel] += rgb[y, x, channel]
    return count


@inline
def _cheapest(
    means: Floats,
    colour: Bytes,
    slots: Bytes,
    heights: Floats,
    widths: Floats,
    pull: float,
    costs: Floats,
) -> int:
    for rival in range(len(means)):
        mean = means[rival]
        costs[rival] = (
            abs(mean[0] - colour[0]) + abs(mean[1] - colour[1]) + abs(mean[2] - colour[2])
        )
    for down in range(3):
        for across in range(3):
            costs[slots[down, across]] -= np.float32(pull) * heights[down] * widths[across]
    best = 0
    for rival in range(1, len(means)):
        best = rival if costs[rival] < costs[best] else best
    return best
