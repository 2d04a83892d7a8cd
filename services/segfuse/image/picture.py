"""The one form in which the engine takes an image, whatever array the caller has."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes
from segfuse.core.geometry import Geometry
from segfuse.core.runs import check_pixel_count
from segfuse.core.strips import strips
from segfuse.errors import InputError
from segfuse.image.contrast import Curve, Scale, fit_scale, lifting_curves, to_8_bits
from segfuse.image.spectra import band_curves, fit_weights, mixed

MIXED_VALUES = 1 << 24  # about the most that a mix is fitted on
UNLIKE_SPANS = 16  # three bands whose ranges differ so much have different units


class Bands(NamedTuple):
    """What a raster measures, in its own units."""

    values: NDArray[Any]
    """(H, W, bands)"""

    no_data: float | None = None


class Channels(NamedTuple):
    """What a picture is made from, in its own units."""

    values: NDArray[Any]
    """(H, W, channels), without alpha."""

    valid: Bools | None = None
    bands: Bands | None = None

    is_colour: bool = True
    """Whether the channels are known to be grey or RGB."""

    @classmethod
    def of(cls, image: NDArray[Any], bands: Bands | None = None) -> "Channels":
        """Of grey or RGB, perhaps with alpha, or of more than four bands."""
        pixels = _checked(image)
        masks = [pixels[..., -1] > 0] if pixels.shape[2] in (2, 4) else []
        if np.ma.is_masked(image):
            masks.append(np.logical_not(np.atleast_3d(np.ma.getmaskarray(image)).any(axis=2)))
        return cls.masked(without_alpha(pixels), masks, bands, is_colour=pixels.shape[2] <= 4)

    @classmethod
    def masked(
        cls, values: NDArray[Any], masks: list[Bools], bands: Bands | None, *, is_colour: bool
    ) -> "Channels":
        """A colour needs a number in every channel, and a spectrum only in some."""
        if values.dtype.kind == "f":
            finite = (np.isfinite(band) for band in np.moveaxis(values, 2, 0))
            needs_all = values.shape[2] == 3
            masks = [*masks, reduce(np.logical_and if needs_all else np.logical_or, finite)]
        valid = reduce(np.logical_and, masks) if masks else None
        return cls(values, None if valid is None or valid.all() else valid, bands, is_colour)

    @property
    def no_data(self) -> float | None:
        return self.bands.no_data if self.bands else None

    @property
    def is_8_bit_picture(self) -> bool:
        return self.values.dtype == np.uint8 and self.values.shape[2] in (1, 3)


class Look(NamedTuple):
    """How channels become a picture in 8 bits. It is made of plain numbers, and so fit for JSON."""

    scale: Scale | None = None
    curves: list[Curve] | None = None
    """Each channel's, which comes before the scale."""

    mix: list[list[float]] | None = None
    """The weights with which bands on their curves give colours."""

    @classmethod
    def of(cls, channels: Channels) -> "Look":
        values, valid = channels.values, channels.valid
        if channels.is_8_bit_picture:
            return cls()
        if not channels.is_colour:
            own = band_curves(values, valid, channels.no_data)
            if len(own) != 3 or _have_unlike_units(own):
                rows = slice(None, None, 1 + values.size // MIXED_VALUES)
                values, valid = values[rows], None if valid is None else valid[rows]
                mix = fit_weights(values, valid, own)
                return cls(fit_scale(mixed(values, own, mix), valid), own, mix.tolist())
        scale = fit_scale(values, valid)
        curves = lifting_curves(values, valid, scale)
        return cls((0, 1, 255, 0.5), curves) if curves else cls(scale)

    def picture(self, channels: Channels) -> "Picture":
        values, valid = channels.values, channels.valid
        if self.curves and self.scale:
            parts = (values[rows] for rows in strips(len(values), values[0].size))
            colours = (mixed(part, self.curves, self.mix) for part in parts)
            values = np.concat([to_8_bits(each, self.scale) for each in colours])
        elif self.scale:
            values = to_8_bits(values, self.scale)
        rgb = _as_rgb(values)
        if valid is not None:
            valid = np.ascontiguousarray(valid)
            rgb = np.asarray(cv2.copyTo(rgb, valid.view(np.uint8)), np.uint8)
        return Picture(rgb, valid, channels.bands)


@dataclass(frozen=True, eq=False)
class Picture:
    """An image as it looks. Its arrays may be the caller's own, so nothing writes to them."""

    rgb: Bytes
    """(H, W, 3), C-contiguous. Black wherever a pixel has no value."""

    valid: Bools | None = None
    """(H, W), false where a pixel has no value (transparent, NaN). None if all have one."""

    bands: Bands | None = None
    """Of a raster whose regions are to be measured. A photo has none."""

    geometry: Geometry | None = None
    """Where a GeoTIFF lies."""

    name: str = ""
    """Of its file, without the folders."""

    @classmethod
    def of(cls, image: "NDArray[Any] | Picture | Channels") -> "Picture":
        """The picture that an array shows, in any real dtype: see `Channels.of`."""
        if isinstance(image, Picture):
            return image
        channels = image if isinstance(image, Channels) else Channels.of(image)
        return Look.of(channels).picture(channels)

    @classmethod
    def measured(cls, image: NDArray[Any]) -> "Picture":
        """As `of`, with the array's channels as its bands, unless it could be an 8-bit photo."""
        pixels = _checked(image)
        if pixels.dtype in (np.uint8, bool) and pixels.shape[2] <= 4:
            return cls.of(image)
        values = without_alpha(pixels)
        if pixels.shape[2] == 4 and np.array_equal(
            values[..., 1:], values[..., :2], equal_nan=True
        ):
            values = values[..., :1]  # one band with holes, as `read_image` gives it
        return cls.of(Channels.of(image, Bands(values)))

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


def has_bands_last(shape: tuple[int, ...]) -> bool:
    """Whether three axes are rows, columns and bands. Slices or bands come first if fewest."""
    return shape[2] <= 4 or shape[0] >= min(shape[1:])


def _have_unlike_units(curves: list[Curve]) -> bool:
    ends = np.array([[values[0], values[-1]] for values, _ in curves])
    spans = np.ptp(ends, axis=1)
    return bool((spans[spans > 0] * UNLIKE_SPANS < np.ptp(ends)).any())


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
    if image.ndim == 2 or (image.ndim == 3 and has_bands_last(image.shape)):
        check_pixel_count(image.shape[:2])
        return np.atleast_3d(np.asarray(image))

    if image.ndim == 3:
        cure = "put the channels last, with numpy.moveaxis(image, 0, -1), or pass one slice"
    else:
        cure = "pass one image at a time"
    raise InputError(f"the image has shape {image.shape}, not (H, W) or (H, W, channels): {cure}")


def _as_rgb(pixels: Bytes) -> Bytes:
    if pixels.shape[2] == 3 and pixels.flags.c_contiguous:
        return pixels
    if pixels.shape[2] == 3:  # channel by channel is far quicker than one strided copy
        return np.stack([*np.moveaxis(pixels, 2, 0)], axis=2, out=np.empty(pixels.shape, np.uint8))
    return np.asarray(cv2.cvtColor(pixels[..., 0], cv2.COLOR_GRAY2RGB), np.uint8)
