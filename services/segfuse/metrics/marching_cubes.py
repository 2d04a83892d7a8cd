"""How much surface passes through a cell of 2x2x2 voxels, or how much outline through 2x2 pixels.

Bit `4z + 2y + x` of a cell's code says whether that corner is inside. The surface joins the middles
of the edges that lead from inside to outside (Lorensen and Cline 1987).
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from segfuse.core.arrays import Doubles

Point = tuple[float, ...]
MOST_TRIANGLES = 4  # in one cell


def cell_areas(spacing: Sequence[float]) -> Doubles:
    """For each code, the area of its surface or, in 2-D, the length of its outline."""
    if len(spacing) == 2:
        height, width = spacing
        cut = math.hypot(height, width) / 2  # across one corner
        by_code = [0, cut, cut, width, cut, height, 2 * cut, cut]
        return np.array(by_code + by_code[::-1])
    face_areas = math.prod(spacing) / np.array(spacing)
    return np.sqrt(_normals() ** 2 @ face_areas**2).sum(axis=1)


@cache
def _normals() -> Doubles:
    """`[code, triangle, axis]`, each as long as its triangle is large."""
    normals = np.zeros((256, MOST_TRIANGLES, 3))
    for code in range(1, 255):
        triangles = [each for loop in _loops(code) for each in max(_fillings(loop), key=_area)]
        normals[code, : len(triangles)] = triangles
    return normals


def _loops(code: int) -> Iterator[list[Point]]:
    """The closed lines in which the surface meets the cell's faces.

    Each goes round one connected piece of the side that has fewer corners.
    """
    fewer = code if code.bit_count() <= 4 else 255 - code
    inside = {corner for corner in range(8) if fewer >> corner & 1}
    edges = {(corner, axis) for corner in inside for axis in (1, 2, 4)}
    edges = {(corner, axis) for corner, axis in edges if corner ^ axis not in inside}
    while edges:
        (corner, axis), loop = min(edges), []
        across = axis * 2 % 7  # the other axis of the face that the line crosses next
        while (corner, axis) in edges:
            edges.remove((corner, axis))
            loop.append(tuple(0.5 if bit == axis else bool(corner & bit) for bit in (4, 2, 1)))
            normal = 7 - axis - across
            while corner ^ across in inside:  # walk round the face, to where the inside ends
                corner, axis, across = corner ^ across, across, axis
            axis, across = across, normal
        yield loop


def _fillings(loop: Sequence[Point]) -> Iterator[list[Point]]:
    """Every way to fill a loop with triangles, as their normals."""
    if len(loop) < 3:
        yield []
    for apex in range(1, len(loop) - 1):
        for before in _fillings(loop[: apex + 1]):
            for after in _fillings(loop[apex:]):
                yield [_normal(loop[0], loop[apex], loop[-1]), *before, *after]


def _normal(first: Point, second: Point, third: Point) -> Point:
    u, v = ([b - a for a, b in zip(first, end, strict=True)] for end in (second, third))
    return tuple((u[axis - 2] * v[axis - 1] - u[axis - 1] * v[axis - 2]) / 2 for axis in range(3))


def _area(normals: Sequence[Point]) -> float:
    return sum(math.hypot(*normal) for normal in normals)
