"""The fixed list of formats. A file's first bytes choose its decoder; its name plays no part."""

from typing import BinaryIO

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.decoders import npy, pillow, tiff
from segfuse.io.decoders.raster import Raster, Windows

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp"),
    *(".avif", ".avifs", ".heic", ".heif", ".hif", ".bmp", ".gif", ".npy"),
)
"""How the names of image files end, for finding them in a folder."""


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    """One page of a file in any of the formats."""
    start = stream.read(16)
    stream.seek(0)
    for decoder in (pillow, tiff, npy):
        if decoder.accepts(start):
            raster: Raster = decoder.decode(stream, page, limits)
            if raster.values.size == 0:
                raise InputError("the file holds no pixels")
            return raster
    raise InputError(
        "not an image: the formats are JPEG, PNG, TIFF, WebP, AVIF, HEIC, BMP, GIF and .npy"
    )


def windows(stream: BinaryIO, page: int | None, limits: Limits) -> Windows | None:
    """The same page, to be read in parts. None if it can only be decoded whole."""
    start = stream.read(16)
    stream.seek(0)
    if tiff.accepts(start):
        return tiff.windows(stream, page, limits)
    return npy.windows(stream, page, limits) if npy.accepts(start) else None
