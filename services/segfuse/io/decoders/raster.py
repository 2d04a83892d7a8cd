"""What every decoder gives: one page of a file, before it is taken as a picture or as labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes
from segfuse.core.geometry import Geometry
from segfuse.core.strips import strips
from segfuse.errors import InputError


@dataclass(frozen=True, eq=False)
class Raster:
    """One page of a file, upright."""

    values: NDArray[Any]
    """(H, W, bands), as stored."""

    is_picture: bool = True
    """Whether the bands are grey or RGB, then perhaps alpha."""

    may_be_pages: bool = False
    """Whether the file could as well be a stack of pages as a picture with bands."""

    is_ambiguous: bool = False
    """Whether that is so likely that only the caller can say."""

    show: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    """Turns the values into what a viewer shows, where that differs: through a palette, say."""

    no_data: float | None = None
    """The value that marks a pixel as missing, if the file names one."""

    alpha_band: int | None = None
    """The band that the file declares to be alpha, counting back from the last one shown."""

    mask: Bools | None = None
    """(H, W), false where a mask stored beside the values says that a pixel is missing."""

    rgb_bands: tuple[int, ...] | None = None
    """The bands that a viewer shows as red, green and blue, if the file says which."""

    is_measured: bool = False
    """Whether the file comes from a map or a microscope, and so is no photo."""

    lossy_format: str | None = None
    """The format's name, if it may have changed the values."""

    geometry: Geometry | None = None
    """Where a GeoTIFF lies."""


class Windows(NamedTuple):
    """One page of a file, of which only the header has been read."""

    shape: tuple[int, int]
    read: Callable[[slice, slice], Raster]
    """From rows and columns that lie within it. Any thread may call it."""


def pick_page(page: int | None, count: int, noun: str = "pages") -> int:
    """The page to read. Of several, only the caller can say which."""
    if page is None and count > 1:
        raise InputError(
            f"the file holds {count} {noun}: pick one with the option page, from 0 to {count - 1}"
        )
    if page is not None and not 0 <= page < count:
        raise InputError(f"page={page}: the file's last page is {count - 1}, counting from 0")
    return page or 0


def through_palette(palette: Bytes, values: NDArray[Any]) -> NDArray[Any]:
    """The colours that the first band's indices stand for, then any other band."""
    shown = np.empty((*values.shape[:2], palette.shape[1]), np.uint8)
    for rows in strips(*values.shape[:2]):
        shown[rows] = palette.take(values[rows, :, 0], axis=0, mode="clip")
    return shown if values.shape[2] == 1 else np.dstack([shown, values[..., 1:]])


def upright(values: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Turn (H, W, bands) values as an EXIF or TIFF orientation tag says, perhaps in place."""
    is_transposed = orientation in (5, 6, 7, 8)
    flips = [axis for axis, tags in enumerate([(3, 4, 7, 8), (2, 3, 6, 7)]) if orientation in tags]
    if values.dtype != np.uint8 or values.shape[2] not in (3, 4):
        return np.flip(values.swapaxes(0, 1) if is_transposed else values, tuple(flips))

    # On photos, OpenCV is five times as fast.
    values = cv2.transpose(values) if is_transposed else np.ascontiguousarray(values)
    for axis in flips:
        cv2.flip(values, axis, values)
    return values
