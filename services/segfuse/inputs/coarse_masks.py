"""Reading the file of a mask that is to be refined."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.label_map import LabelMap
from segfuse.core.limits import Limits
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.inputs.gathering import gather
from segfuse.inputs.shades import is_shaded
from segfuse.inputs.sources import each_input
from segfuse.io.decoders import npy
from segfuse.io.source import Source, opened


def read_coarse_mask(source: Source, name: str, kind: Any, limits: Limits) -> LabelMap | ValueMap:
    """Its ids, or its probabilities. Without a `kind`, many shades of grey are probabilities."""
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
