"""Writing PNG. With one filter and zlib-ng's search for runs, it is twice as fast as libpng."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from segfuse.core.arrays import Bytes
from segfuse.core.strips import strips

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES, INDEXED = {1: 0, 3: 2, 4: 6}, 3  # by the number of channels
UP = 2  # the filter that subtracts the row above


def encode(pixels: NDArray[Any], palette: Bytes | None = None) -> bytes:
    """Grey, RGB or RGBA in 8 or 16 bits, or 8-bit indices into a palette of RGB colours."""
    height, width, channels = np.atleast_3d(pixels).shape
    colour_type = COLOUR_TYPES[channels] if palette is None else INDEXED
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colour_type, 0, 0, 0)
    chunks = [SIGNATURE, _chunk(b"IHDR", header)]
    if palette is not None:
        chunks.append(_chunk(b"PLTE", palette.tobytes()))

    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = rows.reshape(height, -1).view(np.uint8)
    deflater = zlib_ng.compressobj(1, strategy=zlib_ng.Z_RLE)
    above = np.zeros_like(rows[0])
    for strip in (rows[each] for each in strips(height, width)):
        filtered = np.empty((len(strip), 1 + strip.shape[1]), np.uint8)
        filtered[:, 0], filtered[0, 1:], above = UP, strip[0] - above, strip[-1]
        np.subtract(strip[1:], strip[:-1], out=filtered[1:, 1:])
        if data := deflater.compress(filtered.data):
            chunks.append(_chunk(b"IDAT", data))
    return b"".join([*chunks, _chunk(b"IDAT", deflater.flush()), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I4s", len(data), kind) + data + zlib_ng.crc32(kind + data).to_bytes(4)
