"""The vector that describes a place. A superpixel gathers pixels whose vectors lie close."""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.jit import inline
from segfuse._runtime.simd import SIMD_WIDTH, load, multiply_add, splat, store, total
from segfuse.core.arrays import Bytes, Floats
from segfuse.methods.analysis import Analysis

# The entries of a vector. The first is 1, so that a sum of vectors starts with its area.
AREA, X, Y, LIGHT, GREEN_RED, BLUE_YELLOW, EDGE = range(7)
EMBEDDING = SIMD_WIDTH
FEATURES = 2 * SIMD_WIDTH

COLOUR_WEIGHTS = 0.7, 2.0, 2.0  # of the levels of 8-bit Lab, whose lightness is stretched
EDGE_WEIGHT = 100
EMBEDDING_WEIGHT = 60
SMOOTHING = 0.7  # pixels
FRAME = 8  # working pixels


class FeatureMaps(NamedTuple):
    lab: Bytes
    """At the picture's size."""
    edges: Floats
    """Weighted, at any size."""
    embedding: Floats
    """The same."""
    per_pixel: float
    """The weight of a pixel's distance."""

    @classmethod
    def of(cls, analysis: Analysis, per_pixel: float) -> "FeatureMaps":
        lab = np.asarray(cv2.cvtColor(analysis.picture.rgb, cv2.COLOR_RGB2Lab), np.uint8)
        if analysis.edges is None:  # flat zones, which their colours describe exactly
            nothing = np.zeros((1, 1), np.float32), np.zeros((1, 1, SIMD_WIDTH), np.float32)
            return cls(lab, *nothing, per_pixel)
        cv2.GaussianBlur(lab, (0, 0), SMOOTHING, lab)
        edges = EDGE_WEIGHT * (1 + np.tanh(_without_frame(analysis.edges, FRAME) / 2)) / 2
        embedding = EMBEDDING_WEIGHT * _without_frame(analysis.embeddings[0], FRAME // 4)
        return cls(lab, edges, embedding, per_pixel)


def _without_frame(maps: Floats, margin: int) -> Floats:
    """The network sees edges along the picture's frame, which would draw strips there."""
    if min(maps.shape[:2]) <= 4 * margin:
        return maps
    rows, columns = (np.arange(side).clip(margin, side - 1 - margin) for side in maps.shape[:2])
    return maps.take(rows, axis=0).take(columns, axis=1)


@inline
def describe_place(maps: FeatureMaps, y: float, x: float, vector: Floats) -> None:
    """Fill in all but the colour."""
    vector[AREA], vector[X], vector[Y] = 1, x * maps.per_pixel, y * maps.per_pixel
    y, x = (y + 0.5) / maps.lab.shape[0], (x + 0.5) / maps.lab.shape[1]
    vector[EDGE] = maps.edges[int(y * maps.edges.shape[0]), int(x * maps.edges.shape[1])]

    rows, columns, _ = maps.embedding.shape
    blend = splat(0)
    for row, height in _neighbours(y, rows):
        for column, width in _neighbours(x, columns):
            corner = load(maps.embedding, (row * columns + column) * SIMD_WIDTH)
            blend = multiply_add(corner, splat(height * width), blend)
    store(vector, EMBEDDING, blend)


@inline
def _neighbours(place: float, count: int) -> tuple[tuple[int, float], tuple[int, float]]:
    """The two samples around a place from 0 to 1, with their weights in a linear interpolation."""
    at = max(place * count - 0.5, 0.0)
    onward = at - int(at)
    return (int(at), 1 - onward), (min(int(at) + 1, count - 1), onward)


@inline
def squared_distance(vectors: Floats, one: int, others: Floats, other: int) -> float:
    """Between two rows of vectors."""
    squares = splat(0)
    for first in range(0, FEATURES, SIMD_WIDTH):
        here, there = load(vectors, one * FEATURES + first), load(others, other * FEATURES + first)
        difference = multiply_add(here, splat(-1), there)
        squares = multiply_add(difference, difference, squares)
    return float(total(squares))
