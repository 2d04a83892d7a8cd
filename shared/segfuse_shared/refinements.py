"""Refining an uploaded mask by a stored segmentation."""

from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

from segfuse import Limits
from segfuse.core import ValueMap
from segfuse.inputs import read_array, read_coarse_mask
from segfuse.io import encode_array
from segfuse.outputs import Refined
from segfuse_shared.jobs import Job
from segfuse_shared.results import StoredSegmentation
from segfuse_shared.store import Store


class RefineOptions(TypedDict, total=False):
    """What the mask is."""

    kind: Annotated[
        Literal["classes", "probabilities"] | None,
        Field(None),
        "Whether the values are ids or probabilities. By default, what they look like.",
    ]


def class_count(file: bytes, kind: Any, limits: Limits) -> int:
    """Of an array of probabilities, each of which is refined at the image's size. Otherwise 1."""
    array = read_array(file, "the mask", limits)
    if array is None or array.ndim < 3:
        return 1
    mask = read_coarse_mask(file, "the mask", kind, limits)
    return len(mask.values) if isinstance(mask, ValueMap) else 1


def draw_refined(store: Store, job: Job, name: str, file: bytes, kind: Any) -> bytes:
    """From `.npy` to `.npy`, the array keeps its axes and dtype, as it does in the library."""
    result, limits = StoredSegmentation(store, job), store.settings.limits
    if name == "refined.npy" and (array := read_array(file, "the mask", limits)) is not None:
        return encode_array(result.refine(array, kind=kind))
    return Refined.of(read_coarse_mask(file, "the mask", kind, limits), result).encode(name)
