"""Label maps in MATLAB files, as the Berkeley data sets store them, through SciPy."""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from segfuse.core.limits import Limits
from segfuse.errors import InputError, LimitError

HEADER_BYTES = 128
MATRIX, COMPRESSED = 14, 15  # kinds of data element
CONTAINER_CLASSES = (1, 2, 3)  # cell, struct, object
MAX_ELEMENTS = 100_000
BYTES_PER_PIXEL = 8  # what the whole file may unpack to: one map of doubles at the limit
CHUNK = 1 << 20


def accepts(start: bytes) -> bool:
    return start.startswith(b"MATLAB")


def read_variables(stream: BinaryIO, limits: Limits) -> dict[str, Any]:
    """A file's variables, once their sizes have passed the limits."""
    from scipy.io import loadmat  # slow to import, and rarely needed

    header = stream.read(HEADER_BYTES)
    if not header.startswith(b"MATLAB 5"):
        raise InputError("a MATLAB 7.3 file is not read: save it with -v7, or export PNG")
    _Audit("<" if header.endswith(b"IM") else ">", limits).scan(stream.read)
    stream.seek(0)
    return loadmat(stream)


def read_maps(stream: BinaryIO, limits: Limits) -> tuple[list[NDArray[Any]], bool]:
    """Each `Segmentation` field, or else each matrix; and whether it is a Berkeley ground truth."""
    variables = read_variables(stream, limits)
    found = {name: maps for name, value in variables.items() if (maps := list(_maps_in(value)))}
    if not found:
        raise InputError("no label map: expected a groundTruth of Segmentation fields, or a matrix")
    if len(found) > 1:
        raise InputError(f"the variables {', '.join(found)} could each be the map: save only one")
    return next(iter(found.values())), "groundTruth" in found


def _maps_in(value: object) -> Iterator[NDArray[Any]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.names and "Segmentation" in value.dtype.names:
        yield from value["Segmentation"].ravel("F")
    elif value.dtype.kind == "O":
        for item in value.ravel("F"):
            yield from _maps_in(item)
    elif value.dtype.kind in "buif" and value.ndim == 2 and min(value.shape) > 1:
        yield value


class _Audit:
    """Checks the size of every array in a file, in constant memory.

    SciPy lists only the outermost arrays without loading them, and a ground truth's maps lie
    inside a compressed cell. An array's parts follow its header in line, so one pass sees all.
    """

    def __init__(self, byte_order: str, limits: Limits) -> None:
        self._order = byte_order
        self._limits = limits
        self._elements = 0
        self._bytes = 0

    def scan(self, read: Callable[[int], bytes]) -> None:
        while tag := read(8):
            kind, size = struct.unpack(f"{self._order}II", tag)
            self._count(elements=1)
            if kind == COMPRESSED:
                self._limits.check_bytes(size)
                self.scan(_inflating(read(size)))
            elif kind == MATRIX and size:
                self._check_array(read)
            elif kind < 1 << 16:  # otherwise the tag itself holds the data
                self._count(size=size)
                for left in range(size + -size % 8, 0, -CHUNK):
                    read(min(left, CHUNK))

    def _check_array(self, read: Callable[[int], bytes]) -> None:
        flags, size = struct.unpack(f"{self._order}8xI8xI", read(24))
        if size > 256:
            raise ValueError("an array with too many axes")
        shape = struct.unpack_from(f"{self._order}{size // 4}I", read(size + -size % 8))
        if flags & 0xFF in CONTAINER_CLASSES:
            self._count(elements=math.prod(shape))
        else:
            self._limits.check_pixels(shape[0], math.prod(shape[1:]))

    def _count(self, elements: int = 0, size: int = 0) -> None:
        self._elements += elements
        self._bytes += size
        if self._elements > MAX_ELEMENTS:
            raise LimitError(f"the file is past the limit of {MAX_ELEMENTS:,} MATLAB elements")
        if self._bytes > BYTES_PER_PIXEL * self._limits.max_pixels:
            raise self._limits.too_many_pixels("what the file unpacks to")


def _inflating(data: bytes) -> Callable[[int], bytes]:
    """A `read` function over compressed data."""
    inflater = zlib.decompressobj()
    chunks = (data[start : start + 4096] for start in range(0, len(data), 4096))

    def read(count: int) -> bytes:
        found = bytearray()
        while len(found) < count and not inflater.eof:
            chunk = inflater.unconsumed_tail or next(chunks, b"")
            part = inflater.decompress(chunk, count - len(found))
            if not chunk and not part:
                break
            found += part
        return bytes(found)

    return read
