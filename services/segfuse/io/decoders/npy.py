"""NumPy's .npy, read from its header on, and never unpickled."""

import math
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.decoders.raster import Raster, pick_page

MOST_CHANNELS = 4
MOST_PLANES = 16  # a first axis this short holds channels, as in (3, H, W)


def accepts(start: bytes) -> bool:
    return start.startswith(npy.MAGIC_PREFIX)


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    shape, is_fortran, dtype = header(stream)

    # Three axes whose last is too long for colours are pages if the caller picks one, else bands.
    is_ambiguous = len(shape) == 3 and shape[2] > MOST_CHANNELS
    is_stack = len(shape) == 4 or (is_ambiguous and page is not None)
    pages, *page_shape = shape if is_stack else (1, *shape)
    first, second, third = (*page_shape, 1)[:3]
    is_planar = third > MOST_CHANNELS and first < third and first <= MOST_PLANES
    height, width, bands = (second, third, first) if is_planar else (first, second, third)
    limits.check_pixels(height, width, bands)
    index = pick_page(page, pages)

    stored = np.frombuffer(stream.read(), dtype, math.prod(shape))
    stored = stored.reshape(shape, order="F" if is_fortran else "C")
    values = stored.reshape(pages, first, second, third)[index].astype(dtype.newbyteorder("="))
    return Raster(
        np.moveaxis(values, 0, 2) if is_planar else values,
        is_picture=bands == 1 or (bands in (3, 4) and not is_planar),
        may_be_pages=is_ambiguous and not is_stack,
    )


def header(stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran order, and the dtype."""
    is_old = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            "a pickled .npy, such as Cellpose's _seg.npy, is not read, because unpickling "
            "runs code: export the masks as PNG or TIFF"
        )
    if dtype.kind not in "buif":
        raise InputError(f"the array has dtype {dtype}: save integers, floats or booleans")
    if not 2 <= len(shape) <= 4:
        raise InputError(f"the array has shape {shape}: save (H, W) or (H, W, channels)")
    return shape, is_fortran, dtype
