"""Arrays of probabilities, and how to tell them from arrays of ids."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.geometry import Geometry
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import check_pixel_count
from segfuse.core.strips import STRIP_PIXELS
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError

ROUNDING = 0.004  # of one probability in 8 bits, or in a float of 16


def has_fractions(array: NDArray[Any]) -> bool:
    """Whether any value, NaN aside, is no whole number."""
    if array.dtype.kind != "f":
        return False
    flat = array.ravel("K")
    parts = np.array_split(flat, flat.size // STRIP_PIXELS + 1)
    return any((np.floor(part) < part).any() for part in parts)


def as_probabilities(array: NDArray[Any], geometry: Geometry | None = None) -> ValueMap:
    """A channel for each class, or a single one for the foreground. NaN abstains.

    The classes are the first axis or the last, whichever the values add up to 1 along. Integers
    count up to 255, or 65,535 if they pass it.
    """
    if array.dtype.kind in "ui" and array.max() > 1:
        array = array / np.float32(255 if array.max() <= 255 else 65535)
    least, greatest = np.fmin.reduce(array, None), np.fmax.reduce(array, None)
    if least < -ROUNDING or greatest > 1 + ROUNDING:
        raise InputError(
            f"its values run from {least:g} to {greatest:g}, so they are neither whole ids nor "
            "probabilities: apply a sigmoid or softmax to logits, or round ids"
        )
    if array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    if array.ndim > 3 and len(array) == 1:  # a batch of one
        array = array[0]
    axis = next((axis for axis in (0, -1) if array.ndim > 2 and _adds_up(array, axis)), None)
    if axis is None and array.ndim > 3:
        raise InputError(
            f"it has shape {array.shape}, and its values do not add up to 1 along the first axis "
            "or the last: give one map, one volume, or their probabilities for each class"
        )
    channels = np.moveaxis(array, axis, 0) if axis is not None else array[None]
    check_pixel_count(channels.shape[1:])
    return ValueMap.of(channels, geometry)


def is_one_hot(label_map: LabelMap) -> bool:
    """Whether a volume of 0 and 1 is really a channel for each class."""
    if len(label_map.shape) < 3 or label_map.ids[1:].tolist() != [0, 1] or label_map.dtype == bool:
        return False
    ones, size = label_map.areas[2], label_map.runs.bounds[-1]
    axes = (axis for axis in (0, -1) if ones * label_map.shape[axis] == size)
    return any(_adds_up(label_map.decode(), axis) for axis in axes)


def _adds_up(array: NDArray[Any], axis: int) -> bool:
    count = array.shape[axis]
    # One line across the middle rules out most arrays at once.
    classes_last = np.moveaxis(array, axis, -1)
    line = classes_last[tuple(side // 2 for side in classes_last.shape[:-2])]
    return count > 1 and not any(
        (abs(part.sum(axis=-1, dtype=np.float32) - 1) > ROUNDING * min(count, 25)).any()
        for part in (line, classes_last)
    )


def likeliest(probabilities: ValueMap, void: int | None = None) -> LabelMap:
    """Each pixel's likeliest class, counting from 0. A tie goes to the object."""
    values = probabilities.decode()
    best, classes = values[0], (values[0] >= 0.5).view(np.uint8)
    if len(values) > 1:
        classes = np.zeros(best.shape, np.min_scalar_type(len(values)))
        for index, channel in enumerate(values[1:], 1):  # many times as fast as argmax
            np.copyto(classes, index, where=channel >= best)
            best = np.maximum(best, channel)
    if (unknown := np.isnan(best)).any():
        void = int(np.iinfo(classes.dtype).max) if void is None else void
        classes = np.where(unknown, np.array(void, np.min_scalar_type(void)), classes)
    return replace(LabelMap.of(classes, void), geometry=probabilities.geometry)
