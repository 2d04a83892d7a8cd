"""Refining the arrays that people have: each comes back as what it was, at the picture's size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Floats, Labels
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import size_text
from segfuse.errors import InputError, LimitError
from segfuse.inputs.coarse_masks import as_coarse_mask
from segfuse.methods.refinement.shares import resized, shrunk
from segfuse.methods.refinement.snapping import snap, snap_classes
from segfuse.methods.segmentation import Segmentation

MOST_CLASSES = 4096
MOST_PROBABILITIES = 2**29  # classes times pixels: 2 GB, which are held twice


def refine(mask: NDArray[Any], result: Segmentation, kind: Any = None) -> NDArray[Any]:
    """`Segmentation.refine`, which tells more."""
    mask = np.asarray(mask)
    if mask.ndim > 2 and 1 in (len(mask), mask.shape[-1]):  # a batch of one, or a single channel
        axis = 0 if len(mask) == 1 else -1
        return np.expand_dims(refine(mask.squeeze(axis), result, kind), axis)

    content = as_coarse_mask(mask, kind)
    _check_orientation(content.shape, result.labels.shape)
    if isinstance(content, LabelMap):
        return _refine_classes(content, result).astype(mask.dtype, copy=False)
    refined = _refine_probabilities(content.decode(), result)
    if mask.ndim == 3 and mask.shape[1:] != content.shape:
        refined = np.moveaxis(refined, 0, 2)
    if mask.dtype.kind == "f" or mask.max() <= 1:
        return refined
    return (refined * (255 if mask.max() <= 255 else 65535)).round().astype(mask.dtype)


def _refine_classes(given: LabelMap, result: Segmentation) -> Labels:
    ids, shape = given.ids[1:], result.labels.shape
    if ids.size > MOST_CLASSES:
        raise LimitError(f"the mask has {ids.size:,} ids, and refining takes {MOST_CLASSES:,}")
    classes = shrunk(given.runs.expand(given.runs.labels - 1), tuple(map(min, given.shape, shape)))
    return ids.astype(given.dtype)[snap_classes(classes, result)]


def _refine_probabilities(planes: Floats, result: Segmentation) -> Floats:
    """A single plane is the foreground's, and comes back without the axis."""
    if len(planes) == 1:
        return np.array(_refine_probabilities(np.concatenate([1 - planes, planes]), result)[1])
    shape = result.labels.shape
    if len(planes) > min(MOST_CLASSES, MOST_PROBABILITIES // result.labels.size):
        raise LimitError(
            f"the probabilities of {len(planes):,} classes at {size_text(shape)} pixels are too "
            "many to refine: pass the likeliest classes, or a smaller image"
        )
    return snap(np.stack([resized(plane.clip(0, 1), shape) for plane in planes]), result)


def _check_orientation(shape: tuple[int, ...], picture: tuple[int, ...]) -> None:
    """Models stretch pictures to any shape, but never to their own shape turned."""
    if shape != picture and shape == picture[::-1]:
        raise InputError(
            f"the mask is {size_text(shape)} and the image {size_text(picture)}: "
            "turn or transpose the mask to match"
        )
