"""Reading another model's mask as the array that `refine` takes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.limits import Limits
from segfuse.io.decoders import npy
from segfuse.io.label_readers import read_labels
from segfuse.io.source import Source, opened


def read_coarse_mask(source: Source, name: str | None, limits: Limits) -> NDArray[Any]:
    """A `.npy` as it is, since it may hold probabilities. Any other file is a label map."""
    with opened(source, name, limits) as stream:
        is_array = npy.accepts(stream.read(16))
        stream.seek(0)
        if is_array:
            shape, is_fortran, dtype = npy.header(stream)
            values = np.frombuffer(stream.read(), dtype, math.prod(shape))
            return values.reshape(shape, order="F" if is_fortran else "C")
    return read_labels(source, name=name, limits=limits)
