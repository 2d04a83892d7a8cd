"""The bytes of a table, a document, an array and a picture."""

import csv
import io
import json
from collections.abc import Iterable
from itertools import islice
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes
from segfuse.errors import LimitError
from segfuse.io import png

FORMULA_STARTS = tuple("=+-@\t\r")
LONGEST_SIDE = 1_000_000  # that libpng reads
LONGEST_JPEG_SIDE = 65_500


def encode_csv(rows: Iterable[Iterable[object]], *, bom: bool = False) -> bytes:
    """CSV in which no text can be taken for a formula. A BOM tells Excel that it is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in row]
        for row in rows
    )
    return text.getvalue().encode("utf-8-sig" if bom else "utf-8", "backslashreplace")


def encode_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()


def write_json_list(file: BinaryIO, items: Iterable[object]) -> None:
    """The same as `encode_json` of a list, which need not fit in memory."""
    left = iter(items)
    batches = iter(lambda: list(islice(left, 100)), [])
    write_json_parts(file, (encode_json(batch)[1:-1] for batch in batches))


def write_json_parts(file: BinaryIO, parts: Iterable[bytes]) -> None:
    """A list, from the text of one or more of its items at a time."""
    file.write(b"[")
    for number, part in enumerate(parts):
        file.writelines([b"," * bool(number), part])
    file.write(b"]")


def encode_array(array: NDArray[Any]) -> bytes:
    """A `.npy` file."""
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def encode_jpeg(rgb: Bytes) -> bytes:
    """A picture to look at, many times smaller and quicker to write than its PNG."""
    if max(rgb.shape[:2]) > LONGEST_JPEG_SIDE:
        raise LimitError(f"a JPEG's side is at most {LONGEST_JPEG_SIDE:,} pixels: take the PNG")
    stored = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def encode_picture(pixels: Bytes, valid: Bools | None = None) -> bytes:
    """A grey or RGB picture as PNG, transparent where it is not valid."""
    if max(pixels.shape[:2]) > LONGEST_SIDE:
        raise LimitError(f"a picture's side is at most {LONGEST_SIDE:,} pixels: take the labels")
    if valid is not None:
        with_alpha = cv2.COLOR_RGB2RGBA if pixels.ndim == 3 else cv2.COLOR_GRAY2RGBA
        pixels = np.asarray(cv2.cvtColor(pixels, with_alpha), np.uint8)
        np.multiply(valid, np.uint8(255), out=pixels[..., 3])
    return png.encode(pixels)
