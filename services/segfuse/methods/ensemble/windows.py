"""Clustering an image's pixels by the colour histograms of the windows around them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import Bytes, Indices
from segfuse.methods.ensemble.colour import ColourSpace, bin_table, colour_codes
from segfuse.methods.ensemble.histogram_kmeans import cluster_pixels
from segfuse.methods.ensemble.histograms import MARGIN, complexity, sample_histograms

SAMPLES = 1056  # windows that centres are fitted on; a power of two would alias in the cache


class Clustering(NamedTuple):
    """The arguments of `Windows.cluster`: some k-means on the same histograms."""

    space: ColourSpace
    levels: int
    counts: Sequence[int]
    seed: Sequence[int]


class Windows:
    """The window around each pixel of an image."""

    def __init__(self, rgb: Bytes) -> None:
        self.shape = rgb.shape[:2]
        self.codes = np.pad(colour_codes(rgb), MARGIN, mode="symmetric")

    def cluster(
        self, space: ColourSpace, levels: int, counts: Sequence[int], seed: Sequence[int]
    ) -> Bytes:
        """For each cluster count, a map of each pixel's cluster from 1, with spare last columns."""
        table = bin_table(space, levels)
        return cluster_pixels(self.codes, table, levels**3, self.drawn(seed), np.array(counts))

    def complexity(self) -> float:
        """The paper's measure of how varied the image is, from evenly spread windows."""
        pixels = np.linspace(0, math.prod(self.shape) - 1, 2 * SAMPLES).astype(np.intp)
        bins = bin_table("rgb", 5).take(self.codes)
        return complexity(sample_histograms(bins, 5**3, self._at(pixels)))

    def drawn(self, seed: Sequence[int]) -> Indices:
        """The windows to fit centres on."""
        return self._at(np.random.default_rng(seed).integers(math.prod(self.shape), size=SAMPLES))

    def _at(self, pixels: Indices) -> Indices:
        return pixels + pixels // self.shape[1] * (2 * MARGIN)
