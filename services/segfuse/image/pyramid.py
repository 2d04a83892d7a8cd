"""An image at its working size, and the way from labels at that size back to the full one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import read_only
from segfuse.core.arrays import Bools, Bytes, Indices, Ints, Longs
from segfuse.core.components import connected_components
from segfuse.core.run_kernels import boundary_pixels, paint, stretch
from segfuse.core.runs import Runs
from segfuse.image.interpolation import interpolate
from segfuse.image.picture import Picture
from segfuse.image.watershed import snap_boundaries

LARGEST_STEP = 2.5  # in size, from one level to the next
SNAP_REACH = 3  # pixels: more than one step can put a boundary wrong by
EARLY_SNAP_REACH = 4  # an error that outlives one level doubles at each later one
LEAST_PULL = 1.0  # of nearness against colour: so weak that a clean edge is followed exactly
PULL_PER_NOISE = 3.0  # and so strong that noise does not fray a boundary
MOST_GAIN = 4  # in contrast: more would turn a flat picture's noise into regions
UNCHANGED = np.arange(256, dtype=np.uint8)


class Pyramid:
    """A picture at sizes from the working one to its own."""

    def __init__(self, picture: Picture, working_size: int, *, averaged: bool = False) -> None:
        """The working image picks pixels, to keep the texture, unless it is to be `averaged`."""
        self._valid = picture.valid
        self._levels = [picture.rgb]
        while max(self._levels[0].shape[:2]) > LARGEST_STEP * working_size:
            self._levels.insert(0, _halved(self._levels[0]))

        scale = min(1, working_size / max(picture.rgb.shape[:2]))
        shape = tuple(max(1, round(side * scale)) for side in picture.rgb.shape[:2])
        self._reduced = working = (_averaged if averaged else picked)(self._levels[0], shape)
        if picture.valid is not None:
            sources = picked(picture.valid.view(np.uint8), shape)
            if shape != picture.valid.shape:  # its edge may be averaged with hidden black pixels
                sources = cv2.erode(sources, np.ones((3, 3), np.uint8))
            working = filled(working, sources > 0)
        self.working = with_contrast(working, contrast_table(level_counts(working)))

    def at_working_size(self, pixels: Indices) -> Indices:
        """The working pixel under each full-size one, both as flat indices."""
        height, width = self._levels[-1].shape[:2]
        rows, columns = self.working.shape[:2]
        y, x = np.divmod(pixels, width)
        return (2 * y + 1) * rows // (2 * height) * columns + (2 * x + 1) * columns // (2 * width)

    def enlarge(self, regions: Runs, min_region: int) -> tuple[Ints, Indices]:
        """Working-size regions at full size, their boundaries moved onto edges level by level.

        Returns labels whose regions are 4-connected and larger than `min_region` working pixels,
        and their `boundary_pixels`.
        """
        height, width = self._levels[-1].shape[:2]
        min_region = min_region * height * width // (regions.height * regions.width)
        if self._valid is not None:
            min_region = min(min_region, int(np.count_nonzero(self._valid)) // 20)
        canvas = np.empty(height * width, np.int32)  # serves every level
        for rgb in self._levels:
            rows, columns = rgb.shape[:2]
            labels = canvas[: rows * columns].reshape(rows, columns)
            stretched = stretch(regions, rows, columns)
            paint(stretched, labels)
            is_last = rgb is self._levels[-1]
            if (rows, columns) != (regions.height, regions.width):
                reach = SNAP_REACH if is_last else EARLY_SNAP_REACH
                snap_boundaries(labels, read_only(rgb), boundary_pixels(stretched), reach)
            if is_last and self._valid is not None:
                labels *= self._valid
            regions = Runs.encode(labels)
        regions = connected_components(regions, min_region)
        paint(regions, labels)
        return labels, boundary_pixels(regions)

    def interpolated(self, regions: Runs) -> Runs:
        """Many working-size regions at full size, with their own labels, but perhaps in pieces."""
        if self._levels[-1].shape != self.working.shape:
            labels = regions.decode()
            # The first step enlarges nothing: it mends what is a pixel off, before that can grow.
            for coarse_rgb, rgb in pairwise([self._reduced, self._reduced, *self._levels]):
                coarse, labels = labels, np.empty(rgb.shape[:2], np.int32)
                paint(stretch(regions, *labels.shape), labels)
                pull = LEAST_PULL + PULL_PER_NOISE * noise_level(rgb)
                interpolate(coarse, read_only(coarse_rgb), labels, read_only(rgb), pull)
                regions = Runs.encode(labels)
        return regions if self._valid is None else Runs.encode(regions.decode() * self._valid)


def _halved(rgb: Bytes) -> Bytes:
    """Bilinear, which at this ratio is the mean of four, and is quick for odd sides too."""
    height, width = (-(-side // 2) for side in rgb.shape[:2])
    return np.asarray(cv2.resize(rgb, (width, height), interpolation=cv2.INTER_LINEAR), np.uint8)


def picked(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """At another height and width, with no value that it did not have."""
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def resized(image: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """At another height and width: averaged if they are less, and else interpolated."""
    how = cv2.INTER_AREA if shape[0] < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, shape[1::-1], interpolation=how)


def _averaged(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)


def noise_level(rgb: Bytes) -> float:
    """The usual difference in colour between neighbouring pixels, summed over the channels."""
    rows = rgb[:: -(-len(rgb) // 16)].astype(np.int16)
    red, green, blue = np.abs(np.diff(rows, axis=1, prepend=rows[:, :1])).T
    counts = np.bincount((red + green + blue).ravel("K")).cumsum()
    return float(counts.searchsorted(0.75 * counts[-1]))


def level_counts(rgb: Bytes) -> Longs:
    """How often each of the 256 levels occurs, in all channels together."""
    counts = cv2.calcHist([rgb.reshape(len(rgb), -1)], [0], None, [256], [0, 256])
    return counts.ravel().astype(np.int64)


def contrast_table(counts: Longs) -> Bytes:
    """Spreads a dark or pale picture, all of whose colours would fall into one or two bins."""
    darkest, brightest = np.searchsorted(counts.cumsum(), counts.sum() * np.array([0.0005, 0.9995]))
    if brightest - darkest >= 128:
        return UNCHANGED
    gain = min(MOST_GAIN, 255 / max(brightest - darkest, 1))
    middle = (darkest + brightest) / 2
    kept = np.clip(middle, gain * (middle - darkest), 255 - gain * (brightest - middle))
    table: Bytes = (kept + gain * (np.arange(256) - middle)).clip(0, 255).astype(np.uint8)
    return table


def with_contrast(rgb: Bytes, table: Bytes) -> Bytes:
    return rgb if table is UNCHANGED else np.asarray(cv2.LUT(rgb, table), np.uint8)


def filled(rgb: Bytes, sources: Bools) -> Bytes:
    """Give pixels without a value the nearest colour, so that the mask's edge is no evidence."""
    if not sources.any():
        return rgb
    _, nearest = cv2.distanceTransformWithLabels(
        (~sources).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    colours: Bytes = rgb[sources][nearest.astype(np.intp) - 1]
    return colours
