"""NumPy's .npy, read from its header on, and never unpickled."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.image.picture import has_bands_last
from segfuse.io.decoders.blocks import SharedStream, of_plain_rows
from segfuse.io.decoders.raster import Raster, Windows, pick_page

MOST_CHANNELS = 4
MOST_PLANES = 16  # a first axis this short holds channels, as in (3, H, W)


def accepts(start: bytes) -> bool:
    return start.startswith(npy.MAGIC_PREFIX)


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    shape, is_fortran, dtype = header(stream)
    (pages, *sides), is_planar, raster = _layout(shape, page)
    limits.check_pixels(*(sides[1:] + sides[:1] if is_planar else sides))
    index = pick_page(page, pages)

    stored = np.frombuffer(stream.read(), dtype, math.prod(shape))
    stored = stored.reshape(shape, order="F" if is_fortran else "C")
    values = stored.reshape(pages, *sides)[index].astype(dtype.newbyteorder("="))
    return raster(np.moveaxis(values, 0, 2) if is_planar else values)


def windows(stream: BinaryIO, page: int | None, limits: Limits) -> Windows | None:
    shape, is_fortran, dtype = header(stream)
    if is_fortran or 0 in shape:
        return None
    (pages, first, second, third), is_planar, raster = _layout(shape, page)
    planes, height, width, samples = (
        (first, second, third, 1) if is_planar else (1, first, second, third)
    )
    limits.check_scene(height, width, planes * samples)
    limits.check_pixels(1, width, planes * samples)
    start, page_bytes = stream.tell(), first * second * third * dtype.itemsize
    if start + pages * page_bytes > stream.seek(0, os.SEEK_END):
        raise EOFError("it holds fewer values than its header says")
    start += pick_page(page, pages) * page_bytes
    window = of_plain_rows(SharedStream(stream), start, (planes, height, width, samples), dtype)
    return Windows((height, width), lambda rows, columns: raster(window(rows, columns)))


def _layout(
    shape: tuple[int, ...], page: int | None
) -> tuple[tuple[int, ...], bool, Callable[[NDArray[Any]], Raster]]:
    """Pages and their three axes, whether bands are the first of those, and what the bands are."""
    # Three axes whose last is too long for colours are pages if the caller picks one, else bands.
    may_be_stack = len(shape) == 3 and shape[2] > MOST_CHANNELS
    is_stack = len(shape) == 4 or (may_be_stack and page is not None)
    pages, *page_shape = shape if is_stack else (1, *shape)
    first, second, third = (*page_shape, 1)[:3]
    is_planar = third > MOST_CHANNELS and first < third and first <= MOST_PLANES
    bands = first if is_planar else third
    may_be_pages = may_be_stack and not is_stack
    raster = partial(
        Raster,
        is_picture=bands == 1 or (bands in (3, 4) and not is_planar),
        may_be_pages=may_be_pages,
        is_ambiguous=may_be_pages and bands > 1 and not has_bands_last(shape),
    )
    return (pages, first, second, third), is_planar, raster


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
