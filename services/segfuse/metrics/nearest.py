"""The distance from each of some grid points to the nearest of others, through a k-d tree.

A distance transform would cost as much as the box around two surfaces holds, and this costs about
as much as the surfaces themselves.
"""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Doubles, Ints

LEAF_SIZE = 24
MOST_LEVELS = 96  # each halves a side of a box, and three sides have 31 bits each


class Tree(NamedTuple):
    """Node 0 is the root."""

    points: Ints

    spans: Ints
    """The start and the end of each node's points."""

    boxes: Ints
    """`[node, least or greatest, axis]` of their coordinates."""

    children: Ints
    """The first of each node's two, or 0 for a leaf."""


def nearest_distances(points: Ints, others: Ints, spacing: Doubles) -> Doubles:
    """Both are rows of z, y and x in reading order, and there is at least one of the others."""
    return _search(points, others, _build(others.copy()), spacing)


@kernel
def _build(points: Ints) -> Tree:
    """Halve each box along its longest side, and sort the points to suit."""
    room = 2 * len(points)  # pages that are never touched cost nothing
    spans, boxes = np.empty((room, 2), np.int32), np.empty((room, 2, 3), np.int32)
    children = np.zeros(room, np.int32)
    spans[0, 0], spans[0, 1] = 0, len(points)
    node, count = 0, 1
    while node < count:
        start, end, longest = spans[node, 0], spans[node, 1], 0
        for axis in range(3):
            low = high = points[start, axis]
            for point in range(start, end):
                low, high = min(low, points[point, axis]), max(high, points[point, axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > boxes[node, 1, longest] - boxes[node, 0, longest]:
                longest = axis
        if end - start > LEAF_SIZE:
            middle, split = (boxes[node, 0, longest] + boxes[node, 1, longest]) // 2, start
            for point in range(start, end):
                if points[point, longest] <= middle:
                    for axis in range(3):
                        moved = points[point, axis]
                        points[point, axis], points[split, axis] = points[split, axis], moved
                    split += 1
            spans[count, 0], spans[count, 1] = start, split
            spans[count + 1, 0], spans[count + 1, 1] = split, end
            children[node], count = count, count + 2
        node += 1
    return Tree(points, spans, boxes, children)


@kernel
def _search(points: Ints, others: Ints, tree: Tree, spacing: Doubles) -> Doubles:
    distances = np.zeros(len(points))
    pending, gaps = np.empty(MOST_LEVELS, np.int32), np.empty(MOST_LEVELS)
    nearest = level = 0
    for point in range(len(points)):
        z, y, x = place = points[point, 0], points[point, 1], points[point, 2]
        # Much of a good surface lies on the true one, and walking both in step finds that part.
        while level < len(others) - 1 and _row(others, level) < place:
            level += 1
        if _row(others, level) == place:
            continue

        # What was nearest to the last point is near this one, and so rules out most of the tree.
        least = _squared_distance(tree.points, nearest, z, y, x, spacing)
        pending[0], gaps[0], count = 0, 0.0, 1
        while count:
            count -= 1
            node, child = pending[count], tree.children[pending[count]]
            if gaps[count] >= least:
                continue
            if child:
                first = _squared_gap(tree.boxes, child, z, y, x, spacing)
                second = _squared_gap(tree.boxes, child + 1, z, y, x, spacing)
                pending[count], gaps[count] = child + (first <= second), max(first, second)
                pending[count + 1], gaps[count + 1] = child + (first > second), min(first, second)
                count += 2
                continue
            for other in range(tree.spans[node, 0], tree.spans[node, 1]):
                squared = _squared_distance(tree.points, other, z, y, x, spacing)
                if squared < least:
                    least, nearest = squared, other
        distances[point] = np.sqrt(least)
    return distances


@inline
def _row(points: Ints, point: int) -> tuple[int, int, int]:
    return points[point, 0], points[point, 1], points[point, 2]


@inline
def _squared_distance(points: Ints, point: int, z: int, y: int, x: int, spacing: Doubles) -> float:
    return _squared(points[point, 0] - z, points[point, 1] - y, points[point, 2] - x, spacing)


@inline
def _squared_gap(boxes: Ints, node: int, z: int, y: int, x: int, spacing: Doubles) -> float:
    """From a point to a node's box."""
    return _squared(
        max(boxes[node, 0, 0] - z, z - boxes[node, 1, 0], 0),
        max(boxes[node, 0, 1] - y, y - boxes[node, 1, 1], 0),
        max(boxes[node, 0, 2] - x, x - boxes[node, 1, 2], 0),
        spacing,
    )


@inline
def _squared(z: int, y: int, x: int, spacing: Doubles) -> float:
    return (z * spacing[0]) ** 2 + (y * spacing[1]) ** 2 + (x * spacing[2]) ** 2
