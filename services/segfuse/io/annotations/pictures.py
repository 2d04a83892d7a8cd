"""The pictures that annotation files hold or point to, opened without decoding them."""

import io
from typing import BinaryIO

from PIL import ExifTags, Image

from segfuse.core.limits import Limits
from segfuse.io.annotations.model import as_size

SUFFIXES = (".jpg", ".png", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".gif")
TURNED = (5, 6, 7, 8)  # the orientations that swap height and width


def is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def open_png(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=["PNG"])


def upright_size(stream: BinaryIO, limits: Limits) -> tuple[int, int]:
    """The height and width that a viewer shows."""
    picture = Image.open(stream, formats=["JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "GIF"])
    height, width = as_size(picture.height, picture.width, limits)
    is_jpeg = picture.format in ("JPEG", "MPO")  # to find a PNG's tag is to decode it
    is_turned = is_jpeg and picture.getexif().get(ExifTags.Base.Orientation) in TURNED
    return (width, height) if is_turned else (height, width)
