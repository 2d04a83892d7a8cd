"""Bringing deep, signed and float pixels to 8 bits without losing their contrast."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes, Doubles
from segfuse.core.strips import strips

FULL_SCALES = (1, 255, 4095, 65535)  # white in the usual encodings
OUTLIER_SHARE = 0.0005  # of the pixels, at each end: far less than any region
SAMPLE_SIZE = 1 << 20
PHOTO_SCALES = (1, 255, 65535)
TAIL_SHARE = 0.02  # of the pixels, at each end. Those between are the bulk
TAIL_ROOM = 0.2  # the most levels that a tail gets, relative to the bulk's
GRAIN = 0.15  # of the bulk's range: if most neighbours differ by more, it is noise

Curve = list[list[float]]
"""Rising values, and the brightness of each from 0 to 1. Between them it is linear."""

Scale = tuple[float, float, float, float]
"""Black, white, the gain, and what is added before fractions are dropped."""


def fit_scale(colour: NDArray[Any], valid: Bools | None) -> Scale:
    """For an (H, W, channels) array. Only its valid pixels count.

    Data that fills half of a usual encoding gives the 8-bit picture that it encodes. Any other
    is stretched over the 256 levels. All channels share one scale, which keeps the hues.
    """
    black, white = value_range(colour, valid)
    scale = next((scale for scale in FULL_SCALES if white <= scale), None)
    gain, rounding = 255 / (white - black or 1), 0.5
    if scale and black >= 0 and (white == black or white - black >= scale / 2):
        black, gain, rounding = 0, _gain(scale), 0 if scale > 255 else 0.5
    return black, white, gain, rounding


def to_8_bits(colour: NDArray[Any], scale: Scale) -> Bytes:
    black, white, gain, rounding = scale
    levels = np.empty(colour.shape, np.uint8)
    for rows in strips(*colour.shape[:2]):
        strip = colour[rows].astype(np.float64)
        np.fmin(np.fmax(strip, black, out=strip), white, out=strip)  # also replaces NaN
        levels[rows] = (strip - black) * gain + rounding
    return levels


def lifting_curves(colour: NDArray[Any], valid: Bools | None, scale: Scale) -> list[Curve] | None:
    """A curve for each channel, if a few clouds or glints would leave a sensor's picture dull."""
    black, white, gain, _ = scale
    if black == 0 and gain in map(_gain, PHOTO_SCALES):
        return None
    channels = [(each, valid) for each in np.moveaxis(colour, 2, 0)]
    bulks = [_bulk(*each) for each in channels]
    spans = [high - low for low, high in filter(None, bulks)]
    if not spans or max(spans) * gain >= 128:
        return None
    linear = [[black, white], [0, (white - black) * gain / 255]]
    return [
        _with_root(fit_curve(*each)) if bulk else linear
        for each, bulk in zip(channels, bulks, strict=True)
    ]


def fit_curve(band: NDArray[Any], valid: Bools | None) -> Curve:
    """Over a band's range. Long tails are squeezed and not clipped, so they keep their edges."""
    least, greatest = value_range(band[..., None], valid)
    if not (bulk := _bulk(band, valid)):
        return [[least, greatest], [0, float(greatest > least)]]
    values = np.array([least, *bulk, greatest])
    steps = np.diff(values)
    steps[::2] = steps[::2].clip(0, TAIL_ROOM * steps[1])
    return [
        values.tolist(),
        (np.cumulative_sum(steps, include_initial=True) / steps.sum()).tolist(),
    ]


def on_curves(values: NDArray[Any], curves: list[Curve]) -> Doubles:
    """The brightness of (H, W, channels). That of NaN is 0."""
    bands = zip(np.moveaxis(values, 2, 0), curves, strict=True)
    return np.fmax(np.stack([np.interp(band, x, y) for band, (x, y) in bands], axis=2), 0)


def _with_root(curve: Curve) -> Curve:
    """The square root, up to the bright tail. It opens shadows, as a photo does."""
    values, brightness = curve
    top = brightness[-2]
    shades = np.union1d(brightness, top * np.linspace(0, 1, 17) ** 2)
    rooted = np.maximum(shades, np.sqrt(shades * top))
    return [np.interp(shades, brightness, values).tolist(), rooted.tolist()]


def _gain(full_scale: int) -> float:
    """Keeping the top 8 bits undoes both a shift and a full-range scaling exactly."""
    return 256 / (full_scale + 1) if full_scale > 255 else 255 / full_scale


def _bulk(band: NDArray[Any], valid: Bools | None) -> tuple[float, float] | None:
    """The range of most pixels. None if it shows only noise, or has no more shades than 8 bits."""
    rows = slice(None, None, 1 + band.size // SAMPLE_SIZE)
    known = np.ones(band[rows].shape, bool) if valid is None else valid[rows]
    sample = np.where(known, band[rows], 0).astype(np.float64)
    steps = np.abs(np.diff(sample))[known[:, 1:] & known[:, :-1]]
    if not steps.size or np.unique(values := sample[known]).size <= 256:
        return None
    low, high = np.quantile(values, [TAIL_SHARE, 1 - TAIL_SHARE]).tolist()
    return (low, high) if np.median(steps) < GRAIN * (high - low) else None


def value_range(colour: NDArray[Any], valid: Bools | None) -> tuple[float, float]:
    """The least and greatest value, without the few hot pixels that would flatten the rest."""
    least, greatest, samples = math.inf, -math.inf, []
    step = 1 + colour.size // SAMPLE_SIZE
    for rows in strips(*colour.shape[:2]):
        values = colour[rows].reshape(-1, colour.shape[2])
        if valid is not None:
            values = values.compress(valid[rows].ravel(), axis=0)
        if values.size:
            least, greatest = min(least, float(values.min())), max(greatest, float(values.max()))
            samples.append(values[::step].astype(np.float64))
    if not samples:
        return 0, 0

    sample = np.concatenate(samples)
    low, high = np.quantile(sample, [OUTLIER_SHARE, 1 - OUTLIER_SHARE], method="nearest")
    is_flattened = 0 < high - low < (greatest - least) / 8
    return (float(low), float(high)) if is_flattened else (least, greatest)
