"""Small watershed superpixels that follow the image's edges, on which members are drawn.

A window that straddles an edge looks like neither side, so k-means on local histograms draws a
halo along each edge, and each member puts it somewhere else. Giving every superpixel the cluster
that most of its pixels have brings the members' boundaries together on the edge itself.
"""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.jit import inline, kernel, read_only
from segfuse.core.adjacency import AdjacencyGraph, region_graph, run_graph
from segfuse.core.arrays import Bytes, Indices, Ints
from segfuse.core.components import label_components
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.image.watershed import flood

SPACING = 6
BLOCK = 320  # side of the parts that are flooded in turn: a larger flood would miss the cache
OVERLAP = 12  # of the blocks, so that superpixels cross between them undisturbed


class Superpixels(NamedTuple):
    """Superpixels numbered from 0 in reading order."""

    pixels: Ints
    """(H, W): each pixel's superpixel."""
    runs: Runs
    graph: AdjacencyGraph

    @classmethod
    def of(cls, rgb: Bytes, spacing: int) -> "Superpixels":
        """A watershed from the flattest pixel in each square of a grid."""
        seeds = _flattest_pixels(rgb, spacing)
        planted = np.zeros(rgb.shape[:2], np.int32)
        planted.flat[seeds] = np.arange(1, seeds.size + 1)
        runs = Runs.encode(_flood_by_blocks(planted, rgb))
        graph = run_graph(runs)
        runs = runs._replace(labels=label_components(graph, runs.labels, 0) - 1)
        return cls(runs.decode(), runs, region_graph(graph, runs.labels))


@kernel
def draw_on_superpixels(superpixels: Superpixels, clusters: Ints, min_region: int) -> Runs:
    """The cleaned, 4-connected regions that superpixels make with a cluster each."""
    regions = label_components(superpixels.graph, clusters, min_region)
    run_regions = np.empty_like(superpixels.runs.labels)
    for run, superpixel in enumerate(superpixels.runs.labels):
        run_regions[run] = regions[np.uint32(superpixel)]
    return relabel(superpixels.runs, run_regions)


@kernel
def majority(superpixels: Superpixels, clusters: Bytes, cluster_count: int) -> Ints:
    """Each superpixel's commonest cluster in a map, whose rows may be wider than ours."""
    pixels, count = superpixels.pixels, superpixels.graph.areas.size
    votes = np.zeros((count, cluster_count + 1), np.int32)
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            votes[np.uint32(pixels[y, x]), clusters[y, x]] += 1
    winners = np.empty(count, np.int32)
    for superpixel in range(count):
        winners[superpixel] = commonest(votes[superpixel])
    return winners


@inline
def commonest(votes: Ints) -> int:
    """The cluster, from 1, with the most votes. The first wins a tie."""
    best = 0
    for cluster in range(1, votes.size):  # with no branch to mispredict
        best = max(best, votes[cluster] << 8 | 255 - cluster)
    return 255 - (best & 255)


def _flood_by_blocks(planted: Ints, rgb: Bytes) -> Ints:
    grown = np.empty_like(planted)
    for top, left in product(*(range(0, side, BLOCK) for side in planted.shape)):
        y, x = max(top - OVERLAP, 0), max(left - OVERLAP, 0)
        around = np.s_[y : top + BLOCK + OVERLAP, x : left + BLOCK + OVERLAP]
        block = planted[around].copy()
        seeds = np.flatnonzero(block)
        in_grid_order = seeds[np.argsort(block.flat[seeds])]
        flood(block, read_only(np.ascontiguousarray(rgb[around])), in_grid_order, block.size)
        grown[top:, left:][:BLOCK, :BLOCK] = block[top - y :, left - x :][:BLOCK, :BLOCK]
    return grown


def _flattest_pixels(rgb: Bytes, spacing: int) -> Indices:
    height, width = rgb.shape[:2]
    spread = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).astype(np.uint16)
    rows, columns = -(-height // spacing), -(-width // spacing)
    # Among equals the middle of a square wins, so that flat areas get even superpixels.
    from_middle = np.abs(2 * np.arange(spacing) - spacing + 1).astype(np.uint16)
    roughness = np.full((rows * spacing, columns * spacing), 1000, np.uint16)
    roughness[:height, :width] = spread[..., 0] + spread[..., 1] + spread[..., 2]
    squares = roughness.reshape(rows, spacing, columns, spacing).swapaxes(1, 2)
    ranks = squares * np.uint16(4 * spacing) + (from_middle[:, None] + from_middle)
    y, x = np.divmod(ranks.reshape(rows, columns, -1).argmin(axis=2), spacing)
    y, x = y + spacing * np.arange(rows)[:, None], x + spacing * np.arange(columns)
    return (y * width + x).ravel()
