"""From a mask to polygons that every tool fills back to the same pixels.

pycocotools takes the pixels whose centres are inside. Pillow (LabelMe) and OpenCV (YOLO) round the
vertices down, and take the pixels under the outline too. An outline that runs a quarter of a pixel
inside the mask's edge is exact in all three.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco

from segfuse.core.arrays import Bools, Bytes, Indices
from segfuse.core.masks import Mask
from segfuse.io.annotations.shapes import Polygon, encode, rasterise

Fill = Callable[[Sequence[Polygon], int, int], Bools]

TOLERANCES = (1.0, 0.6)  # pixels by which a simpler outline may stray, tried in turn
THIN = 7  # pixels of area for each of outline, under which the first of those hardly ever fits
LEAST_IOU = 0.985
# Where the parts of a pixel lie in it. The first of its rows is spare, for slits.
COLUMNS, ROWS = np.array([0.25, 0.75]), np.array([0.25, 0.25, 0.75])


def trace(mask: Mask, fills: Sequence[Fill] = ()) -> list[Polygon]:
    """One polygon for each piece, as simple as pycocotools and these other rasterisers allow."""
    x, y, width, height = mask.box
    inside = np.zeros((height + 2, width + 2), bool)
    inside[1:-1, 1:-1] = mask.cropped()
    polygons = exact = _exact_outlines(inside.view(np.uint8))
    runs = coco.encode(np.asfortranarray(inside.view(np.uint8)))
    is_thin = mask.area < THIN * sum(
        cv2.arcLength(each.astype(np.float32), closed=True) for each in exact
    )
    for tolerance in TOLERANCES[is_thin:]:
        simpler = [_simplified(each, tolerance) for each in exact]
        if _fits_coco(simpler, inside, runs) and all(
            _fits(fill(simpler, *inside.shape), inside) for fill in fills
        ):
            polygons = simpler
            break
    return [each + np.array([x - 1, y - 1], float) for each in polygons]


def bridged(polygons: Sequence[Polygon]) -> Polygon:
    """One polygon, which goes from piece to piece and back along the same lines."""
    if len(polygons) == 1:
        return polygons[0]
    points, sizes = np.concatenate(polygons), np.array(list(map(len, polygons)))
    following = np.arange(1, len(points) + 1)
    following[sizes.cumsum() - 1] -= sizes
    vertices, after = list(range(len(points))), following.tolist()
    for one, other in _bridges(points, np.arange(len(sizes)).repeat(sizes)):
        # Each end of the bridge leads on to a copy of the other end.
        after += [after[other], after[one]]
        after[one], after[other] = len(vertices), len(vertices) + 1
        vertices += [other, one]
    tour = [0]
    while after[tour[-1]]:
        tour.append(after[tour[-1]])
    return points[np.array(vertices)[tour]]


def _bridges(points: Polygon, pieces: Indices) -> Iterator[tuple[int, int]]:
    """The shortest lines between vertices that join all pieces, by Kruskal's algorithm."""
    # Slow to import, and seldom needed.
    from scipy.cluster.hierarchy import DisjointSet
    from scipy.spatial import Delaunay

    triangles = Delaunay(points, qhull_options="QJ").simplices  # QJ keeps points that coincide
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    edges = edges[pieces[edges[:, 0]] != pieces[edges[:, 1]]]
    lengths = np.hypot(*(points[edges[:, 0]] - points[edges[:, 1]]).T)
    joined = DisjointSet(range(pieces[-1] + 1))
    for one, other in edges[lengths.argsort(kind="stable")].tolist():
        if joined.merge(pieces[one], pieces[other]):
            yield one, other


def fill_pillow(polygons: Sequence[Polygon], height: int, width: int) -> Bools:
    canvas = Image.new("1", (width, height))
    for each in polygons:
        ImageDraw.Draw(canvas).polygon(each.ravel().tolist(), fill=1, outline=1)
    return np.asarray(canvas) != 0


def fill_opencv(polygons: Sequence[Polygon], height: int, width: int) -> Bools:
    canvas = np.zeros((height, width), np.uint8)
    if polygons:
        cv2.fillPoly(canvas, [bridged(polygons).astype(np.int32)], 1)
    return canvas.view(bool)


def _fits_coco(polygons: Sequence[Polygon], inside: Bools, runs: dict[str, Any]) -> bool:
    if len(polygons) == 1:  # most are, and need not be decoded to be compared
        return bool(coco.iou(encode(polygons, *inside.shape), [runs], [0])[0, 0] >= LEAST_IOU)
    return _fits(rasterise(polygons, *inside.shape).decode(), inside)


def _fits(filled: Bools, inside: Bools) -> bool:
    return bool(np.count_nonzero(filled & inside) >= LEAST_IOU * np.count_nonzero(filled | inside))


def _exact_outlines(inside: Bytes) -> list[Polygon]:
    """No format has holes, so a slit between two rows of pixels opens each one to the left."""
    doubled = (inside * np.uint16(0x0101)).view(np.uint8)  # each byte twice, for the two COLUMNS
    fine = doubled.repeat(len(ROWS), axis=0)
    contours, tree = cv2.findContours(inside, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for index, contour in enumerate(contours):
        if tree.reshape(-1, 4)[index, 3] >= 0:
            x, y = contour.reshape(-1, 2)[0]  # left of the hole's first pixel
            start = x + 1 - inside[y, x::-1].argmin()
            fine[y * len(ROWS), start * len(COLUMNS) : (x + 1) * len(COLUMNS)] = 0

    outlines = []
    for contour in cv2.findContours(fine, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        pixels, parts = np.divmod(contour.reshape(-1, 2), [len(COLUMNS), len(ROWS)])
        outlines.append(pixels + np.column_stack([COLUMNS[parts[:, 0]], ROWS[parts[:, 1]]]))
    return outlines


def _simplified(polygon: Polygon, tolerance: float) -> Polygon:
    simpler = cv2.approxPolyDP(polygon.astype(np.float32), tolerance, closed=True).reshape(-1, 2)
    return simpler.astype(np.float64) if len(simpler) > 3 else polygon
