"""The one form in which the engine takes an image, whatever array the caller has."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes
from segfuse.core.runs import check_pixel_count
from segfuse.errors import InputError
from segfuse.image.contrast import to_8_bits


class Bands(NamedTuple):
    """What a raster measures, in its own units."""

    values: NDArray[Any]
    """(H, W, bands)"""

    no_data: float | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """An image as it looks. Its arrays may be the caller's own, so nothing writes to them."""

    rgb: Bytes
    """(H, W, 3), C-contiguous. Black wherever a pixel has no value."""

    valid: Bools | None = None
    """(H, W), false where a pixel has no value (transparent, NaN). None if all have one."""

    bands: Bands | None = None
    """Of a raster whose regions are to be measured. A photo has none."""

    @classmethod
    def of(cls, image: NDArray[Any]) -> "Picture":
        """The picture that a grey or RGB array shows, with or without alpha, in any real dtype."""
        pixels = _checked(image)
        colour = without_alpha(pixels)

        valid = pixels[..., -1] > 0 if colour.shape != pixels.shape else None
        if colour.dtype.kind == "f":
            for band in np.moveaxis(colour, 2, 0):
                valid = np.isfinite(band) if valid is None else valid & np.isfinite(band)
        if np.ma.is_masked(image):
            unmasked = np.logical_not(np.atleast_3d(np.ma.getmaskarray(image)).any(axis=2))
            valid = unmasked if valid is None else valid & unmasked
        if valid is not None and valid.all():
            valid = None

        rgb = _as_rgb(pixels if pixels.dtype == np.uint8 else to_8_bits(colour, valid))
        if valid is None:
            return cls(rgb)
        valid = np.ascontiguousarray(valid)
        return cls(np.asarray(cv2.copyTo(rgb, valid.view(np.uint8)), np.uint8), valid)

    @classmethod
    def measured(cls, image: NDArray[Any]) -> "Picture":
        """As `of`, with the array's channels as its bands, unless it has 8 bits as a photo does."""
        picture, pixels = cls.of(image), _checked(image)
        if pixels.dtype in (np.uint8, bool):
            return picture
        values = without_alpha(pixels)
        if pixels.shape[2] == 4 and np.array_equal(
            values[..., 1:], values[..., :2], equal_nan=True
        ):
            values = values[..., :1]  # one band with holes, as `read_image` gives it
        return replace(picture, bands=Bands(values))

    @property
    def pixels(self) -> Bytes:
        """The RGB or RGBA array of which this is the picture."""
        return self.rgb if self.valid is None else np.dstack([self.rgb, self.valid * np.uint8(255)])

    def shrunk(self, max_side: int) -> "Picture":
        """The picture with no side longer than that. One that fits stays as it is."""
        scale = max_side / max(self.rgb.shape[:2])
        if scale >= 1:
            return self
        height, width = (max(1, round(side * scale)) for side in self.rgb.shape[:2])
        rgb = np.asarray(
            cv2.resize(self.rgb, (width, height), interpolation=cv2.INTER_AREA), np.uint8
        )
        if self.valid is None:
            return Picture(rgb)
        valid = self.valid.view(np.uint8)
        return Picture(
            rgb, cv2.resize(valid, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
        )


def without_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    """The grey or the RGB of (H, W, channels)."""
    return pixels[..., :-1] if pixels.shape[2] in (2, 4) else pixels


def _checked(image: NDArray[Any]) -> NDArray[Any]:
    """The array as (H, W, channels)."""
    if not isinstance(image, np.ndarray):
        raise InputError(
            f"the image is of type {type(image).__name__}: pass a NumPy array, "
            "from segfuse.read_image(path) or numpy.asarray(image)"
        )
    if image.dtype.kind not in "buif":
        raise InputError(f"the image has dtype {image.dtype}: pass integers, floats or booleans")
    if image.size == 0:
        raise InputError(f"the image has shape {image.shape}, so no pixels")
    if image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= 4):
        check_pixel_count(image.shape[:2])
        return np.atleast_3d(np.asarray(image))

    if image.ndim == 3 and image.shape[0] <= 4:
        cure = "put the channels last, with numpy.moveaxis(image, 0, -1)"
    elif image.ndim == 3:
        cure = "pick one or three bands, as in image[..., [0, 1, 2]], or one slice, as in image[0]"
    else:
        cure = "pass one image at a time"
    raise InputError(
        f"the image has shape {image.shape}, not (H, W), (H, W, 3) or (H, W, 4): {cure}"
    )


def _as_rgb(pixels: Bytes) -> Bytes:
    if pixels.shape[2] == 3:
        return np.ascontiguousarray(pixels)
    if pixels.shape[2] == 4:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8)
    return np.asarray(cv2.cvtColor(pixels[..., 0], cv2.COLOR_GRAY2RGB), np.uint8)
