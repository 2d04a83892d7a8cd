"""The table of regions, gathered strip by strip."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Doubles, Floats, Indices, Labels, Longs, distinct, significant
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.properties import bounding_boxes, centroids, mean_colours
from segfuse.core.runs import MOST_PIXELS, Runs
from segfuse.core.strips import strips
from segfuse.image.scene import Scene
from segfuse.image.spectra import has_value
from segfuse.io.layer import Layer

CELLS = {
    "box": ("x", "y", "width", "height"),
    "centroid": ("centroid_x", "centroid_y"),
    "mean_colour": ("red", "green", "blue"),
}
"""What a spreadsheet calls the parts of the columns that hold several numbers."""


@dataclass(frozen=True)
class Lists:
    """A column of lists. That of row i is `items[offsets[i] : offsets[i + 1]]`."""

    items: Longs
    offsets: Indices

    def __getitem__(self, rows: Indices) -> "Lists":
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.cumulative_sum(sizes, include_initial=True)
        places = np.arange(offsets[-1]) + (self.offsets[rows] - offsets[:-1]).repeat(sizes)
        return Lists(self.items[places], offsets)


Columns = dict[str, Any]
"""Arrays or `Lists`, each with a row for every segment. NaN stands for no value."""

Boundaries = Callable[[slice, slice], Floats]


def measure(layer: Layer, scene: Scene | None, boundaries: Boundaries | None = None) -> Columns:
    """The shapes; with the image, its colours and bands; with boundaries, the neighbours."""
    count, whole_width = layer.ids.size, slice(0, layer.width)
    areas, places, colours = np.zeros(count, np.int64), np.zeros((count, 2)), np.zeros((count, 3))
    low, high = np.full((count, 2), MOST_PIXELS, np.int64), np.zeros((count, 2), np.int64)
    borders, bands = _Borders(count), list[_Moments]()
    for top, runs in layer.strips():
        rows = slice(top, top + runs.height)
        own = LabelMap.of_runs(runs.shape, runs.bounds, runs.labels)  # numbered within the strip
        here, weights = own.ids[1:], own.areas[1:, None]
        starts, sizes = np.split(bounding_boxes(own)[1:] + np.array([0, top, 0, 0]), 2, axis=1)
        low[here], high[here] = (
            np.minimum(low[here], starts),
            np.maximum(high[here], starts + sizes),
        )
        areas[here] += own.areas[1:]
        places[here] += (centroids(own)[1:] + np.array([0, top])) * weights
        if boundaries:
            borders.add(runs, boundaries(rows, whole_width))
        if scene:
            picture = scene.window(rows, whole_width)
            colours[here] += mean_colours(own, picture.rgb)[1:] * weights
            if picture.bands:
                values, no_data = picture.bands
                bands = bands or [_Moments(count) for _ in range(values.shape[2])]
                for band, moments in enumerate(bands):
                    moments.add(runs, values[..., band], no_data)

    columns: Columns = {"label": layer.ids, "area": areas, "box": np.hstack([low, high - low])}
    columns["centroid"] = (places / areas.clip(1)[:, None]).round(2)
    if scene:
        columns["mean_colour"] = (colours / areas.clip(1)[:, None]).round(2)
    if boundaries:
        columns |= borders.columns(layer.ids)
    figures = [each.figures() for each in bands]
    for kind, name in enumerate(("mean", "std", "min", "max")):
        columns |= {f"{name}_{band}": each[kind] for band, each in enumerate(figures)}
    if layer.geometry:
        columns["map_area"] = significant(areas * layer.geometry.pixel_area, 12)
    return columns


def raster_columns(columns: Columns) -> Columns:
    """Those that a photo lacks."""
    usual = {"label", "area", "neighbours", "boundary_strength", *CELLS}
    return {name: column for name, column in columns.items() if name not in usual}


class _Moments:
    """Of one band, in each segment, over the pixels that have a value."""

    def __init__(self, count: int) -> None:
        self.counts, self.sums, self.squares = np.zeros((3, count))
        self.least, self.greatest, self.origin = np.full((3, count), np.nan)

    def add(self, runs: Runs, band: NDArray[Any], no_data: float | None) -> None:
        for rows in strips(*band.shape):
            span = np.array([rows.start, rows.stop], np.int32) * runs.width
            first, end = runs.bounds.searchsorted(span)
            segments, bounds = runs.labels[first:end], runs.bounds[first : end + 1]
            starts = bounds[:-1] - bounds[0]
            stored = band[rows].ravel()
            known = has_value(stored, no_data)
            values = np.where(known, stored.astype(float), np.nan)
            np.fmin.at(self.least, segments, np.fmin.reduceat(values, starts))
            np.fmax.at(self.greatest, segments, np.fmax.reduceat(values, starts))

            # Counted from one of the segment's own values, squares keep their precision.
            new = segments[np.isnan(self.origin[segments])]
            self.origin[new] = self.least[new]
            steps = np.where(known, values - self.origin[segments].repeat(np.diff(bounds)), 0)
            for total, each in (self.counts, known), (self.sums, steps), (self.squares, steps**2):
                np.add.at(total, segments, np.add.reduceat(each, starts, dtype=float))

    def figures(self) -> tuple[Doubles, ...]:
        """The mean, the standard deviation, and the least and the greatest value."""
        counts = np.where(self.counts, self.counts, np.nan)
        shift = self.sums / counts
        deviation = np.sqrt((self.squares / counts - shift**2).clip(0))
        mean, deviation = significant(self.origin + shift, 9), significant(deviation, 9)
        return mean, deviation, self.least, self.greatest


class _Borders:
    """Who borders on whom, and how strongly."""

    def __init__(self, count: int) -> None:
        self.lengths, self.totals = np.zeros((2, count))
        self.pairs: list[Longs] = []
        self.last_row: tuple[Labels, Floats] | None = None

    def add(self, runs: Runs, boundaries: Floats) -> None:
        """The next strip."""
        for rows, flat in zip(strips(*runs.shape), runs.strips(runs.labels), strict=True):
            self._add_rows(flat.reshape(-1, runs.width), boundaries[rows])

    def _add_rows(self, labels: Labels, boundaries: Floats) -> None:
        count, seen = self.lengths.size, 0 if self.last_row is None else labels.shape[1]
        if self.last_row:
            labels = np.vstack([self.last_row[0], labels])
            boundaries = np.vstack([self.last_row[1], boundaries])
        self.last_row = labels[-1].copy(), boundaries[-1].copy()

        width, flat = labels.shape[1], labels.ravel()
        lefts = np.flatnonzero(flat[:-1] != flat[1:])
        lefts = lefts[(lefts % width != width - 1) & (lefts >= seen)]
        uppers = np.flatnonzero(flat[:-width] != flat[width:])
        pixels = np.concat([lefts, uppers]), np.concat([lefts + 1, uppers + width])
        sides = [flat[each].astype(np.int64) for each in pixels]
        low, high = np.minimum(*sides), np.maximum(*sides)
        counts = (low != VOID).astype(float)
        strengths = np.where(low != VOID, np.maximum(*map(boundaries.ravel().take, pixels)), counts)
        for side in sides:
            np.add.at(self.lengths, side, counts)
            np.add.at(self.totals, side, strengths)
        self.pairs.append(distinct((low * count + high)[low != VOID]))

    def columns(self, ids: Longs) -> Columns:
        count, pairs = ids.size, distinct(np.concat(self.pairs))
        pairs = np.sort(np.concat([pairs, pairs % count * count + pairs // count]))
        strengths = self.totals / np.where(self.lengths, self.lengths, np.nan)
        neighbours = Lists(ids[pairs % count], pairs.searchsorted(np.arange(count + 1) * count))
        return {"neighbours": neighbours, "boundary_strength": strengths.round(4)}
