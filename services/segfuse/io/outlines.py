"""A label map as polygons along the sides of its pixels, so that they tile it exactly.

Outlines are traced from runs. The ends of runs are the vertical sides; on any one line of the
grid, a polygon's horizontal sides join those in order from left to right.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import NONE, Bools, Indices, Ints, Labels, Longs, group_sums, stable_order
from segfuse.core.geometry import Geometry
from segfuse.core.runs import Runs
from segfuse.core.strips import batches
from segfuse.io.layer import Layer

LONGEST_EDGE = 256  # on a map, in pixels: in another projection a long straight edge is a curve


class Polygons(NamedTuple):
    """Those of some segments, laid out as in GeoArrow. Outer rings run counterclockwise."""

    segments: Ints
    areas: Longs
    """In pixels."""

    points: NDArray[Any]
    """(n, 2): x and y. Each ring ends with its first point."""

    offsets: tuple[Indices, Indices, Indices]
    """Where each ring's points start, each polygon's rings, and each segment's polygons."""

    @classmethod
    def none(cls) -> "Polygons":
        start = np.zeros(1, np.intp)
        return cls(np.empty(0, np.int32), np.empty(0, np.int64), np.empty((0, 2)), (start,) * 3)

    def placed(self, geometry: Geometry | None) -> "Polygons":
        return self.moved_to(geometry.on_map(self.points)) if geometry else self

    def moved_to(self, points: NDArray[Any]) -> "Polygons":
        """With other coordinates. If they mirror ours, the rings are turned back."""
        rings = self.offsets[0]
        x, y = (points[: rings[:2][-1]] - points[:1]).T  # the first ring, which is an outer one
        if x[:-1] @ y[1:] < x[1:] @ y[:-1]:
            ends = np.repeat(rings[:-1] + rings[1:] - 1, np.diff(rings))
            points = points[ends - np.arange(len(points))]
        return self._replace(points=points)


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


def outlines(layer: Layer, needs_nodes: bool = False) -> Iterator[Polygons]:
    """The foreground's polygons, each as soon as the strips have passed its last row.

    With nodes, as on a map, neighbours have the same points along their border. They then stay
    together however the points are moved.
    """
    last_strip, nodes = np.zeros(layer.ids.size, np.int32), _Nodes(layer)
    has_nodes = needs_nodes or layer.geometry is not None
    for number, (top, runs) in enumerate(layer.strips()):
        last_strip[runs.labels] = number
        if has_nodes:
            nodes.add(top, runs)
    is_wanted = np.zeros(layer.ids.size, bool)
    is_wanted[layer.foreground] = True

    waiting: dict[int, list[Ints]] = defaultdict(list)
    for number, (top, runs) in enumerate(layer.strips()):
        for strip, own in _by_last_strip(top, runs, is_wanted, last_strip):
            waiting[strip].append(own)
        if number in waiting:
            for polygons in _in_batches(np.hstack(waiting.pop(number))):
                yield nodes.inserted(polygons) if has_nodes else polygons


def _by_last_strip(
    top: int, runs: Runs, is_wanted: Bools, last_strip: Ints
) -> Iterator[tuple[int, Ints]]:
    """The segment, row, left and right of the runs whose segments end in each strip."""
    due = np.where(is_wanted[runs.labels], last_strip[runs.labels], NONE)
    for strip in np.unique(due[due != NONE]).tolist():
        chosen = due == strip
        rows, lefts = np.divmod(runs.bounds[:-1][chosen], runs.width)
        rights = lefts + runs.lengths[chosen]
        yield strip, np.stack([runs.labels[chosen], rows + top, lefts, rights])


def _in_batches(runs: Ints) -> Iterator[Polygons]:
    """A few segments at a time, so that the work stays in the cache."""
    order = stable_order(runs[0])
    offsets = np.flatnonzero(np.diff(runs[0, order], prepend=-1, append=-1))
    for some in batches(offsets):
        yield _traced(*runs[:, order[offsets[some.start] : offsets[some.stop]]])


def _traced(segments: Ints, rows: Ints, lefts: Ints, rights: Ints) -> Polygons:
    """The polygons of all the runs of some segments."""
    sides = _sides(segments, rows, lefts, rights)
    shells = _shells(sides)
    path, starts = _rings(sides, shells)
    points = np.column_stack([sides.x, sides.y_from, sides.x, sides.y_to])[path].reshape(-1, 2)
    points = np.insert(points, 2 * starts[1:], points[2 * starts[:-1]], axis=0)

    firsts = path[starts[:-1]]
    outer = np.flatnonzero(shells[firsts] == firsts)
    found, leading = np.unique(sides.segment[firsts[outer]], return_index=True)
    rings = 2 * starts + np.arange(starts.size)
    offsets = rings, np.append(outer, firsts.size), np.append(leading, outer.size)
    areas = group_sums(segments, rights - lefts)[found].astype(np.int64)
    return Polygons(found, areas, points, offsets)


def _sides(segments: Ints, rows: Ints, lefts: Ints, rights: Ints) -> Sides:
    """The ends of the runs, with those that continue one another down a column joined."""
    segment, y = np.tile(segments, 2), np.tile(rows, 2)
    x, is_right = np.concatenate([lefts, rights]), np.repeat([False, True], len(rows))
    order = _order_by(segment, x, is_right, y)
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
    arriving = _order_by(groups, sides.y_to, sides.x, tie_break)
    following[arriving] = _order_by(groups, sides.y_from, sides.x, tie_break)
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


def _rings(sides: Sides, shells: Indices) -> tuple[Indices, Indices]:
    """The sides in order, and where each ring starts. Holes follow their polygon's outer ring."""
    # Where a polygon touches itself at a corner, taking the left side first gives each of the two
    # gaps its own ring. No ring then touches itself, which is what makes a polygon valid.
    following = _successors(sides, shells, sides.is_right).tolist()

    is_traced, path, starts = [False] * len(following), [], [0]
    for side in stable_order(shells).tolist():
        while not is_traced[side]:
            is_traced[side] = True
            path.append(side)
            side = following[side]
        if len(path) > starts[-1]:
            starts.append(len(path))
    return np.array(path), np.array(starts)


def _order_by(*keys: Labels | Bools) -> Indices:
    """The order by the first key, then by the second, and so on."""
    from_zero = [key.astype(np.intp) - key.min() for key in keys]
    sizes = [int(key.max()) + 1 for key in from_zero]
    return stable_order(np.ravel_multi_index(from_zero, sizes))


class _Nodes:
    """Points that an outline needs besides its corners: where three borders meet, for one."""

    def __init__(self, layer: Layer) -> None:
        self._height, self._width = layer.height, layer.width
        self._is_spaced = layer.geometry is not None
        self._above = np.full(layer.width + 2, -1, np.int32)
        self._found: list[Longs] = []

    def add(self, top: int, runs: Runs) -> None:
        """Those on the lines above each row of the next strip."""
        for flat in runs.strips(runs.labels):
            rows = flat.reshape(-1, self._width)
            is_last = top + len(rows) == self._height
            framed = np.pad(rows, ((1, int(is_last)), (1, 1)), constant_values=-1)
            framed[0], self._above = self._above, framed[-1]
            across, down = framed[:, 1:] != framed[:, :-1], framed[1:] != framed[:-1]
            up, under, left, right = across[:-1], across[1:], down[:, :-1], down[:, 1:]
            is_node = (up & under & (left | right)) | (left & right & (up | under))
            if self._is_spaced:
                every = slice(-top % LONGEST_EDGE, None, LONGEST_EDGE)
                is_node[every] |= up[every]
                is_node[:, ::LONGEST_EDGE] |= left[:, ::LONGEST_EDGE]
            self._found.append(np.flatnonzero(is_node) + top * (self._width + 1))
            top += len(rows)

    @cached_property
    def _keys(self) -> Longs:
        """Each node's place in reading order, and then again column by column."""
        y, x = np.divmod(np.concat(self._found), self._width + 1)
        return np.concat([self._key(x, y, False), np.sort(self._key(x, y, True))])

    def _key(self, x: Longs, y: Longs, by_column: Bools | bool) -> Longs:
        across, down = self._width + 1, self._height + 1
        return np.where(by_column, (across + x) * down + y, y * across + x)

    def inserted(self, polygons: Polygons) -> Polygons:
        """The polygons with every node that lies on an edge."""
        (rings, *others), (x, y) = polygons.offsets, polygons.points.T.astype(np.int64)
        is_upright = x[:-1] == x[1:]
        start, end = self._key(x[:-1], y[:-1], is_upright), self._key(x[1:], y[1:], is_upright)
        first = self._keys.searchsorted(np.minimum(start, end), "right")
        counts = (self._keys.searchsorted(np.maximum(start, end)) - first).clip(0)
        counts[rings[1:-1] - 1] = 0  # from one ring to the next is no edge

        before = np.cumulative_sum(counts, include_initial=True)
        edge = np.repeat(np.arange(counts.size), counts)
        nth, is_rising = np.arange(edge.size) - before[edge], (start < end)[edge]
        keys = self._keys[first[edge] + np.where(is_rising, nth, counts[edge] - 1 - nth)]
        steps = (
            np.column_stack([~is_upright[edge], is_upright[edge]]) * (keys - start[edge])[:, None]
        )
        points = np.insert(polygons.points, edge + 1, polygons.points[edge] + steps, axis=0)
        rings = rings + before[rings.clip(max=counts.size)]
        return Polygons(polygons.segments, polygons.areas, points, (rings, others[0], others[1]))
