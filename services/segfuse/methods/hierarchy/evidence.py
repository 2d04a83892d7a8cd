"""The graph of the leaves: all that the image, the network and the ensemble say about them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse.core.arrays import Bytes, Doubles, Floats
from segfuse.core.runs import Runs
from segfuse.image.step_edges import find_step_edges
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.ensemble import CLUSTERS
from segfuse.methods.hierarchy.features import view_distance, view_vectors
from segfuse.methods.hierarchy.leaves import at_size_of, find_leaves
from segfuse.methods.hierarchy.pooling import border_sums, pool_bins, pool_vectors, region_sums
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.nn.edge_network import EdgePrediction

MAX_LOGIT = 12  # beyond which the network is only guessing how sure it is
WEIGHT_POWER = 6  # the power of its agreement with the edge map that is a member's weight


class Evidence(NamedTuple):
    leaves: Runs
    """Numbered from 0."""
    graph: RegionAdjacencyGraph
    weights: Doubles
    """Of the members."""


def gather(rgb: Bytes, prediction: EdgePrediction, members: Sequence[Runs]) -> Evidence:
    """The members and the network's maps may be of any size."""
    step_edges = find_step_edges(rgb)
    leaves = find_leaves(prediction.logits, rgb, step_edges)
    graph = graph_of(leaves, rgb, prediction, members, step_edges)
    weights = _member_weights(graph, len(members))
    weigh_members(graph, weights)
    add_contrasts(graph)
    return Evidence(leaves, graph, weights)


def graph_of(
    leaves: Runs, rgb: Bytes, prediction: EdgePrediction, members: Sequence[Runs], step_edges: Bytes
) -> RegionAdjacencyGraph:
    """The plain sums for any connected regions that are numbered from 0."""
    count = int(leaves.labels.max()) + 1
    lab = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), np.uint8)
    logits = at_size_of(rgb, prediction.logits).clip(-MAX_LOGIT, MAX_LOGIT)
    edge = np.float32(1) / (1 + np.exp(-logits))

    histograms = histograms_of(leaves, count, lab, members)
    means = [
        pool_vectors(leaves, count, maps) for maps in (prediction.embedding, *prediction.backbone)
    ]
    blocks = [region_sums(leaves, count, lab, logits, edge), *histograms, *means]
    views = np.cumsum([block.shape[1] for block in blocks], dtype=np.int32)
    pairs, borders = border_sums(leaves.decode(), count, rgb, logits, edge, step_edges)
    return RegionAdjacencyGraph(np.hstack(blocks), pairs, borders, views, len(histograms))


def histograms_of(leaves: Runs, count: int, lab: Bytes, members: Sequence[Runs]) -> list[Floats]:
    """Each leaf's histograms of the members' clusters, and those of its colours."""
    clusters = np.stack([member.decode().astype(np.uint8) for member in members], axis=-1)
    return [
        pool_bins(leaves, count, clusters - np.uint8(1), CLUSTERS),
        pool_bins(leaves, count, _colour_bins(lab), SIMD_WIDTH),
    ]


def _colour_bins(lab: Bytes) -> Bytes:
    levels = np.arange(256)
    chroma = np.clip(8 + np.sign(levels - 128) * np.abs(levels - 128) ** 0.6 * 0.8, 0, 15)
    table = np.stack([levels // 16, chroma, chroma], axis=-1).astype(np.uint8)
    return np.asarray(cv2.LUT(lab, table[None]), np.uint8)


def _member_weights(graph: RegionAdjacencyGraph, count: int) -> Doubles:
    """By how well each member's boundaries match the edge map (Dice)."""
    votes = graph.regions[:, SIMD_WIDTH : SIMD_WIDTH + count * CLUSTERS].reshape(
        -1, count, CLUSTERS
    )
    one, other = np.sqrt(votes / votes.sum(axis=2, keepdims=True))[graph.pairs.T]
    apart = np.maximum(1 - (one * other).sum(axis=2, dtype=np.float64), 0)
    length, edge = graph.borders[:, [column.LENGTH]], graph.borders[:, [column.EDGE]]
    shared, drawn = (edge * apart).sum(axis=0), (length * apart).sum(axis=0) + edge.sum()
    unscaled: Doubles = ((shared + 1) / (drawn + 1)) ** WEIGHT_POWER
    return unscaled / unscaled.mean()


def weigh_members(graph: RegionAdjacencyGraph, weights: Doubles) -> None:
    """Scale each member's histograms."""
    graph.regions[:, SIMD_WIDTH : SIMD_WIDTH + weights.size * CLUSTERS] *= weights.repeat(CLUSTERS)


@kernel
def add_contrasts(graph: RegionAdjacencyGraph) -> None:
    """Enter in each border how far apart its two sides are, in each view."""
    vectors = view_vectors(graph)
    for border, (first, second) in enumerate(graph.pairs):
        row = graph.borders[border]
        for view in range(graph.views.size - 1):
            distance = view_distance(graph, vectors, view, first, second)
            row[column.CONTRAST + view] = row[column.LENGTH] * distance
