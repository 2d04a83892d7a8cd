"""A network's convolutions, on `[y, x, channel]` maps in fixed point.

Threads share each layer by rows, and never wait for each other: one that needs a row which another
has not finished works it out too. Both write the same numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from segfuse._runtime.flags import acquire, release
from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH, load, store
from segfuse.core.arrays import Bytes, Floats, Ints
from segfuse.methods.nn.layers import GREATEST, ONE, TILE, Filters, Layer, Shorts, add_tile

MARGIN = 2  # columns of 0 on the left of a map, for the widest filter
PADDING = MARGIN + 2 * TILE + 2  # with those on its right, where the last tile may reach
MAPS_PER_BLOCK = 11  # as large as the first, which is what the edge network needs
TAKEN, DONE = 1, 2


class Convolution(NamedTuple):
    source: Shorts
    filters: Filters
    stride: int
    zoom: int
    """Each output fills a square of this side."""
    added: Shorts
    """Maps like the target, or without rows."""
    floor: int
    target: Shorts
    states: Bytes
    """Of the target's rows."""


class ForwardPass:
    """Convolutions, which are first all added and then run."""

    def __init__(self) -> None:
        self._convolutions: list[Convolution] = []
        self._room: Shorts = np.empty(0, np.int16)

    def add(
        self,
        layer: Layer,
        source: Shorts,
        *,
        stride: int = 1,
        added: Shorts | None = None,
        rectify: bool = True,
    ) -> Shorts:
        """The maps for its output plus those that are `added`, which may be twice as large."""
        assert layer.weight.shape[2] == source.shape[2]
        rows, columns = (-(-side // stride) for side in inside(source).shape[:2])
        if added is None:
            target = self._new_maps((rows, columns + PADDING, layer.filters.bias.size))
            added = target[:0]
        else:
            target = self._new_maps(added.shape)
        zoom = 1 if inside(target).shape[:2] == (rows, columns) else 2
        floor, states = 0 if rectify else -GREATEST, np.zeros(len(target), np.uint8)
        self._convolutions.append(
            Convolution(source, layer.filters, stride, zoom, added, floor, target, states)
        )
        return target

    def run(self, thread: int = 0, threads: int = 1) -> None:
        """When it returns, all maps are whole. Other threads may be running it too."""
        is_upwards = thread % 2  # two threads then meet in the middle, and keep their halves
        for each in self._convolutions:
            first = len(each.target) * (thread + is_upwards) // threads - is_upwards
            _convolve(each, first, -1 if is_upwards else 1)

    def _new_maps(self, shape: tuple[int, ...]) -> Shorts:
        """From one block, which malloc keeps. Many would go back to the system after each pass."""
        size = math.prod(shape)
        if size > self._room.size:
            self._room = np.empty(MAPS_PER_BLOCK * size, np.int16)
        maps, self._room = self._room[:size], self._room[size:]
        return maps.reshape(shape)


def maps_of(values: Shorts) -> Shorts:
    """From numbers that are in fixed point."""
    return np.pad(values, ((0, 0), (MARGIN, PADDING - MARGIN), (0, 0)))


def fixed_point(values: Floats) -> Shorts:
    return np.rint(values * ONE).clip(-GREATEST, GREATEST).astype(np.int16)


def floating_point(values: Shorts) -> Floats:
    return values.astype(np.float32) * np.float32(1 / ONE)


def inside(maps: Shorts) -> Shorts:
    return maps[:, MARGIN : MARGIN - PADDING]


@kernel
def _convolve(step: Convolution, first: int, direction: int) -> None:
    rows, columns, outputs = step.target.shape
    sums = np.empty(columns * outputs, np.int32)
    for turn in range(2 * rows):  # first the rows that nobody has taken, then those not done
        y = (first + direction * turn) % rows
        state = acquire(step.states, y)
        if state < (TAKEN if turn < rows else DONE):
            release(step.states, y, TAKEN)
            _sum_row(step, y, sums)
            added, row = step.added[y : y + 1].reshape(-1), step.target[y].reshape(-1)
            _write_row(sums, step.filters.bits, added, step.floor, row, outputs)
            release(step.states, y, DONE)


@inline
def _sum_row(step: Convolution, y: int, sums: Ints) -> None:
    (height, length, inputs), (weights, bias, _) = step.source.shape, step.filters
    side, width = weights.shape[1], step.target.shape[1] - PADDING
    for pixel in range(width + step.zoom * TILE):
        for first in range(0, bias.size, SIMD_WIDTH):
            store(sums, pixel * bias.size + first, load(bias, first))

    top, stride = y // step.zoom * step.stride - side // 2, step.stride * inputs
    for block in range(len(weights)):
        for row in range(max(top, 0), min(top + side, height)):
            start = (row * length + MARGIN - side // 2) * inputs
            for copy in range(step.zoom):
                for x in range(0, -(-width // step.zoom), TILE):
                    place = (x * step.zoom + copy) * bias.size + block * SIMD_WIDTH
                    add_tile(
                        (step.source, start + x * stride, stride),
                        weights[block, row - top],
                        (sums, place, step.zoom * bias.size),
                        2,
                    )


@inline
def _write_row(sums: Ints, bits: int, added: Shorts, floor: int, row: Shorts, outputs: int) -> None:
    start, end = MARGIN * outputs, row.size - (PADDING - MARGIN) * outputs
    target, added = row[start:end], added[start:end]
    for item in range(target.size):
        value = np.int32((sums[item] >> (bits & 31)) + (added[item] if added.size else 0))
        target[item] = min(max(value, np.int32(floor)), np.int32(GREATEST))
    for margin in (row[:start], row[end:]):
        for item in range(margin.size):
            margin[item] = 0
