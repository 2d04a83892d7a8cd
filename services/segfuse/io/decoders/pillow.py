"""JPEG, PNG, WebP, AVIF, HEIC, BMP and GIF, through Pillow."""

import struct
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from segfuse.core.arrays import Bytes
from segfuse.core.limits import Limits
from segfuse.core.strips import strips
from segfuse.errors import LimitError
from segfuse.io.decoders.raster import Raster, pick_page, through_palette, upright

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
EXACT_FORMATS = ("PNG", "BMP", "GIF")
FORMATS_WITH_A_MAIN_PICTURE = ("MPO", "HEIF")  # the others are previews, depth or gain maps
PLAIN_MODES = {"CMYK": "RGB", "YCbCr": "RGB", "RGBa": "RGBA", "La": "LA"}
END_OF_JPEG = b"\xff\xd9"
# By first chunk: the width's byte offset, bits on to the height, bits of each, and what 0 means.
WEBP_SIZE_FIELDS = {b"VP8 ": (26, 16, 14, 0), b"VP8L": (21, 14, 14, 1), b"VP8X": (24, 24, 24, 1)}

for plugin in ("Png", "WebP", "Avif", "Bmp", "Gif"):  # all of Pillow's take far longer to import
    import_module(f"PIL.{plugin}ImagePlugin")
pillow_heif.register_heif_opener()


def accepts(start: bytes) -> bool:
    return bool(_formats_of(start))


def decode(stream: BinaryIO, page: int | None, limits: Limits) -> Raster:
    try:
        image = _open_page(stream, page, limits)
    except Image.DecompressionBombError as error:  # WebP and GIF check for themselves
        raise LimitError(f"{error} Past PIL.Image.MAX_IMAGE_PIXELS, use PNG or TIFF") from None

    if _needs_libpng(image):
        stream.seek(0)
        values = np.atleast_3d(imagecodecs.png_decode(stream.read()))
    elif _is_whole_colour_jpeg(image, stream):
        stream.seek(0)
        values = imagecodecs.jpeg8_decode(stream.read(), outcolorspace="RGB")
    else:
        values = _pixels(image)
    is_keyed_grey_gif = (image.format, image.mode) == ("GIF", "L") and image.has_transparency_data
    has_palette = image.mode == "P" or is_keyed_grey_gif
    has_alpha = values.shape[2] in (2, 4) or (has_palette and image.has_transparency_data)
    return Raster(
        upright(values, _orientation(image)),
        show=partial(through_palette, _palette(image)) if has_palette else None,
        alpha_band=-1 if has_alpha else None,
        lossy_format=None if image.format in EXACT_FORMATS else image.format,
    )


def _pixels(image: Image.Image) -> NDArray[Any]:
    """The image as (H, W, bands), with CMYK and other colour models turned to RGB.

    Copying by strips is three times as fast as `np.asarray(image)`, and needs no third copy.
    """

    def strip(rows: slice) -> NDArray[Any]:
        part = image.crop((0, rows.start, image.width, rows.stop))
        if part.mode in PLAIN_MODES:
            part = part.convert(PLAIN_MODES[part.mode])
        elif part.mode == "1":
            return np.atleast_3d(np.asarray(part.convert("L")) > 0)  # Pillow's True is byte 255
        return np.atleast_3d(np.asarray(part))

    image.load()
    first = strip(slice(0, 1))
    values = np.empty((image.height, *first.shape[1:]), first.dtype.newbyteorder("="))
    for rows in strips(image.height, image.width):
        values[rows] = strip(rows)
    return values


def _formats_of(start: bytes) -> list[str]:
    tests = ((name, Image.OPEN[name][1]) for name in FORMATS)
    return [name for name, accept in tests if accept and accept(start) is True]


def _open(stream: BinaryIO, limits: Limits) -> ImageFile.ImageFile:
    """As `Image.open`, but without Pillow's pixel limit, which is one for the whole process."""
    start = stream.read(30)
    *others, last = _formats_of(start)
    if last == "WEBP":
        limits.check_pixels(*_webp_shape(start))
    for name in others:  # AVIF and HEIC can start alike
        with suppress(SyntaxError):
            stream.seek(0)
            return Image.OPEN[name][0](stream, "")
    stream.seek(0)
    return Image.OPEN[last][0](stream, "")


def _open_page(stream: BinaryIO, page: int | None, limits: Limits) -> ImageFile.ImageFile:
    image = _open(stream, limits)
    limits.check_pixels(image.height, image.width)
    if page is not None or image.format not in FORMATS_WITH_A_MAIN_PICTURE:
        image.seek(pick_page(page, getattr(image, "n_frames", 1), "frames"))
        limits.check_pixels(image.height, image.width)
    return image


def _webp_shape(start: bytes) -> tuple[int, int]:
    """Pillow reserves a WebP's whole canvas before it tells the size."""
    offset, stride, bits, least = WEBP_SIZE_FIELDS[start[12:16]]
    fields = int.from_bytes(start[offset:], "little")
    return (fields >> stride) % 2**bits + least, fields % 2**bits + least


def _needs_libpng(image: ImageFile.ImageFile) -> bool:
    """Pillow cuts 16-bit colour to 8 bits, and leaves a transparent colour unapplied."""
    if image.format != "PNG" or image.mode == "P" or image.tell() > 0 or not image.tile:
        return False
    return "transparency" in image.info or image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")


def _is_whole_colour_jpeg(image: ImageFile.ImageFile, stream: BinaryIO) -> bool:
    """libjpeg gives the same pixels straight into an array, in half the time.

    It would pad a file that is cut short, so one without its end marker is left to Pillow.
    """
    if image.format not in ("JPEG", "MPO") or image.mode != "RGB" or image.tell() > 0:
        return False
    # Thumbnails in the metadata have end markers of their own.
    stream.seek(0)
    JpegImageFile(stream)  # reads up to the first scan
    return END_OF_JPEG in stream.read()


def _orientation(image: Image.Image) -> object:
    with suppress(SyntaxError, struct.error):  # viewers, too, ignore metadata that is damaged
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _palette(image: Image.Image) -> Bytes:
    swatch = image.crop((0, 0, 256, 1))
    swatch.putdata(range(256))
    colours = swatch.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(colours).reshape(256, -1)
