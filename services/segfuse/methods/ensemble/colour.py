"""The twelve colour spaces, and the histogram bin of every colour in each.

A space is three channels, each with the fixed range that its bins divide. Ranges that follow the
image would stretch noise in a dull channel into structure. Nature seldom nears the ends of a
colour-difference axis, so those bins divide only its middle, and the outer two take the rest.
"""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple, get_args

import numpy as np

from segfuse.core.arrays import Bytes, Doubles, Indices

ColourSpace = Literal[
    "rgb", "hsv", "yiq", "xyz", "lab", "luv", "i123", "h123", "ycbcr", "tsl", "hsl", "p1p2"
]
COLOUR_SPACES: tuple[ColourSpace, ...] = get_args(ColourSpace)

BITS = 6  # kept of each of R, G and B: far finer than the bins, and a table fits the CPU's cache
CHROMA_SHARE = 0.3  # of a colour-difference axis, around grey; chosen on BSDS train
TINY = 1e-9  # keeps black and grey, which have no hue, away from 0 / 0


class Channel(NamedTuple):
    values: Doubles
    low: float = 0.0
    high: float = 1.0


def colour_codes(rgb: Bytes) -> Indices:
    """Each pixel's index into a `bin_table`."""
    red, green, blue = (rgb[..., channel] >> (8 - BITS) for channel in range(3))
    return ((red.astype(np.uint32) << BITS | green) << BITS | blue).astype(np.intp)


@cache
def bin_table(space: ColourSpace, levels: int) -> Bytes:
    """The joint bin of each colour code, with `levels` equal bins to a channel."""
    axis = np.linspace(0, 1, 1 << BITS)
    table = np.zeros((axis.size,) * 3, np.uint8)
    for values, low, high in SPACES[space](*np.meshgrid(axis, axis, axis, indexing="ij")):
        level = np.clip((values - low) * (levels / (high - low)), 0, levels - 1)
        table = table * np.uint8(levels) + level.astype(np.uint8)
    return table.ravel()


def _rgb(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    return [Channel(r), Channel(g), Channel(b)]


def _hsv(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    darkest, brightest = _extremes(r, g, b)
    chroma = brightest - darkest
    offset = np.select([brightest == r, brightest == g], [g - b, b - r], r - g) / (chroma + TINY)
    sector = np.select([brightest == r, brightest == g], [0, 2], 4)
    return [
        Channel((sector + offset) % 6, 0, 6),
        Channel(chroma / (brightest + TINY)),
        Channel(brightest),
    ]


def _yiq(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    return [
        Channel(0.299 * r + 0.587 * g + 0.114 * b),
        _chroma(0.596 * r - 0.275 * g - 0.321 * b, -0.55, 0.55),
        _chroma(0.212 * r - 0.523 * g + 0.311 * b, -0.4, 0.4),
    ]


def _xyz(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    return [
        Channel(0.412453 * r + 0.357580 * g + 0.180423 * b),
        Channel(0.212671 * r + 0.715160 * g + 0.072169 * b),
        Channel(0.019334 * r + 0.119193 * g + 0.950227 * b),
    ]


def _lab(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    relative = (
        c.values / white for c, white in zip(_xyz(r, g, b), (0.950456, 1, 1.088754), strict=True)
    )
    fx, fy, fz = (np.where(t > 0.008856, np.cbrt(t), 7.787 * t + 16 / 116) for t in relative)
    return [
        Channel(116 * fy - 16, 0, 100),
        _chroma(500 * (fx - fy), -128, 143),
        _chroma(500 * (fy - fz), -258, 237),
    ]


def _luv(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    x, y, z = (channel.values for channel in _xyz(r, g, b))
    lightness = 116 * np.cbrt(y) - 16
    total = x + 15 * y + 3 * z + TINY
    return [
        Channel(lightness, -16, 234),
        _chroma(13 * lightness * (4 * x / total - 0.2009), -60, 145),
        _chroma(13 * lightness * (9 * y / total - 0.4610), -130, 117),
    ]


def _i123(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    return [Channel((r + g + b) / 3), _chroma(r - b), _chroma(g - (r + b) / 2)]


def _h123(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    return [Channel(r + g, 0, 2), _chroma(r - g), _chroma(b - (r + g) / 2)]


def _ycbcr(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    luma = 0.2989 * r + 0.5866 * g + 0.1145 * b
    return [Channel(luma), _chroma((b - luma) / 0.8855), _chroma((r - luma) / 0.7011)]


def _tsl(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    red, green = r - 1 / 3, g - 1 / 3 + TINY
    tint = np.arctan(red / green) / (2 * np.pi) + np.where(green > 0, 0.25, 0.75)
    saturation = np.sqrt(1.8 * (red**2 + green**2))
    darkest, brightest = _extremes(r, g, b)
    return [Channel(tint), Channel(saturation, 0, 1.265), Channel((darkest + brightest) / 2)]


def _hsl(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    darkest, brightest = _extremes(r, g, b)
    hue = np.arccos((r - (g + b) / 2) / np.sqrt((r - g) ** 2 + (r - b) * (g - b) + TINY))
    saturation = (brightest - darkest) / (1 - np.abs(brightest + darkest - 1) + TINY)
    return [Channel(hue, 0, np.pi), Channel(saturation), Channel((darkest + brightest) / 2)]


def _p1p2(r: Doubles, g: Doubles, b: Doubles) -> list[Channel]:
    total = r + g + b + TINY
    return [
        Channel((g - r) / (np.sqrt(2) * total) + TINY, -0.707, 0.707),
        Channel((2 * b - r - g) / (np.sqrt(6) * total), -0.408, 0.816),
    ]


def _extremes(r: Doubles, g: Doubles, b: Doubles) -> tuple[Doubles, Doubles]:
    return np.minimum(np.minimum(r, g), b), np.maximum(np.maximum(r, g), b)


def _chroma(difference: Doubles, low: float = -1, high: float = 1) -> Channel:
    """Grey may lie on the edge between two bins: nudge it, or rounding would scatter it."""
    return Channel(difference + TINY, CHROMA_SHARE * low, CHROMA_SHARE * high)


SPACES: dict[ColourSpace, Callable[[Doubles, Doubles, Doubles], list[Channel]]] = {
    "rgb": _rgb,
    "hsv": _hsv,
    "yiq": _yiq,
    "xyz": _xyz,
    "lab": _lab,
    "luv": _luv,
    "i123": _i123,
    "h123": _h123,
    "ycbcr": _ycbcr,
    "tsl": _tsl,
    "hsl": _hsl,
    "p1p2": _p1p2,
}
