"""A small U-shaped network that predicts where people would draw boundaries."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.threads import ALONE, Threads
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.nn.convolution import ForwardPass, fixed_point, floating_point, inside, maps_of
from segfuse.methods.nn.layers import Layers, Shorts

SCALES = 5
EMBEDDING_SCALE = 1  # a quarter of the image's size
CONTEXT_SCALE = 2  # an eighth
FEWEST_PIXELS = 40_000  # the network knows things at a photo's scale
MOST_ZOOM = 6
ROWS_PER_THREAD = 100  # of the image: with fewer, threads would mostly repeat each other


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


def network_input(rgb: Bytes) -> Shorts:
    """Luma and two colour differences, each of about unit spread, in fixed point."""
    levels = fixed_point(np.divide(np.arange(-128, 128)[:, None], [64, 24, 24], dtype=np.float32))
    return np.asarray(cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), levels[None]), np.int16)


def predict_edges(
    rgb: Bytes, layers: Layers, context: Floats | None = None, threads: Threads = ALONE
) -> EdgePrediction:
    """Run the network. `context` is what a backbone sees, at an eighth of the size."""
    network, maps, scales = ForwardPass(), maps_of(network_input(rgb)), []
    for scale in range(SCALES):
        maps = network.add(layers[f"halve.{scale}"], maps, stride=2)
        for name in sorted(name for name in layers if name.startswith(f"refine.{scale}.")):
            maps = network.add(layers[name], maps, added=maps)
        scales.append(maps)

    for scale in reversed(range(SCALES - 1)):
        maps = network.add(layers[f"lift.{scale}"], maps, added=scales[scale], rectify=False)
        if scale == CONTEXT_SCALE and context is not None:
            seen = maps_of(fixed_point(context))
            maps = network.add(layers["context"], seen, added=maps, rectify=False)
        maps = network.add(layers[f"blend.{scale}"], maps)
        if scale == EMBEDDING_SCALE:
            embedding = network.add(layers["embedding"], maps, rectify=False)
    # One output for each pixel of a 2x2 square.
    quarters = inside(network.add(layers["edges"], maps, rectify=False))

    count = min(threads.count, 1 + len(rgb) // ROWS_PER_THREAD)
    threads.share(partial(network.run, threads=count), range(count))
    logits = _unpacked(quarters, *rgb.shape[:2])
    return EdgePrediction(logits, floating_point(inside(embedding)))


def _unpacked(quarters: Shorts, height: int, width: int) -> Floats:
    pairs = quarters.view(np.int32)[..., :2].swapaxes(1, 2).copy()  # of pixels side by side
    return floating_point(pairs.view(np.int16).reshape(2 * len(pairs), -1)[:height, :width])
