"""From a decision on a coarse grid to a mask at full size, whose outline follows the leaves.

This is joint bilateral upsampling (Kopf et al. 2007) with the leaves as the guide: a pixel takes
the four logits around it, and trusts those that lie in its own leaf. It works on runs, so its cost
follows the length of the outline.
"""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse.core.arrays import Bools, Doubles, Floats, Indices, Ints, Labels
from segfuse.core.masks import Mask
from segfuse.core.runs import Runs
from segfuse.methods.selection.prompt import Box, Strokes, labels_at, places_within

OTHER_LEAF = 0.01  # the weight of a logit in another leaf, which counts where the own has none


class Grid(NamedTuple):
    """Points that are spread evenly over a window of the picture."""

    window: Box
    y: Doubles
    x: Doubles
    """The places of its rows and columns, where a pixel's centre is a whole number."""
    leaves: Ints
    """The leaf at each point."""

    @classmethod
    def over(cls, window: Box, side: int, labels: Runs | Labels) -> "Grid":
        shares = (np.arange(side) + 0.5) / side
        y = window.top + shares * (window.bottom - window.top)
        x = window.left + shares * (window.right - window.left)
        rows, columns = y.astype(np.intp), x.astype(np.intp)
        if isinstance(labels, Runs):
            under = labels_at(labels, rows[:, None] * labels.width + columns)
        else:
            under = labels[rows][:, columns]
        return cls(window, y - 0.5, x - 0.5, under)

    def nearest(self, points: Indices) -> tuple[Indices, Indices]:
        """The row and column nearest to each of those pixels that lie in the window."""
        corner, end = np.reshape(self.window, (2, 2))
        places = np.floor((points + 0.5 - corner) / (end - corner) * self.leaves.shape)
        rows, columns = places[self.window.holds(points)].astype(np.intp).T
        return rows, columns

    def distances_from(self, points: Indices) -> Floats:
        """In steps of the grid. Without a pixel in the window, all are far."""
        unmarked = np.ones(self.leaves.shape, np.uint8)
        unmarked[self.nearest(points)] = 0
        return np.minimum(cv2.distanceTransform(unmarked, cv2.DIST_L2, 3), 2 * len(unmarked))


class Decision(NamedTuple):
    grid: Grid
    logits: Floats
    """At each point of the grid: above 0 on the object."""
    has_inside: Bools
    has_outside: Bools
    """For each leaf. One that has just one of the two is taken or left whole."""


def draw(decision: Decision, leaves: Runs, within: Box, include: Strokes, exclude: Strokes) -> Runs:
    """The mask, as runs of 0 and 1. It keeps to a box, obeys all marks, and leaves out leaf 0."""
    width, is_divided = leaves.width, decision.has_inside == decision.has_outside
    rows = np.arange(within.top, within.bottom) * width
    box = Strokes(rows + within.left, rows + within.right)
    kinds = np.where(is_divided, np.arange(is_divided.size), -1 - decision.has_inside)
    kinds[0] = 0
    kinds = kinds.take(leaves.labels)
    leaf_sides = leaves.bounds[1:-1][kinds[1:] != kinds[:-1]]
    row_starts = np.arange(leaves.height + 1) * width
    bounds = _union(row_starts, leaf_sides, _cell_sides(decision, width), *box, *include, *exclude)

    # Between these bounds nothing changes but the logit of a divided leaf, and that linearly. So
    # each piece is at most two runs: the second starts where the logit crosses 0.
    starts, leaf, is_within = bounds[:-1], labels_at(leaves, bounds[:-1]), box.cover(bounds[:-1])
    places, inside = np.stack([starts, starts]), np.stack([decision.has_inside[leaf]] * 2)
    pieces = np.flatnonzero(is_divided[leaf] & is_within)
    steps = bounds[pieces + 1] - starts[pieces] - 1
    ends = _logits_at_ends(decision, *np.divmod(starts[pieces], width), steps, leaf[pieces])
    inside[:, pieces] = ends > 0
    crosses = (ends[0] > 0) != (ends[1] > 0)
    (first, last), steps = ends[:, crosses], steps[crosses]
    places[1, pieces[crosses]] += np.ceil(steps * (first / (first - last))).astype(np.int32).clip(1)

    inside = (inside & is_within & ~exclude.cover(starts) | include.cover(starts)) & (leaf > 0)
    places, labels = places.T.ravel(), inside.T.ravel()
    is_new = np.append(True, labels[1:] != labels[:-1])
    is_new[::2] |= starts % width == 0
    return Runs.of(leaves.shape, np.append(places[is_new], bounds[-1]), labels[is_new])


def coco_mask(runs: Runs) -> Mask:
    """The same mask in COCO's run lengths, which go down the columns. It is never decoded."""
    inside = np.flatnonzero(runs.labels)
    flips = np.append(runs.bounds[inside], runs.bounds[inside + 1]).astype(np.int64)
    # A pixel differs from the one above it where just one of the mask and its shifted copy is.
    changes = Strokes(*np.sort(np.append(flips, flips + runs.width)).reshape(-1, 2).T)
    y, x = changes.points(runs.width, 1).T
    places, times = np.unique(x * runs.height + y, return_counts=True)
    size = runs.height * runs.width
    places = places[(times == 1) & (places < size)]
    return Mask(runs.height, runs.width, np.diff(places, prepend=0, append=size))


def _union(*pixels: Labels) -> Ints:
    merged = np.sort(np.concatenate(pixels, dtype=np.int32))
    return merged[np.append(True, merged[1:] != merged[:-1])]


def _cell_sides(decision: Decision, width: int) -> Indices:
    """In every row of pixels, both sides of each cell whose four corners differ in sign."""
    (top, left, bottom, right), y, x, _ = decision.grid
    signs = np.pad(decision.logits > 0, 1, mode="edge").view(np.uint8)
    count = signs[:-1, :-1] + signs[:-1, 1:] + signs[1:, :-1] + signs[1:, 1:]
    rows, columns = np.nonzero(count % 4)
    tops = np.concatenate([[top], np.ceil(y), [bottom]]).astype(np.intp)
    lefts = np.concatenate([[left], np.ceil(x), [right]]).astype(np.intp)
    heights = np.diff(tops)[rows]
    row_starts = (np.repeat(tops[rows], heights) + places_within(heights)) * width
    return (
        row_starts + np.repeat(lefts[np.stack([columns, columns + 1])], heights, axis=1)
    ).ravel()


def _logits_at_ends(decision: Decision, y: Ints, x: Ints, steps: Ints, leaf: Ints) -> Doubles:
    """At the first and the last pixel of pieces of rows, from the cell in which each starts."""
    grid = decision.grid
    rows, down = _neighbours(grid.y, y)
    columns, across = _neighbours(grid.x, x)
    corners = rows[:, None] * grid.x.size + columns
    trust = np.where(grid.leaves.take(corners) == leaf, 1, OTHER_LEAF)
    upper, lower = decision.logits.take(corners) * trust
    left, right = upper + down * (lower - upper)
    at_last = np.minimum(across + steps / (grid.x[1] - grid.x[0]), 1)
    return left + np.stack([across, at_last]) * (right - left)


def _neighbours(places: Doubles, pixels: Ints) -> tuple[Indices, Doubles]:
    """The grid's line on each side of each pixel, and the share of the way between them."""
    after = np.ceil(places).searchsorted(pixels, "right")
    lines = np.stack([np.maximum(after - 1, 0), np.minimum(after, places.size - 1)])
    return lines, ((pixels - places[lines[0]]) / (places[1] - places[0])).clip(0, 1)
