"""Binary images as 8x8 tiles, one 64-bit word each: bit `8 * y + x`.

A curve fills a square tile far better than a row of 64 pixels, whichever way it runs. A *plane*
is a flat array of tiles, with enough empty ones around the image that no step needs a bounds check.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from segfuse._runtime.jit import inline
from segfuse.core.arrays import Bools, Ints, Longs

Word = np.uint64
Words = NDArray[np.uint64]

EMPTY = Word(0)
FIRST_COLUMN = Word(0x0101010101010101)


class TileGrid(NamedTuple):
    """Where an image's pixels lie in a plane."""

    height: int
    width: int
    stride: int
    """Tiles from one row of tiles to the next."""
    first_pixel: Ints
    """Each tile's top left pixel, as a flat index of the image."""
    has_right: Words
    """The plane of pixels that have a right-hand neighbour."""
    has_below: Words
    """The plane of pixels that have one below."""

    @classmethod
    def of(cls, height: int, width: int) -> "TileGrid":
        y = np.arange(-24, -(-height // 8) * 8 + 24)[:, None]
        x = np.arange(-8, -(-width // 8) * 8 + 8)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        first_pixel = (y[::8] * width + x[::8]).astype(np.int32).ravel()
        has_right, has_below = _pack(inside & (x < width - 1)), _pack(inside & (y < height - 1))
        return cls(height, width, x.size // 8, first_pixel, has_right, has_below)


class Disc(NamedTuple):
    """The pixels within a distance of a pixel, and where in a tile they spill into the next."""

    half_widths: Longs
    """Half the width of each row of the disc, from its middle outwards."""
    spills: Words
    """For each of the 3x3 tiles around, the bits of the middle one whose disc can touch it."""

    @classmethod
    def of(cls, radius: int) -> "Disc":
        half_widths = np.sqrt(radius * (radius + 1) - np.arange(radius + 1) ** 2).astype(np.int64)
        position = np.arange(8)
        near = np.concatenate([position < radius, position < 8, position >= 8 - radius])
        return cls(half_widths, _pack(near[:, None] & near))


def _pack(pixels: Bools) -> Words:
    rows = np.packbits(pixels, axis=1, bitorder="little")
    return rows.reshape(-1, 8, rows.shape[1]).transpose(0, 2, 1).ravel().view(np.uint64)


def _word_instruction(emit: Callable[[Any, Any], Any]) -> Callable[[Word], int]:
    """A CPU instruction that Numba has no function for, from LLVM's builder and the operand."""

    def define(context: Any, word: Any) -> Any:
        return types.int64(types.uint64), lambda _, builder, __, words: emit(builder, words[0])

    return cast(Callable[[Word], int], intrinsic(define))


popcount = _word_instruction(lambda builder, word: builder.ctpop(word))
trailing_zeros = _word_instruction(lambda builder, word: builder.cttz(word, cgutils.true_bit))


@inline
def tile_of(grid: TileGrid, y: int, x: int) -> int:
    return ((y >> 3) + 3) * grid.stride + (x >> 3) + 1


@inline
def tile_around(tile: int, stride: int, around: int) -> int:
    """One of the 3x3 tiles around a tile, which are numbered in reading order."""
    return tile + (around // 3 - 1) * stride + around % 3 - 1


@inline
def first_pixel_of(grid: TileGrid, tile: int, bits: Word) -> int:
    """The flat index in the image of the lowest of some bits of a tile."""
    bit = trailing_zeros(bits)
    return grid.first_pixel[tile] + (bit >> 3) * grid.width + (bit & 7)


@inline
def lowest_bit(bits: Word) -> Word:
    return bits & (~bits + Word(1))


@inline
def from_right(tile: Word, right: Word, step: int) -> Word:
    """For each pixel of a tile, the one `step` (1 to 7) to its right."""
    stays = FIRST_COLUMN * Word(0xFF >> step)
    return (tile >> step) & stays | (right << (8 - step)) & ~stays


@inline
def from_below(tile: Word, below: Word, step: int) -> Word:
    """For each pixel of a tile, the one `step` (1 to 7) below it."""
    return tile >> (8 * step) | below << (64 - 8 * step)


@inline
def dilate(plane: Words, tile: int, stride: int, disc: Disc) -> Word:
    """The pixels of one tile whose disc holds a set pixel of the plane."""
    up, down = tile - stride, tile + stride
    above, level, below = plane[up], plane[tile], plane[down]
    dilated, half_width = EMPTY, 0
    for row in range(disc.half_widths.size - 1, -1, -1):
        while half_width < disc.half_widths[row]:
            half_width += 1
            above |= _sideways(plane, up, half_width)
            level |= _sideways(plane, tile, half_width)
            below |= _sideways(plane, down, half_width)
        if row:
            dilated |= from_below(level, below, row) | from_below(above, level, 8 - row)
    return dilated | level


@inline
def _sideways(plane: Words, tile: int, step: int) -> Word:
    left, middle, right = (
        plane[np.uintp(tile - 1)],
        plane[np.uintp(tile)],
        plane[np.uintp(tile + 1)],
    )
    return from_right(middle, right, step) | from_right(left, middle, 8 - step)
