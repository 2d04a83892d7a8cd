"""A label map as polygons along the sides of its pixels, so that they tile it exactly.

Outlines are traced from runs. The ends of runs are the vertical sides; on any one line of the
grid, a polygon's horizontal sides join those in order from left to right.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from segfuse.core.arrays import Bools, Indices, Ints, Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import Runs

Ring = list[list[int]]


class Sides(NamedTuple):
    """The vertical sides of all segments, sorted by segment and then from left to right.

    A right side leads down and a left side up, which winds rings as RFC 7946 asks.
    """

    segment: Ints
    x: Ints
    is_right: Bools
    y_from: Ints
    y_to: Ints
    opposite: Indices
    """The side at the other end of its first run."""


def geojson_document(label_map: LabelMap) -> dict[str, Any]:
    """One feature for each foreground segment: a polygon, or a multipolygon if it is in pieces."""
    sides = _sides(label_map.runs)
    shells = _shells(sides)
    polygons: dict[int, dict[int, list[Ring]]] = defaultdict(lambda: defaultdict(list))
    for side, ring in _rings(sides, shells):
        polygons[int(sides.segment[side])][int(shells[side])].append(ring)

    segments = label_map.foreground
    ids, areas = label_map.ids[segments].tolist(), label_map.areas[segments].tolist()
    features = [
        {
            "type": "Feature",
            "id": id_,
            "properties": {"label": id_, "area": area},
            "geometry": _geometry(list(polygons[segment].values())),
        }
        for segment, id_, area in zip(segments.tolist(), ids, areas, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def _geometry(polygons: list[list[Ring]]) -> dict[str, Any]:
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def _sides(runs: Runs) -> Sides:
    """The ends of the runs, with those that continue one another down a column joined."""
    rows, lefts = np.divmod(runs.bounds[:-1], runs.width)
    segment, y = np.tile(runs.labels, 2), np.tile(rows, 2)
    x, is_right = np.concatenate([lefts, lefts + runs.lengths]), np.repeat([False, True], len(rows))
    order = np.lexsort((y, is_right, x, segment))
    segment, x, is_right, y = segment[order], x[order], is_right[order], y[order]

    breaks = (np.diff(segment) != 0) | (np.diff(x) != 0) | np.diff(is_right) | (np.diff(y) != 1)
    first, last = np.append(True, breaks), np.append(breaks, True)
    top, bottom, is_right = y[first], y[last] + 1, is_right[first]
    y_from, y_to = np.where(is_right, (top, bottom), (bottom, top))
    side_of_end = np.empty_like(order)
    side_of_end[order] = first.cumsum() - 1
    opposite = side_of_end[order[first] - len(rows)]
    return Sides(segment[first], x[first], is_right, y_from, y_to, opposite)


def _successors(sides: Sides, groups: Labels, tie_break: Bools) -> Indices:
    """The side that follows each within its group. Ties are at corners where a group is pinched."""
    following = np.empty(len(groups), np.intp)
    arriving = np.lexsort((tie_break, sides.x, sides.y_to, groups))
    following[arriving] = np.lexsort((tie_break, sides.x, sides.y_from, groups))
    return following


def _shells(sides: Sides) -> Indices:
    """For each side, the leftmost side of its polygon."""
    # Turning away at every pinch keeps each outline to pixels that are joined by their sides.
    following = _successors(sides, sides.segment, ~sides.is_right)
    leftmost = np.arange(len(following))
    while ((lower := np.minimum(leftmost, leftmost[following])) != leftmost).any():
        leftmost, following = lower, following[following]
    # An outline that starts with a right side is a hole, in the polygon whose run ends there.
    shells = np.where(sides.is_right[leftmost], leftmost[sides.opposite[leftmost]], leftmost)
    while (shells[shells] != shells).any():
        shells = shells[shells]
    return shells


def _rings(sides: Sides, shells: Indices) -> Iterator[tuple[int, Ring]]:
    """The rings, each with its leftmost side. A polygon's outer ring comes before its holes."""
    # Where a polygon touches itself at a corner, taking the left side first gives each of the two
    # gaps its own ring. No ring then touches itself, which is what makes a polygon valid.
    following = _successors(sides, shells, sides.is_right).tolist()
    corners = np.column_stack([sides.x, sides.y_from, sides.x, sides.y_to])

    is_traced = [False] * len(following)
    for first in range(len(following)):
        ring, side = [], first
        while not is_traced[side]:
            is_traced[side] = True
            ring.append(side)
            side = following[side]
        if ring:
            points = corners[ring].reshape(-1, 2).tolist()
            yield first, [*points, points[0]]
