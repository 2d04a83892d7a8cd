"""The graph of the leaves: all that the image and the network say about them."""

import cv2
import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse.core.arrays import Bytes, Floats
from segfuse.core.runs import Runs
from segfuse.image.step_edges import find_step_edges
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.features import view_distance, view_vectors
from segfuse.methods.hierarchy.leaves import at_size_of, find_leaves
from segfuse.methods.hierarchy.pooling import border_sums, pool_bins, pool_vectors, region_sums
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.nn.edge_network import EdgePrediction

MAX_LOGIT = 12  # beyond which the network is only guessing how sure it is


def gather(rgb: Bytes, prediction: EdgePrediction) -> tuple[Runs, RegionAdjacencyGraph]:
    """The leaves, numbered from 0, and their graph. The network's maps may be of any size."""
    step_edges = find_step_edges(rgb)
    leaves = find_leaves(prediction.logits, rgb, step_edges)
    graph = graph_of(leaves, rgb, prediction, step_edges)
    add_contrasts(graph)
    return leaves, graph


def graph_of(
    leaves: Runs, rgb: Bytes, prediction: EdgePrediction, step_edges: Bytes
) -> RegionAdjacencyGraph:
    """The plain sums for any connected regions that are numbered from 0."""
    count = int(leaves.labels.max()) + 1
    lab = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), np.uint8)
    logits = at_size_of(rgb, prediction.logits).clip(-MAX_LOGIT, MAX_LOGIT)
    edge = np.float32(1) / (1 + np.exp(-logits))

    histograms = colour_histograms(leaves, count, lab)
    means = [
        pool_vectors(leaves, count, maps) for maps in (prediction.embedding, *prediction.backbone)
    ]
    blocks = [region_sums(leaves, count, lab, logits, edge), histograms, *means]
    views = np.cumsum([block.shape[1] for block in blocks], dtype=np.int32)
    pairs, borders = border_sums(leaves.decode(), count, rgb, logits, edge, step_edges)
    return RegionAdjacencyGraph(np.hstack(blocks), pairs, borders, views, 1)


def colour_histograms(leaves: Runs, count: int, lab: Bytes) -> Floats:
    """Each leaf's histograms of L, a and b, side by side."""
    levels = np.arange(256)
    chroma = np.clip(8 + np.sign(levels - 128) * np.abs(levels - 128) ** 0.6 * 0.8, 0, 15)
    table = np.stack([levels // 16, chroma, chroma], axis=-1).astype(np.uint8)
    return pool_bins(leaves, count, np.asarray(cv2.LUT(lab, table[None]), np.uint8), SIMD_WIDTH)


@kernel
def add_contrasts(graph: RegionAdjacencyGraph) -> None:
    """Enter in each border how far apart its two sides are, in each view."""
    vectors = view_vectors(graph)
    for border, (first, second) in enumerate(graph.pairs):
        row = graph.borders[border]
        for view in range(graph.views.size - 1):
            distance = view_distance(graph, vectors, view, first, second)
            row[column.CONTRAST + view] = row[column.LENGTH] * distance
