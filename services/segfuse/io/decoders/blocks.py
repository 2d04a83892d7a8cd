"""Windows of a raster that a file stores in blocks: tiles, strips, or plain rows."""

import math
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

PLAIN_BLOCK_BYTES = 1 << 20
# A row of windows shares its strips, so those are kept. Of tiles, one row is.
CACHED_ROWS = 2048
CACHED_BYTES = 384 << 20

Window = Callable[[slice, slice], NDArray[Any]]
"""From rows and columns that lie within the raster to a new (h, w, bands) array."""

Shape = tuple[int, int, int, int]
"""Planes, height, width and samples. Each plane has blocks of its own."""


class SharedStream:
    """A file from which several threads read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._lock = stream, threading.Lock()

    def read(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._stream.seek(offset)
            return self._stream.read(count)


def of_blocks(
    shape: Shape,
    dtype: np.dtype[Any],
    block: tuple[int, int],
    load: Callable[[int], NDArray[Any]],
    sharers: int = 1,
) -> Window:
    """`load` gives the n-th block in reading order, plane after plane, as (h, w, samples)."""
    (planes, height, width, samples), (tall, wide) = shape, block
    down, across = math.ceil(height / tall), math.ceil(width / wide)
    fitting = CACHED_BYTES // (sharers * tall * wide * samples * dtype.itemsize)
    wanted = planes * (math.ceil(CACHED_ROWS / tall) if across == 1 else across + 1)
    load = lru_cache(max(1, min(fitting, wanted)))(load)

    def window(rows: slice, columns: slice) -> NDArray[Any]:
        size = rows.stop - rows.start, columns.stop - columns.start
        values = np.empty((*size, planes, samples), dtype.newbyteorder("="))
        for i, y, own_y in _overlaps(rows, tall):
            for j, x, own_x in _overlaps(columns, wide):
                for plane in range(planes):
                    values[y, x, plane] = load((plane * down + i) * across + j)[own_y, own_x]
        return values.reshape(*size, planes * samples)

    return window


def of_plain_rows(
    stream: SharedStream, offset: int, shape: Shape, dtype: np.dtype[Any], sharers: int = 1
) -> Window:
    """Of an array that lies in the file as it would in memory."""
    _, height, width, samples = shape
    row_bytes = width * samples * dtype.itemsize
    tall = max(1, PLAIN_BLOCK_BYTES // row_bytes)

    def load(index: int) -> NDArray[Any]:
        plane, block = divmod(index, math.ceil(height / tall))
        top, rows = block * tall, min(tall, height - block * tall)
        data = stream.read(offset + (plane * height + top) * row_bytes, rows * row_bytes)
        return np.frombuffer(data, dtype).reshape(rows, width, samples)

    return of_blocks(shape, dtype, (tall, width), load, sharers)


def _overlaps(span: slice, size: int) -> list[tuple[int, slice, slice]]:
    """Along one axis: each block that a span meets, and their overlap within the span and it."""
    found = []
    for start in range(span.start - span.start % size, span.stop, size):
        low, high = max(span.start, start), min(span.stop, start + size)
        within_span = slice(low - span.start, high - span.start)
        found.append((start // size, within_span, slice(low - start, high - start)))
    return found
