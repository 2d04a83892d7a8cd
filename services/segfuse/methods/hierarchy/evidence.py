"""The graph of the leaves: all that the image and the network say about them."""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse._runtime.threads import ALONE, Threads
from segfuse.core.arrays import Bytes, Floats
from segfuse.core.runs import Runs
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.features import descriptor_distance, descriptor_vectors
from segfuse.methods.hierarchy.leaves import at_size_of, find_leaves
from segfuse.methods.hierarchy.pooling import border_sums, count_bins, pool_vectors, region_sums
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph
from segfuse.methods.nn.edge_network import EdgePrediction

MAX_LOGIT = 12  # beyond which the network is only guessing how sure it is

_CHROMA = np.clip(8 + np.sign(_off := np.arange(256) - 128) * np.abs(_off) ** 0.6 * 0.8, 0, 15)
BINS = np.array([np.arange(256) // 16, _CHROMA + SIMD_WIDTH, _CHROMA + 2 * SIMD_WIDTH], np.uint8)


class Evidence(NamedTuple):
    """What is summed over regions and along borders."""

    rgb: Bytes
    lab: Bytes
    step_edges: Bytes
    logits: Floats
    edge: Floats
    """The probability of a boundary."""
    embeddings: tuple[Floats, ...]
    """Maps of any size."""

    @classmethod
    def of(cls, rgb: Bytes, step_edges: Bytes, prediction: EdgePrediction) -> "Evidence":
        lab = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), np.uint8)
        logits = at_size_of(rgb, prediction.logits).clip(-MAX_LOGIT, MAX_LOGIT)
        edge = np.float32(1) / (1 + np.exp(-logits))
        return cls(rgb, lab, step_edges, logits, edge, (prediction.embedding, *prediction.backbone))


def gather(
    rgb: Bytes, step_edges: Bytes, prediction: EdgePrediction, threads: Threads = ALONE
) -> tuple[Runs, RegionAdjacencyGraph]:
    """The leaves, numbered from 0, and their graph. The network's maps may be of any size."""
    leaves, evidence = threads.both(
        lambda: find_leaves(prediction.logits, rgb, step_edges),
        lambda: Evidence.of(rgb, step_edges, prediction),
    )
    graph = graph_of(leaves, evidence, threads)
    add_contrasts(graph)
    return leaves, graph


def graph_of(leaves: Runs, evidence: Evidence, threads: Threads = ALONE) -> RegionAdjacencyGraph:
    """The plain sums for any connected regions that are numbered from 0."""
    count, (rgb, lab, step_edges, logits, edge, embeddings) = int(leaves.labels.max()) + 1, evidence
    measured, descriptors = threads.both(
        lambda: (
            region_sums(leaves, count, lab, logits, edge),
            border_sums(leaves, count, rgb, logits, edge, step_edges),
        ),
        lambda: [
            colour_histograms(leaves, count, lab),
            *(pool_vectors(leaves, count, maps) for maps in embeddings),
        ],
    )
    sums, (pairs, borders) = measured
    blocks = [sums, *descriptors]
    starts = np.cumsum([block.shape[1] for block in blocks], dtype=np.int32)
    return RegionAdjacencyGraph(np.hstack(blocks), pairs, borders, starts)


def colour_histograms(leaves: Runs, count: int, lab: Bytes) -> Floats:
    """Each leaf's histograms of L, a and b, side by side. They add up to its area."""
    counts = np.zeros((count, 3 * SIMD_WIDTH), np.int32)
    count_bins(leaves, lab, BINS, counts)
    return np.divide(counts, 3, dtype=np.float32)


@kernel
def add_contrasts(graph: RegionAdjacencyGraph) -> None:
    """Enter in each border how far apart its two sides are, in each descriptor."""
    vectors = descriptor_vectors(graph)
    for border in range(len(graph.pairs)):
        row, first, second = graph.borders[border], graph.pairs[border, 0], graph.pairs[border, 1]
        for descriptor in range(graph.starts.size - 1):
            distance = descriptor_distance(graph, vectors, descriptor, first, second)
            row[column.CONTRAST + descriptor] = row[column.LENGTH] * distance
