"""The one kind of layer that the models are made of: a convolution of `[y, x, channel]` maps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH, load, maximum, multiply_add, splat, store
from segfuse.core.arrays import Floats

TILE = 6  # pixels summed at once: their sums and one row of weights fill AVX2's registers


class Layer(NamedTuple):
    weights: Floats
    """`[block of outputs, term, lane]`, with the terms in the order x, y, input."""
    bias: Floats
    side: int

    @classmethod
    def of(cls, weight: NDArray[Any], bias: NDArray[Any]) -> "Layer":
        """From `[y, x, input, output]`. Outputs of 0 are added to fill the last block."""
        spare = -bias.size % SIMD_WIDTH
        terms = np.pad(weight.swapaxes(0, 1).reshape(-1, bias.size), ((0, 0), (0, spare)))
        blocks = terms.reshape(len(terms), -1, SIMD_WIDTH).swapaxes(0, 1)
        padded = np.pad(bias, (0, spare)).astype(np.float32)
        return cls(np.ascontiguousarray(blocks, np.float32), padded, len(weight))

    def __call__(
        self, maps: Floats, *, stride: int = 1, residual: bool = False, rectify: bool = True
    ) -> Floats:
        """The output, of zero-padded maps. A residual layer adds its input before it rectifies."""
        assert self.side**2 * maps.shape[2] == self.weights.shape[1]
        return _convolve(maps, self, stride, residual, 0.0 if rectify else -np.inf)


Layers = Mapping[str, Layer]


def layers_of(arrays: Mapping[str, NDArray[Any]]) -> Layers:
    """Each layer has two arrays, `<name>.weight` and `<name>.bias`."""
    names = [name.removesuffix(".bias") for name in arrays if name.endswith(".bias")]
    return {name: Layer.of(arrays[f"{name}.weight"], arrays[f"{name}.bias"]) for name in names}


@kernel
def _convolve(maps: Floats, layer: Layer, stride: int, residual: bool, floor: float) -> Floats:
    height, width, inputs = maps.shape
    rows, columns, outputs = -(-height // stride), -(-width // stride), layer.bias.size
    result = np.empty((rows, columns, outputs), np.float32)
    band = np.zeros((width + layer.side + TILE * stride, layer.side, inputs), np.float32)
    sums = np.empty((TILE, SIMD_WIDTH), np.float32)
    for y in range(rows):
        _gather_band(maps, y * stride - layer.side // 2, band)
        for block in range(len(layer.weights)):
            for left in range(0, columns, TILE):
                _sum_tile(band.reshape(-1), stride * layer.side * inputs, left, layer, block, sums)
                for x in range(left, min(left + TILE, columns)):
                    place = (y * columns + x) * outputs + block * SIMD_WIDTH
                    value = load(sums, (x - left) * SIMD_WIDTH)
                    if residual:
                        value = multiply_add(load(maps, place), splat(1), value)
                    store(result, place, maximum(value, splat(floor)))
    return result


@inline
def _gather_band(maps: Floats, top: int, band: Floats) -> None:
    """Copy the rows under one row of output, so that each pixel's terms lie one after another."""
    (height, width, inputs), side = maps.shape, band.shape[1]
    for row in range(side):
        y, is_inside = min(max(top + row, 0), height - 1), np.float32(0 <= top + row < height)
        for x in range(width):
            source, target = (y * width + x) * inputs, ((x + side // 2) * side + row) * inputs
            if inputs % SIMD_WIDTH == 0:
                for first in range(0, inputs, SIMD_WIDTH):
                    kept = multiply_add(load(maps, source + first), splat(is_inside), splat(0))
                    store(band, target + first, kept)
            else:
                for channel in range(inputs):
                    band.flat[target + channel] = maps.flat[source + channel] * is_inside


@inline
def _sum_tile(band: Floats, step: int, left: int, layer: Layer, block: int, sums: Floats) -> None:
    weights, terms = layer.weights, layer.weights.shape[1]
    a = b = c = d = e = f = load(layer.bias, block * SIMD_WIDTH)
    for term in range(terms):
        weight, at = load(weights, (block * terms + term) * SIMD_WIDTH), left * step + term
        a = multiply_add(splat(band[np.uintp(at)]), weight, a)
        b = multiply_add(splat(band[np.uintp(at + step)]), weight, b)
        c = multiply_add(splat(band[np.uintp(at + 2 * step)]), weight, c)
        d = multiply_add(splat(band[np.uintp(at + 3 * step)]), weight, d)
        e = multiply_add(splat(band[np.uintp(at + 4 * step)]), weight, e)
        f = multiply_add(splat(band[np.uintp(at + 5 * step)]), weight, f)
    for pixel, lanes in enumerate((a, b, c, d, e, f)):
        store(sums, pixel * SIMD_WIDTH, lanes)
