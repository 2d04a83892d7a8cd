"""Bringing deep, signed and float pixels to 8 bits without losing their contrast."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Bools, Bytes
from segfuse.core.strips import strips

FULL_SCALES = (1, 255, 4095, 65535)  # white in the usual encodings
OUTLIER_SHARE = 0.0005  # of the pixels, at each end: far less than any region
SAMPLE_SIZE = 1 << 20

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
        black, gain = 0, 255 / scale
        if scale > 255:
            # Keeping the top 8 bits undoes both a shift and a full-range scaling exactly.
            gain, rounding = 256 / (scale + 1), 0
    return black, white, gain, rounding


def to_8_bits(colour: NDArray[Any], scale: Scale) -> Bytes:
    black, white, gain, rounding = scale
    levels = np.empty(colour.shape, np.uint8)
    for rows in strips(*colour.shape[:2]):
        strip = colour[rows].astype(np.float64)
        np.fmin(np.fmax(strip, black, out=strip), white, out=strip)  # also replaces NaN
        levels[rows] = (strip - black) * gain + rounding
    return levels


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
