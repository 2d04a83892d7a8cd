"""What an annotator drew, and its pixels. pycocotools defines which pixels a polygon has."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from pycocotools import mask as coco

from segfuse.core.arrays import Doubles
from segfuse.core.masks import Mask, union
from segfuse.errors import InputError
from segfuse.io import rle

Format = Literal["coco", "coco-results", "coco-panoptic", "labelme", "cvat", "label-studio", "yolo"]
Polygon = Doubles
"""(N, 2): x and y in pixels. The top left pixel is the square from (0, 0) to (1, 1)."""
Bitmap = Callable[[], Mask]
"""Pixels as a file stores them, decoded by the call."""

LONGEST_OUTLINE = 2**22  # pycocotools takes 80 bytes for each pixel of it, and does not check
ELLIPSE_ERROR = 0.02  # pixels between an ellipse and its polygon


class Original(NamedTuple):
    """A part of a file as it was read, to be written back in the same format."""

    format: Format
    record: Any


def family(format: Format) -> str:
    """COCO's three formats share their ids."""
    return "coco" if format.startswith("coco") else format


def record_of(original: Original | None, format: Format) -> Any:
    """The original's record if it is in this format, or else None."""
    return original.record if original and original.format == format else None


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """The union of some polygons and bitmaps. Boxes and ellipses are polygons here."""

    height: int
    width: int
    polygons: Sequence[Polygon] = ()
    bitmaps: Sequence[Bitmap] = ()
    original: Original | None = None
    is_box: bool = False
    """Whether it was drawn as one upright box."""

    def rasterise(self) -> Mask:
        masks = [decode() for decode in self.bitmaps]
        if self.polygons or not masks:
            masks.append(rasterise(self.polygons, self.height, self.width))
        return union(masks)


def rasterise(polygons: Sequence[Polygon], height: int, width: int) -> Mask:
    """The pixels of any of the polygons."""
    return rasterise_all([polygons], height, width)[0]


def rasterise_all(shapes: Sequence[Sequence[Polygon]], height: int, width: int) -> list[Mask]:
    """That of each of one image's shapes. Together they take half the time."""
    shapes = [[each for each in polygons if len(each) > 2] for polygons in shapes]
    encoded = encode([each for polygons in shapes for each in polygons], height, width)
    counts = iter(rle.decompress_all([each["counts"] for each in encoded]) if encoded else ())
    return [
        union([Mask(height, width, next(counts)) for _ in polygons])
        if polygons
        else Mask(height, width, np.array([height * width]))
        for polygons in shapes
    ]


def measure(polygon: Polygon, height: int, width: int) -> tuple[int, list[int]]:
    """The area and the bounding box of its pixels."""
    encoded = encode([polygon], height, width)
    return int(coco.area(encoded)[0]), coco.toBbox(encoded)[0].astype(int).tolist()


def encode(polygons: Sequence[Polygon], height: int, width: int) -> list[dict[str, Any]]:
    """Each polygon as pycocotools' RLE."""
    if not polygons:
        return []
    points = np.concat([np.zeros((1, 2)), *polygons])
    if not np.abs(points[1:] - points[:-1]).sum() <= min(
        LONGEST_OUTLINE, 8 * height * width + 2**16
    ):
        raise InputError(
            f"a polygon is too long for its image of {width} x {height} pixels, lies far outside "
            "it, or has a coordinate that is not a number"
        )
    return coco.frPyObjects([each.ravel() for each in polygons], height, width)


def as_polygon(coordinates: Iterable[Any]) -> Polygon:
    """From pairs, or from x, y, x, y and so on."""
    try:
        return np.array(coordinates, np.float64).reshape(-1, 2)
    except (TypeError, ValueError):
        raise InputError("its points are not pairs of numbers") from None


def rectangle(left: float, top: float, right: float, bottom: float) -> Polygon:
    return as_polygon([left, top, right, top, right, bottom, left, bottom])


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Polygon:
    radius = min(max(radius_x, radius_y, 1), 10_000)
    quarter = math.ceil(math.pi / 4 * math.sqrt(radius / (2 * ELLIPSE_ERROR)))
    angles = np.linspace(0, 2 * math.pi, 4 * quarter, endpoint=False)
    return np.column_stack([x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)])


def rotated(polygon: Polygon, degrees: float, pivot: Doubles) -> Polygon:
    """Turned clockwise on the screen."""
    if not degrees:
        return polygon
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return (polygon - pivot) @ np.array([[cos, sin], [-sin, cos]]) + pivot
