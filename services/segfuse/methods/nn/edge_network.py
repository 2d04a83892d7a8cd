"""A small U-shaped network that predicts where people would draw boundaries."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH, load, multiply_add, splat, store
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.nn.layers import Layers

SCALES = 5
EMBEDDING_SCALE = 1  # a quarter of the image's size
CONTEXT_SCALE = 2  # an eighth
FEWEST_PIXELS = 40_000  # the network knows things at a photo's scale
MOST_ZOOM = 6


class EdgePrediction(NamedTuple):
    logits: Floats
    """(H, W): the logit of a boundary beside each pixel."""
    embedding: Floats
    """At a quarter of the size: vectors that lie close together within one region."""
    backbone: tuple[Floats, ...] = ()
    """More such maps, of any size."""
    patches: tuple[Floats, ...] = ()
    """A backbone's own features, which selecting compares."""


def zoom_for(shape: Sequence[int]) -> float:
    """How much an image must be enlarged for the network to make sense of it."""
    return min(max(1, math.sqrt(FEWEST_PIXELS / (shape[0] * shape[1]))), MOST_ZOOM)


def upsample_if_small(rgb: Bytes) -> Bytes:
    if (zoom := zoom_for(rgb.shape)) == 1:
        return rgb
    size = round(rgb.shape[1] * zoom), round(rgb.shape[0] * zoom)
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC), np.uint8)


def network_input(rgb: Bytes) -> Floats:
    """Luma and two colour differences, each of about unit spread."""
    levels = np.divide(np.arange(-128, 128)[:, None], [64, 24, 24], dtype=np.float32)
    return np.asarray(cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), levels[None]), np.float32)


def predict_edges(rgb: Bytes, layers: Layers, context: Floats | None = None) -> EdgePrediction:
    """Run the network. `context` is what a backbone sees, at an eighth of the size."""
    maps, scales = network_input(rgb), []
    for scale in range(SCALES):
        maps = layers[f"halve.{scale}"](maps, stride=2)
        for name in sorted(name for name in layers if name.startswith(f"refine.{scale}.")):
            maps = layers[name](maps, residual=True)
        scales.append(maps)

    for scale in reversed(range(SCALES - 1)):
        _add_doubled(scales[scale], layers[f"lift.{scale}"](maps, rectify=False))
        if scale == CONTEXT_SCALE and context is not None:
            scales[scale] += layers["context"](context, rectify=False)
        maps = layers[f"blend.{scale}"](scales[scale])
        if scale == EMBEDDING_SCALE:
            embedding = layers["embedding"](maps, rectify=False)

    quarters = layers["edges"](maps, rectify=False)  # one output for each pixel of a 2x2 square
    logits = np.empty(rgb.shape[:2], np.float32)
    for quarter, (y, x) in enumerate(np.ndindex(2, 2)):
        part = logits[y::2, x::2]
        part[:] = quarters[: part.shape[0], : part.shape[1], quarter]
    return EdgePrediction(logits, embedding)


@kernel
def _add_doubled(fine: Floats, coarse: Floats) -> None:
    height, width, channels = fine.shape
    for y in range(height):
        for x in range(width):
            target = (y * width + x) * channels
            source = (y // 2 * coarse.shape[1] + x // 2) * channels
            for first in range(0, channels, SIMD_WIDTH):
                added = load(coarse, source + first)
                store(
                    fine, target + first, multiply_add(added, splat(1), load(fine, target + first))
                )
