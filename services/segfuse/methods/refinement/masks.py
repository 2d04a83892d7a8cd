"""Refining the arrays that people have: each comes back as what it was, at the picture's size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Floats, Labels, ranked
from segfuse.core.label_map import as_labels
from segfuse.core.runs import size_text
from segfuse.errors import InputError, LimitError
from segfuse.methods.refinement.shares import ClassShares, picked, resized
from segfuse.methods.refinement.snapping import snap, snap_classes
from segfuse.methods.segmentation import Segmentation

MOST_CLASSES = 4096
SLACK = 0.02  # in a sum of probabilities, which may have been rounded to 8 bits


def refine(mask: NDArray[Any], result: Segmentation) -> NDArray[Any]:
    """`Segmentation.refine`, which tells more."""
    mask = np.asarray(mask)
    if mask.ndim not in (2, 3) or mask.size == 0 or mask.dtype.kind not in "buif":
        raise InputError(
            f"the mask has shape {mask.shape} and dtype {mask.dtype}: pass an (h, w) array of "
            "booleans, class ids or probabilities, or (classes, h, w) probabilities"
        )
    if mask.ndim == 3:
        return _refine_stack(mask, result)
    _check_orientation(mask.shape, result.labels.shape)
    if mask.dtype.kind == "f" and (0 <= mask.min() <= mask.max() <= 1 or (mask % 1).any()):
        chance = resized(_probabilities(mask), result.labels.shape)
        refined: Floats = snap(np.stack([1 - chance, chance]), result)[1].copy()
        return refined
    return _refine_classes(as_labels(mask), result).astype(mask.dtype, copy=False)


def _refine_classes(labels: Labels, result: Segmentation) -> Labels:
    shape = result.labels.shape
    ids, classes = ranked(labels)
    if ids.size > MOST_CLASSES:
        raise LimitError(f"the mask has {ids.size:,} ids, and refining takes {MOST_CLASSES:,}")
    classes = picked(classes, tuple(map(min, classes.shape, shape)))
    return ids.astype(labels.dtype)[snap_classes(ClassShares(classes, shape), result)]


def _refine_stack(stack: NDArray[Any], result: Segmentation) -> NDArray[Any]:
    """The classes are along the first or the last axis, whichever sums to 1 or has one entry."""
    for axis in (0, 2):
        if stack.shape[axis] == 1:
            return np.expand_dims(refine(stack.squeeze(axis), result), axis)
    for axis in (0, 2):
        if np.allclose(stack.sum(axis, np.float32), 1, rtol=0, atol=SLACK):
            planes = np.moveaxis(_probabilities(stack), axis, 0)
            _check_orientation(planes.shape[1:], result.labels.shape)
            shares = np.stack([resized(plane, result.labels.shape) for plane in planes])
            return np.moveaxis(snap(shares, result), 0, axis)
    raise InputError(
        f"the mask has shape {stack.shape}, and sums to 1 along neither its first nor its last "
        "axis: take the softmax of logits, or refine masks that may overlap one at a time"
    )


def _probabilities(values: NDArray[Any]) -> Floats:
    low, high = values.min(), values.max()
    if not -SLACK <= low <= high <= 1 + SLACK:
        raise InputError(
            f"probabilities lie from 0 to 1, and the mask's values from {low:g} to {high:g}: "
            "take the sigmoid of logits, and replace NaN"
        )
    return values.astype(np.float32).clip(0, 1)


def _check_orientation(shape: tuple[int, ...], picture: tuple[int, ...]) -> None:
    """Models stretch pictures to any shape, but never to their own shape turned."""
    if shape != picture and shape == picture[::-1]:
        raise InputError(
            f"the mask is {size_text(shape)} and the image {size_text(picture)}: "
            "turn or transpose the mask to match"
        )
