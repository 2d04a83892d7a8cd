"""Each class's share of the pixels, one class at a time, so that no step holds them all."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import find_objects

from segfuse.core.arrays import Floats, Ints
from segfuse.image.pyramid import picked

Window = tuple[slice, slice]
WHOLE: Window = np.s_[:, :]


class Share(NamedTuple):
    """How much one class has of each pixel in a window of the picture. Outside it has none."""

    window: Window
    values: Floats


@dataclass(frozen=True, eq=False)
class ClassShares:
    """A map of classes, numbered from 0, stretched to a shape by bilinear interpolation."""

    classes: Ints
    shape: tuple[int, ...]

    def __iter__(self) -> Iterator[Share]:
        for number, box in enumerate(find_objects(self.classes + 1)):
            if box is None:
                yield Share(np.s_[:0, :0], np.empty((0, 0), np.float32))
            elif self.classes.shape == self.shape:
                yield Share(box, (self.classes[box] == number).astype(np.float32))
            else:
                yield self._stretched(number, box)

    def _stretched(self, number: int, box: Window) -> Share:
        (rows, y), (columns, x) = map(_span, box, self.classes.shape, self.shape)
        around = tuple(slice(max(each.start - 1, 0), each.stop + 1) for each in box)
        own = (self.classes[around] == number).astype(np.float32)
        own = _sample_rows(own.T, x - around[1].start)
        return Share((rows, columns), _sample_rows(own.T, y - around[0].start))


def update_argmax(shares: Iterable[Share], classes: Ints, best: Floats) -> Ints:
    """Give each pixel of `classes` the class with the greatest share, if that is above `best`."""
    for number, (window, values) in enumerate(shares):
        np.copyto(classes[window], number, where=values > best[window])
        np.maximum(best[window], values, out=best[window])
    return classes


def resized(plane: Floats, shape: tuple[int, ...]) -> Floats:
    """Averaged where it shrinks, and else interpolated."""
    shrinks = plane.shape[0] >= shape[0] and plane.shape[1] >= shape[1]
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(plane, shape[::-1], interpolation=how), np.float32)


def shrunk(classes: Ints, shape: tuple[int, ...]) -> Ints:
    """As `picked`, but that a thin part or a small class between the picked pixels gets its own."""
    small = picked(classes, shape)
    y, x = np.nonzero(classes != picked(small, classes.shape))
    own, y, x = classes[y, x], y * shape[0] // classes.shape[0], x * shape[1] // classes.shape[1]
    around = sliding_window_view(np.pad(small, 1, "edge"), (3, 3))[y, x]
    missed = np.stack([own, y, x])[:, (around != own[:, None, None]).all(axis=(1, 2))]
    (own, y, x), counts = np.unique(missed, axis=1, return_counts=True)
    # A line crosses most of a pixel's side. A speck does not, and would grow if it were kept.
    crosses = 2 * counts > math.sqrt(classes.size / small.size)
    small[y[crosses], x[crosses]] = own[crosses]
    ids, first = np.unique(own, return_index=True)
    absent = first[~np.isin(ids, small)]
    small[y[absent], x[absent]] = own[absent]
    return small


def _span(coarse: slice, count: int, fine: int) -> tuple[slice, Floats]:
    """The fine pixels that draw on some coarse ones, and where they lie on the coarse axis."""
    places = ((np.arange(fine) + 0.5) * count / fine - 0.5).clip(0, count - 1).astype(np.float32)
    span = slice(*places.searchsorted([coarse.start - 1, coarse.stop]))
    return span, places[span]


def _sample_rows(values: Floats, places: Floats) -> Floats:
    above, onward = np.divmod(places, np.float32(1))
    rows = above.astype(np.intp)
    sampled: Floats = np.diff(values, axis=0, append=values[-1:])[rows]
    sampled *= onward[:, None]
    sampled += values[rows]
    return np.ascontiguousarray(sampled)
