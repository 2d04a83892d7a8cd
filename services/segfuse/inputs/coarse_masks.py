"""Taking a mask that is to be refined, from an array or a file, for ids or for probabilities."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.label_map import LabelMap
from segfuse.core.limits import Limits
from segfuse.core.probabilities import as_probabilities, has_fractions
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.gathering import gather
from segfuse.inputs.shades import is_shaded
from segfuse.inputs.sources import each_input
from segfuse.io.decoders import npy
from segfuse.io.source import Source, opened


def as_coarse_mask(mask: NDArray[Any], kind: Any) -> LabelMap | ValueMap:
    """Its ids, or its probabilities. Without a `kind`, many shades of grey are probabilities."""
    if kind not in (None, "classes", "probabilities"):
        raise InputError(f"kind={kind!r}: give 'classes', which covers objects, or 'probabilities'")
    if mask.ndim not in (2, 3) or mask.size == 0 or mask.dtype.kind not in "buif":
        raise InputError(
            f"the mask has shape {mask.shape} and dtype {mask.dtype}: pass an (h, w) array of "
            "booleans, class ids or probabilities, or (classes, h, w) probabilities"
        )
    is_float = mask.dtype.kind == "f"
    if is_float and np.isnan(mask).any():
        raise InputError("the mask holds NaN: replace it, as with numpy.nan_to_num(mask)")
    is_soft = is_float and (has_fractions(mask) or 0 <= mask.min() <= mask.max() <= 1)
    if mask.ndim == 2 and (kind == "classes" or not (kind or is_soft)):
        label_map = LabelMap.of(mask)
        if kind or mask.dtype not in (np.uint8, np.uint16) or not is_shaded(label_map):
            return replace(label_map, dtype=mask.dtype) if mask.dtype == bool else label_map
    try:
        probabilities = as_probabilities(mask)
    except InputError as error:
        raise InputError(f"the mask: {error}") from None
    if len(probabilities.shape) > 2:
        raise InputError(
            f"the mask has shape {mask.shape}, and sums to 1 along neither its first nor its last "
            "axis: pass one channel of a picture, or one mask of a stack, at a time"
        )
    return probabilities


def read_coarse_mask(source: Source, name: str, kind: Any, limits: Limits) -> LabelMap | ValueMap:
    """The same for a file. A `.npy` is taken for what its array would be."""
    if (array := read_array(source, name, limits)) is not None:
        return as_coarse_mask(array.squeeze() if array.ndim > 2 else array, kind)
    (_, content), *others = each_input([source], [name], limits)
    if others or not isinstance(content, LabelMap | ValueMap) or len(content.shape) > 2:
        raise InputError("it holds several maps or masks, or a volume: give one map of the image")
    if isinstance(content, LabelMap) and (
        kind == "probabilities" or (not kind and is_shaded(content))
    ):
        return gather([content], [name], kind="probabilities").probabilities[0] or content
    return content


def read_array(source: Source, name: str, limits: Limits) -> NDArray[Any] | None:
    """A `.npy` just as it was saved. None for a file of another format."""
    with opened(source, name, limits) as stream:
        if not npy.accepts(stream.read(16)):
            return None
        stream.seek(0)
        shape, is_fortran, dtype = npy.header(stream)
        values = np.frombuffer(stream.read(), dtype, math.prod(shape))
        return values.reshape(shape, order="F" if is_fortran else "C")
