"""From a result to its `Superpixels`."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.blas import one_blas_thread
from segfuse._runtime.jit import kernel
from segfuse._runtime.simd import SIMD_WIDTH
from segfuse.core.adjacency import distinct_pairs
from segfuse.core.arrays import (
    Bytes,
    Doubles,
    Floats,
    Indices,
    Ints,
    group_argmax,
    group_sums,
    narrowed,
    ranked,
)
from segfuse.core.components import find_root
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.linkage import joining_levels, pruned
from segfuse.core.runs import Runs
from segfuse.methods.analysis import Analysis
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.evidence import MAX_LOGIT, colour_histograms
from segfuse.methods.hierarchy.pooling import pool_vectors, region_sums
from segfuse.methods.selection.superpixels import Superpixels

MOST_PIXELS = 512 * 512  # a greater working size is reduced to so many
MOST_LEAVES = 1024
CELLS = 400  # of the grid along which a leaf is cut, if it is larger than two of them
REGIONS = 256
COMPONENTS = 2 * SIMD_WIDTH  # principal ones, kept of a descriptor
MAIN_COMPONENTS = 8  # of a backbone: they tell things apart, and the later ones their parts
COLOUR_SCALE = (1 / 48, 1 / 16, 1 / 16)  # of 8-bit Lab, so that distances are like an embedding's


@one_blas_thread()
def prepare(analysis: Analysis, hierarchy: Hierarchy) -> tuple[Runs, Superpixels | None]:
    """The leaves that outlines follow, and the superpixels. Flat zones need none."""
    if analysis.edges is None:
        return hierarchy.leaves, None
    tree = pruned(hierarchy, MOST_LEAVES)
    scale = min(1, math.sqrt(MOST_PIXELS / analysis.edges.size))
    size = [max(1, round(side * scale)) for side in analysis.edges.shape[::-1]]
    leaves = _resized(tree.leaves.decode(), size, cv2.INTER_NEAREST_EXACT)
    lab = np.asarray(cv2.cvtColor(_resized(analysis.working, size), cv2.COLOR_RGB2Lab), np.uint8)
    logits = _resized(analysis.edges, size).clip(-MAX_LOGIT, MAX_LOGIT)
    edge = np.float32(1) / (1 + np.exp(-logits))

    labels, owners = _cut_up(leaves)
    runs, count = Runs.encode(labels), owners.size
    sums = region_sums(runs, count, lab, logits, edge)
    areas = sums[:, column.AREA]
    means = sums / areas[:, None]
    embedding, *patches = analysis.embeddings
    descriptors = [
        means[:, column.LIGHT : column.BLUE_YELLOW + 1] * COLOUR_SCALE,
        pool_vectors(runs, count, embedding) / areas[:, None],
        _texture(runs, areas, lab),
        *(_backbone_views(runs, areas, *patches) if patches else ()),
    ]

    pairs, lengths, strengths = _borders(labels, count, edge)
    levels = joining_levels(tree.heights, owners[pairs]).clip(max=1)
    heights = joining_levels(tree.heights, np.column_stack([owners[:-1], owners[1:]])).clip(max=1)
    costs = (0.02 + levels) * (0.1 + strengths) / np.sqrt(lengths)
    groups = _group(pairs[np.argsort(costs, kind="stable")], np.sort(costs), areas / areas.sum())
    largest = group_argmax(groups, areas.astype(float))
    return tree.leaves, Superpixels(
        labels=narrowed(labels),
        shading=np.dstack([lab[..., 0], (logits * (127 / MAX_LOGIT) + 128).astype(np.uint8)]),
        areas=areas.copy(),
        centres=means[:, [column.Y, column.X]] + np.float32(0.5),
        frame=sums[:, column.FRAME].copy(),
        roughness=means[:, column.INNER_EDGE].copy(),
        descriptors=np.hstack(descriptors).astype(np.float16),
        descriptor_ends=np.cumsum(
            [descriptor.shape[1] for descriptor in descriptors], dtype=np.int32
        ),
        heights=heights.astype(np.float32),
        pairs=pairs,
        lengths=lengths.astype(np.float32),
        strengths=strengths.astype(np.float32),
        levels=levels.astype(np.float32),
        regions=ranked(largest[ranked(groups)[1]])[1],
    )


def _resized(image: NDArray[Any], size: list[int], how: int = cv2.INTER_AREA) -> NDArray[Any]:
    return cv2.resize(image, size, interpolation=how)


def _cut_up(leaves: Ints) -> tuple[Ints, Ints]:
    """The superpixels, in the order of their leaves, and each one's leaf."""
    height, width = leaves.shape
    side = math.ceil(math.sqrt(leaves.size / CELLS))
    rows, columns = (np.arange(length, dtype=np.int32) // side for length in (height, width))
    cells = rows[:, None] * (columns[-1] + 1) + columns
    is_large = np.bincount(leaves.ravel()) > 2 * side**2
    count = cells[-1, -1] + 1
    keys, labels = ranked(leaves * count + cells * is_large.take(leaves))
    return labels, (keys // count).astype(np.int32)


def _borders(labels: Ints, count: int, edge: Floats) -> tuple[Ints, Doubles, Doubles]:
    """The pairs of superpixels that touch, and each border's length and mean strength."""
    flat, width = labels.ravel(), labels.shape[1]
    beside = np.flatnonzero(flat[:-1] != flat[1:])
    beside = beside[beside % width != width - 1]
    above = np.flatnonzero(flat[:-width] != flat[width:])
    sides: Indices = np.concatenate([beside[:, None] + [0, 1], above[:, None] + [0, width]])
    pairs, which = distinct_pairs(flat.take(sides), count)
    lengths = np.bincount(which).astype(float)
    return pairs.copy(), lengths, group_sums(which, edge.take(sides) @ (0.5, 0.5)) / lengths


def _texture(superpixels: Runs, areas: Floats, lab: Bytes) -> Floats:
    """Histograms of colours. Their roots give Hellinger's distance."""
    histograms = colour_histograms(superpixels, areas.size, lab)
    roots = np.sqrt(histograms / areas[:, None])
    return 2.1 * _principal_components(roots - roots.mean(axis=0))


def _backbone_views(superpixels: Runs, areas: Floats, early: Floats, last: Floats) -> list[Floats]:
    def pooled(patches: Floats) -> Floats:
        rows, columns, channels = patches.shape
        reduced = _principal_components(patches.reshape(-1, channels)).reshape(rows, columns, -1)
        finer = _resized(2 * reduced, [3 * columns, 3 * rows], cv2.INTER_LINEAR)
        return pool_vectors(superpixels, areas.size, finer) / areas[:, None]

    meaning = pooled(last)
    lengths = np.linalg.norm(meaning, axis=1, keepdims=True) + np.float32(1e-6)
    return [pooled(early), 1.3 * meaning / lengths, meaning[:, -MAIN_COMPONENTS:]]


def _principal_components(centred: Floats) -> Floats:
    """Vectors along this picture's own main axes, of which the greatest is the last."""
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -COMPONENTS:]


@kernel
def _group(pairs: Ints, costs: Doubles, areas: Floats) -> Ints:
    """Merge until `REGIONS` are left. As in Ward's method, a cost grows with the smaller side."""
    parent, areas = np.arange(areas.size, dtype=np.int32), areas.copy()
    count, limit = areas.size, 1e-8
    while count > REGIONS:
        for border in range(len(pairs)):
            one, other = find_root(parent, pairs[border, 0]), find_root(parent, pairs[border, 1])
            size = areas[one] * areas[other] / (areas[one] + areas[other])
            if one != other and count > REGIONS and costs[border] * size**1.5 < limit:
                parent[other], count = one, count - 1
                areas[one] += areas[other]
        limit *= 1.5
    for item in range(parent.size):
        parent[item] = find_root(parent, item)
    return parent
