"""A model's layers, as the kernels take them: dense ones in floats, convolutions in fixed point.

A CPU multiplies twice as many 16-bit integers as floats, and their sums are exact on every CPU.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH, broadcast, load, maximum, multiply_add, splat, store
from segfuse.core.arrays import Floats, Ints

TILE = 6  # pixels summed at once: their sums and one row of weights fill AVX2's registers
CACHE_LINE = 64  # bytes
ONE = 512  # in a map, which so holds -64 to 64. The shipped networks reach 35, on harsh noise
GREATEST = np.iinfo(np.int16).max
MOST_WEIGHT_BITS = 14  # after the point. The 32 bits of a sum then hold -256 to 256

Shorts = NDArray[np.int16]
Strided = tuple[NDArray[Any], int, int]
"""An array, one pixel's place in it, and the step to the next pixel's."""


class Filters(NamedTuple):
    """A convolution in fixed point."""

    weights: Shorts
    """`[block of outputs, y, pair of terms, lane and term]`. Terms are in the order x, input."""
    bias: Ints
    bits: int
    """Of the weights, after the point."""


@dataclass(frozen=True)
class Layer:
    """Outputs of 0 are added to it, to fill the last block of sixteen."""

    weight: NDArray[Any]
    """`[y, x, input, output]`"""
    bias: NDArray[Any]

    def __call__(self, vectors: Floats, *, rectify: bool = True) -> Floats:
        """As a dense layer, along the last axis."""
        assert self.weight.shape[:3] == (1, 1, vectors.shape[-1])
        rows = vectors.reshape(-1, vectors.shape[-1])
        outputs = _dense(rows, *self._floats, 0.0 if rectify else -np.inf)
        return outputs.reshape(*vectors.shape[:-1], outputs.shape[1])

    @cached_property
    def filters(self) -> Filters:
        largest_weight, largest_bias = (float(np.abs(a).max()) for a in (self.weight, self.bias))
        room = GREATEST / max(largest_weight, largest_bias * ONE / GREATEST, 1)
        bits = max(0, min(MOST_WEIGHT_BITS, int(math.log2(room))))
        weights, bias = self._in_blocks(2)
        steps = _aligned(np.rint(weights * 2**bits).clip(-GREATEST, GREATEST), np.int16)
        # Half a step more makes the shift of a sum round it.
        return Filters(steps, np.rint((bias * ONE + 0.5) * 2**bits).astype(np.int32), bits)

    @cached_property
    def _floats(self) -> tuple[Floats, Floats]:
        weights, bias = self._in_blocks(1)
        return _aligned(weights[:, 0], np.float32), bias

    def _in_blocks(self, per_lane: int) -> tuple[Floats, Floats]:
        side, spare = len(self.weight), -self.bias.size % SIMD_WIDTH
        terms = self.weight.astype(np.float32).reshape(side, -1, self.bias.size)
        terms = np.pad(terms, ((0, 0), (0, -terms.shape[1] % per_lane), (0, spare)))
        lanes = terms.reshape(side, terms.shape[1] // per_lane, per_lane, -1, SIMD_WIDTH)
        blocks = lanes.transpose(3, 0, 1, 4, 2)
        return blocks.reshape(*blocks.shape[:3], -1), np.pad(self.bias, (0, spare)).astype("f")


Layers = Mapping[str, Layer]


def layers_of(arrays: Mapping[str, NDArray[Any]]) -> Layers:
    """Each layer has two arrays, `<name>.weight` and `<name>.bias`."""
    names = [name.removesuffix(".bias") for name in arrays if name.endswith(".bias")]
    return {name: Layer(arrays[f"{name}.weight"], arrays[f"{name}.bias"]) for name in names}


@inline
def add_tile(inputs: Strided, weights: NDArray[Any], outputs: Strided, per_lane: int) -> None:
    """Add their weighted inputs to one block of outputs of six pixels."""
    (terms, start, step), (sums, place, pitch) = inputs, outputs
    a, b, c = load(sums, place), load(sums, place + pitch), load(sums, place + 2 * pitch)
    d, e = load(sums, place + 3 * pitch), load(sums, place + 4 * pitch)
    f = load(sums, place + 5 * pitch)
    for lane in range(len(weights)):
        weight, at = load(weights, lane * per_lane * SIMD_WIDTH), start + lane * per_lane
        a = multiply_add(broadcast(terms, at), weight, a)
        b = multiply_add(broadcast(terms, at + step), weight, b)
        c = multiply_add(broadcast(terms, at + 2 * step), weight, c)
        d = multiply_add(broadcast(terms, at + 3 * step), weight, d)
        e = multiply_add(broadcast(terms, at + 4 * step), weight, e)
        f = multiply_add(broadcast(terms, at + 5 * step), weight, f)
    for pixel, lanes in enumerate((a, b, c, d, e, f)):
        store(sums, place + pixel * pitch, lanes)


@kernel
def _dense(rows: Floats, weights: Floats, bias: Floats, floor: float) -> Floats:
    (count, inputs), outputs = rows.shape, bias.size
    result, row = np.empty((count, outputs), np.float32), 0
    while row < count:
        is_tile = row + TILE <= count  # the last few rows are each a tile of six equal ones
        end = row + (TILE if is_tile else 1)
        for first in range(0, outputs, SIMD_WIDTH):
            for place in range(row * outputs + first, end * outputs, outputs):
                store(result, place, load(bias, first))
            sums = result, row * outputs + first, outputs * is_tile
            add_tile((rows, row * inputs, inputs * is_tile), weights[first // SIMD_WIDTH], sums, 1)
            for place in range(row * outputs + first, end * outputs, outputs):
                store(result, place, maximum(load(result, place), splat(floor)))
        row = end
    return result


def _aligned(values: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """A copy in which no vector straddles two lines of the cache."""
    room = np.empty(values.size + CACHE_LINE, dtype)
    copy = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][: values.size]
    copy[:] = values.ravel()
    return copy.reshape(values.shape)
