"""What a picture says of some classes, for each leaf of its hierarchy.

Each class's share diffuses over the graph of the leaves, and strong contours stop it, as in the
random walker of Grady (2006). Diffusion alone would wear away whatever is small or hard to see.
So the share diffuses once more, as if there were no contours, and the evidence is the difference.
Where the picture shows nothing, that is nil.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from segfuse._runtime.jit import kernel
from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.arrays import Bools, Doubles, Floats, Ints
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.linkage import joining_levels
from segfuse.core.properties import centroids
from segfuse.image.pyramid import picked
from segfuse.methods.refinement.shares import Share, resized

NEAR, FAR = 0.04, 0.4  # how far shares diffuse, in sides of a square with the picture's area
OPACITY = 25  # a contour at level t lets exp(-OPACITY * t) through
GAIN = 6  # of the evidence, against a share of 1
MOST_SUPPORT = 2  # enough to turn one voter, and no more
# Outlines cease to be coarse as the contours under them, against those under snapped ones, rise:
COARSE = 0.3, 0.45
ROUGH = 0.9, 1.0  # and to be rough, as this share of them lies on the borders of leaves
JUDGED_PIXELS, TOLERANCE = 400 * 400, 1.5  # the size at which they are judged; pixels there


class Evidence(NamedTuple):
    """Tables are `[class, leaf]`."""

    nearby: Floats
    """The class's share around the leaf, on its side of the contours."""
    support: Floats
    """For the class to take the leaf, which contours enclose with it."""
    coarseness: float
    """From 0, if the classes' outlines run along contours, to 1, if they take no notice of them."""
    roughness: float
    """1, unless the outlines already are the borders of leaves."""


def gather(
    shares: Iterable[Share], classes: Ints, leaves: Ints, tree: Hierarchy, contours: Floats
) -> Evidence:
    """`classes` has each pixel's own, and `leaves` are the tree's, decoded."""
    count = int(tree.leaves.labels.max()) + 1
    sums = np.stack([_pool(each.values, leaves[each.window], count) for each in shares], axis=1)
    graph, side = _LeafGraph.of(tree), math.sqrt(leaves.size)
    nearby = graph.diffuse(sums, NEAR * side, OPACITY)
    enclosed, plain = (graph.diffuse(sums, FAR * side, opacity) for opacity in (OPACITY, 0))

    snapped = nearby.argmax(axis=0).astype(np.int32)
    coarseness, roughness = _judge_outlines(classes, snapped, leaves, contours)
    # A class that is everywhere, such as the background, would be in the leaf by chance too.
    surprise = np.maximum(enclosed - plain, 0) * (1 - plain)
    support = (1 - coarseness) * np.minimum(GAIN * surprise, MOST_SUPPORT)
    return Evidence(nearby, support, coarseness, roughness)


class _LeafGraph(NamedTuple):
    areas: Doubles
    pairs: Ints
    conductances: Doubles
    """Each border's length over the distance across it, as in the method of finite volumes."""
    levels: Doubles

    @classmethod
    def of(cls, tree: Hierarchy) -> "_LeafGraph":
        leaves = LabelMap.numbered(tree.leaves)
        _, pairs, lengths = region_graph(run_graph(leaves.runs), leaves.runs.labels)
        visible = pairs[:, 0] != VOID
        pairs, lengths = pairs[visible], lengths[visible]
        one, other = centroids(leaves)[pairs.T]
        conductances = lengths / np.linalg.norm(one - other, axis=1).clip(1)
        areas = leaves.areas.clip(1).astype(np.float64)
        return cls(areas, pairs, conductances, joining_levels(tree.heights, pairs))

    def diffuse(self, sums: Doubles, reach: float, opacity: float) -> Floats:
        """Solve (areas + reach² Laplacian) shares = sums, which are `[leaf, class]`."""
        weights = reach**2 * self.conductances * np.exp(-opacity * self.levels)
        upper = sparse.coo_array((weights, self.pairs.T), shape=(self.areas.size,) * 2)
        links = upper + upper.T
        system = sparse.diags_array(self.areas + links.sum(axis=0)) - links
        shares = splu(system.tocsc(), "MMD_AT_PLUS_A").solve(sums)
        return np.ascontiguousarray(shares.T.clip(0, 1), np.float32)


def _judge_outlines(
    classes: Ints, snapped: Ints, leaves: Ints, contours: Floats
) -> tuple[float, float]:
    """The coarseness and the roughness of some classes. `snapped` has a class for each leaf."""
    scale = min(1, math.sqrt(JUDGED_PIXELS / leaves.size))
    shape = tuple(max(1, round(side * scale)) for side in leaves.shape)
    strength = np.asarray(cv2.GaussianBlur(resized(contours, shape), (0, 0), TOLERANCE), np.float32)
    leaves, given = picked(leaves, shape), _outlines(picked(classes, shape))
    attainable = _mean(strength, _outlines(snapped[leaves]))
    fit = _mean(strength, given) / attainable if attainable else 1
    exactness = _mean(_outlines(leaves), given)
    return float(np.interp(fit, COARSE, (1, 0))), float(np.interp(exactness, ROUGH, (1, 0)))


def _outlines(labels: Ints) -> Bools:
    outlines: Bools = np.diff(labels, axis=0, append=labels[-1:]) != 0
    outlines |= np.diff(labels, axis=1, append=labels[:, -1:]) != 0
    return outlines


def _mean(values: Floats | Bools, where: Bools) -> float:
    return float(values[where].sum() / max(1, np.count_nonzero(where)))


@kernel
def _pool(values: Floats, leaves: Ints, count: int) -> Doubles:
    sums = np.zeros(count)
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            sums[np.uint32(leaves[y, x])] += values[y, x]
    return sums
