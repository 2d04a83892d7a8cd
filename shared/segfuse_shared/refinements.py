"""Refining an uploaded mask by a stored segmentation."""

from dataclasses import replace
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from segfuse import InputError
from segfuse.core import LabelMap
from segfuse.inputs import read_array, read_coarse_mask
from segfuse.io import encode_array, encode_picture, encode_png, encode_tiff
from segfuse_shared.jobs import Job
from segfuse_shared.results import StoredSegmentation
from segfuse_shared.store import Store

REFINED = "refined.png", "refined.tif", "refined.npy"


class RefineOptions(TypedDict, total=False):
    """What the mask is."""

    kind: Annotated[
        Literal["classes", "probabilities"] | None,
        Field(None),
        "Whether the values are ids or probabilities. By default, what they look like.",
    ]


def draw_refined(store: Store, job: Job, name: str, file: bytes, kind: Any) -> bytes:
    """A `.npy` comes back as the library gives it, and a picture in its own greys or palette."""
    result, limits = StoredSegmentation(store, job), store.settings.limits
    if (array := read_array(file, "the mask", limits)) is not None:
        return _encoded(name, result.refine(array, kind=kind))
    given = read_coarse_mask(file, "the mask", kind, limits)
    if not isinstance(given, LabelMap):
        planes = given.decode()
        return _encoded(name, result.refine(planes[0] if len(planes) == 1 else planes))
    labels = result.refine(given.decode(), kind="classes")
    if given.table and name == "refined.png":
        return encode_png(replace(given.with_labels(labels), geometry=None))
    return _encoded(name, labels)


def _encoded(name: str, refined: NDArray[Any]) -> bytes:
    if name == "refined.npy":
        return encode_array(refined)
    if refined.ndim > 2:
        raise InputError(f"{name} holds one plane: ask for refined.npy")
    if refined.dtype.kind in "bf" and refined.min() >= 0 and refined.max() <= 1:
        refined = (255 * refined).round().astype(np.uint8)
    if name == "refined.tif":
        return encode_tiff(refined)
    return encode_picture(refined) if refined.dtype == np.uint8 else encode_png(refined)
