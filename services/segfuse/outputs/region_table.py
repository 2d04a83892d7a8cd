"""A segmentation's table of regions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segfuse.core.arrays import Bytes, Floats, Labels, group_sums
from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes, centroids, mean_colours

CSV_COLUMNS = (
    *("label", "area", "x", "y", "width", "height", "centroid_x", "centroid_y"),
    *("red", "green", "blue", "neighbours", "boundary_strength"),
)


@dataclass(frozen=True)
class RegionProperties:
    """One row of the table. x counts columns and y rows, from 0 at the top left pixel."""

    label: int
    area: int
    box: tuple[int, int, int, int]
    """x, y, width and height."""

    centroid: tuple[float, float]
    """The mean x and y of its pixels."""

    mean_colour: tuple[float, float, float]
    """Red, green and blue of the 8-bit picture."""

    neighbours: tuple[int, ...]
    """The regions with which it shares a side of a pixel."""

    boundary_strength: float | None
    """The mean along its border with them; None if it has none."""


def region_table(label_map: LabelMap, boundaries: Floats, rgb: Bytes) -> list[RegionProperties]:
    """One row for each foreground segment."""
    count, segments = label_map.ids.size, label_map.foreground
    (here, there), strengths = _borders(label_map.runs.decode(), boundaries)
    lengths = np.bincount(here, None, count)[segments]
    totals = group_sums(here, strengths, count)[segments]
    pairs = np.unique(here * np.int64(count) + there)
    neighbours = np.split(label_map.ids[pairs % count], pairs.searchsorted(segments[1:] * count))

    columns = zip(
        label_map.ids[segments].tolist(),
        label_map.areas[segments].tolist(),
        map(tuple, bounding_boxes(label_map)[segments].tolist()),
        map(tuple, centroids(label_map)[segments].round(2).tolist()),
        map(tuple, mean_colours(label_map, rgb)[segments].round(2).tolist()),
        (tuple(ids.tolist()) for ids in neighbours[: segments.size]),
        (round(float(t / n), 4) if n else None for t, n in zip(totals, lengths, strict=True)),
        strict=True,
    )
    return [RegionProperties(*row) for row in columns]


def region_rows(regions: Iterable[RegionProperties]) -> Iterator[Sequence[object]]:
    """The table with one number in a cell, apart from the neighbours, which spaces separate."""
    yield CSV_COLUMNS
    for region in regions:
        shape = region.label, region.area, *region.box, *region.centroid
        neighbours = " ".join(map(str, region.neighbours))
        yield *shape, *region.mean_colour, neighbours, region.boundary_strength


def _borders(labels: Labels, boundaries: Floats) -> tuple[Labels, Floats]:
    """Each side of a pixel between two regions, seen from both: (2, n) labels, and its strength."""
    width, flat = labels.shape[1], labels.ravel()
    lefts = np.flatnonzero(flat[:-1] != flat[1:])
    lefts = lefts[lefts % width != width - 1]
    uppers = np.flatnonzero(flat[:-width] != flat[width:])
    pixels = np.hstack([[lefts, lefts + 1], [uppers, uppers + width]])
    pixels = pixels[:, flat[pixels].all(axis=0)]
    pixels = np.hstack([pixels, pixels[::-1]])
    return flat[pixels], boundaries.ravel()[pixels].max(axis=0)
