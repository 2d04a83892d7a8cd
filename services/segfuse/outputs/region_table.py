"""A segmentation's table of regions."""

import math
from collections.abc import Iterator, Sequence
from types import SimpleNamespace

import numpy as np

from segfuse.core.arrays import Doubles, Floats, Labels, group_sums
from segfuse.core.label_map import LabelMap
from segfuse.core.properties import bounding_boxes, centroids, mean_colours
from segfuse.core.strips import strips
from segfuse.image.picture import Bands, Picture

CSV_COLUMNS = (
    *("label", "area", "x", "y", "width", "height", "centroid_x", "centroid_y"),
    *("red", "green", "blue", "neighbours", "boundary_strength"),
)


class RegionProperties(SimpleNamespace):
    """One row of the table. x counts columns and y rows, from 0 at the top left pixel.

    That of a raster goes on with `mean_0`, `mean_1` and so on: each band's mean in its own units.
    """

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


FIELDS = RegionProperties.__annotations__


def region_table(
    label_map: LabelMap, boundaries: Floats, picture: Picture
) -> list[RegionProperties]:
    """One row for each foreground segment."""
    count, segments = label_map.ids.size, label_map.foreground
    labels = label_map.runs.decode()
    (here, there), strengths = _borders(labels, boundaries)
    lengths = np.bincount(here, None, count)[segments]
    totals = group_sums(here, strengths, count)[segments]
    pairs = np.unique(here * np.int64(count) + there)
    neighbours = np.split(label_map.ids[pairs % count], pairs.searchsorted(segments[1:] * count))

    colours = mean_colours(label_map, picture.rgb)[segments]
    columns = {
        "label": label_map.ids[segments].tolist(),
        "area": label_map.areas[segments].tolist(),
        "box": map(tuple, bounding_boxes(label_map)[segments].tolist()),
        "centroid": map(tuple, centroids(label_map)[segments].round(2).tolist()),
        "mean_colour": map(tuple, colours.round(2).tolist()),
        "neighbours": (tuple(ids.tolist()) for ids in neighbours[: segments.size]),
        "boundary_strength": (
            round(float(t / n), 4) if n else None for t, n in zip(totals, lengths, strict=True)
        ),
    }
    if picture.bands is not None:
        for band, means in enumerate(_band_means(labels, count, picture.bands)):
            columns[f"mean_{band}"] = map(_significant, means[segments].tolist())
    rows = zip(*columns.values(), strict=True)
    return [RegionProperties(**dict(zip(columns, row, strict=True))) for row in rows]


def region_rows(regions: Sequence[RegionProperties]) -> Iterator[Sequence[object]]:
    """The table with one number in a cell, apart from the neighbours, which spaces separate."""
    means = [name for row in regions[:1] for name in vars(row) if name not in FIELDS]
    yield *CSV_COLUMNS, *means
    for region in regions:
        shape = region.label, region.area, *region.box, *region.centroid
        neighbours = " ".join(map(str, region.neighbours))
        bands = (getattr(region, name) for name in means)
        yield *shape, *region.mean_colour, neighbours, region.boundary_strength, *bands


def _band_means(labels: Labels, count: int, bands: Bands) -> Iterator[Doubles]:
    """Band by band, each segment's mean over the pixels that have a value in it, or NaN."""
    for band in np.moveaxis(bands.values, 2, 0):
        sums, areas = np.zeros((2, count))
        for rows in strips(*labels.shape):
            has_value = np.isfinite(band[rows])
            if bands.no_data is not None:
                has_value &= band[rows] != bands.no_data
            segments = labels[rows][has_value]
            sums += np.bincount(segments, band[rows][has_value].astype(float), count)
            areas += np.bincount(segments, None, count)
        yield sums / np.where(areas, areas, np.nan)


def _significant(mean: float) -> float | None:
    """Not rounded to decimals, since a band's units may be of any size."""
    return float(f"{mean:.9g}") if math.isfinite(mean) else None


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
