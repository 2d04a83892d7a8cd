"""Selecting in a picture of flat zones, where there is nothing to estimate."""

import numpy as np

from segfuse.core.arrays import Indices, group_sums
from segfuse.core.runs import Runs
from segfuse.methods.selection.outline import Decision, Grid
from segfuse.methods.selection.prompt import Box, marked_leaves

MOSTLY = 0.8  # the share of a zone that a box must hold
SIDE = 256  # of the grid on which opposite marks divide a zone


def decide_zones(zones: Runs, include: Indices, exclude: Indices, box: Box | None) -> Decision:
    """Take the marked zones, and those in the box. Opposite marks meet halfway."""
    taken, left = marked_leaves(zones, include), marked_leaves(zones, exclude)
    if box:
        areas = np.maximum(group_sums(zones.labels, zones.lengths), 1)
        held = group_sums(zones.labels, box.overlaps(zones))
        held[0] = 0
        boxed = held >= MOSTLY * areas
        if not (boxed.any() or taken.any()):
            boxed[np.argmax(held**2 / areas)] = True
        taken |= boxed & ~left
    grid = Grid.over(Box(0, 0, zones.height, zones.width), SIDE, zones)
    nearer = grid.distances_from(exclude) - grid.distances_from(include)
    return Decision(grid, nearer, taken, left | ~taken)
