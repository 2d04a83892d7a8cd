"""What the merge model is told about two touching regions."""

import math

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse._runtime.simd import SIMD_WIDTH, load, multiply_add, splat, total
from segfuse.core.arrays import Doubles, Floats
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.rag import RegionAdjacencyGraph

PHOTO = 481 * 321  # pixels in the photos that the model was fitted on

# The family of each feature, in order: of the smaller region, the larger, the pair, descriptors.
REGION = (*["shape"] * 6, *["edges"] * 3)
PAIR = (*["edges"] * 8, *["colour"] * 4, *["shape"] * 7)
DESCRIPTORS = ("colour", "embedding")
PER_DESCRIPTOR = 2

PERIMETER, OUTLINE, WEAKEST = range(3)
WIDE, HIGH, DEPTH = range(3)
REGION_FEATURES, PAIR_FEATURES = len(REGION), len(PAIR)
FIRST_DESCRIPTOR = 2 * REGION_FEATURES + PAIR_FEATURES
MEAN_EDGE = 2 * REGION_FEATURES + 1


def families(descriptors: int) -> list[str]:
    """Each feature's family. Descriptors beyond the usual ones are a backbone's."""
    named = [*DESCRIPTORS, *["backbone"] * (descriptors - len(DESCRIPTORS))]
    return [*REGION, *REGION, *PAIR, *(name for name in named for _ in range(PER_DESCRIPTOR))]


def describe_pairs(graph: RegionAdjacencyGraph, height: int, width: int) -> Floats:
    """`[border, feature]`. A small image counts as if it were enlarged to a photo's size."""
    zoom = math.sqrt(max(1, PHOTO / (height * width)))
    return describe_placed_pairs(graph, placements(graph.regions, height), zoom)


@kernel
def placements(moments: Floats | Doubles, height: int) -> Doubles:
    """How wide and high each region is, and how far down the image. From the columns up to `YY`."""
    placed = np.empty((len(moments), 3))
    for region, sums in enumerate(moments):
        area = sums[column.AREA]
        x, y = sums[column.X] / area, sums[column.Y] / area
        placed[region, WIDE] = math.sqrt(max(sums[column.XX] / area - x * x, 0)) + 1
        placed[region, HIGH] = math.sqrt(max(sums[column.YY] / area - y * y, 0)) + 1
        placed[region, DEPTH] = y / height
    return placed


@kernel
def describe_placed_pairs(graph: RegionAdjacencyGraph, placed: Doubles, zoom: float) -> Floats:
    outlines, vectors = _outlines(graph), descriptor_vectors(graph)
    own = np.empty((len(graph.regions), REGION_FEATURES), np.float32)
    for region in range(len(own)):
        _describe_region(graph.regions[region], outlines[region], placed[region], zoom, own[region])

    descriptors = graph.starts.size - 1
    features = np.empty(
        (len(graph.pairs), FIRST_DESCRIPTOR + PER_DESCRIPTOR * descriptors), np.float32
    )
    for border in range(len(features)):
        small, large = graph.pairs[border, 0], graph.pairs[border, 1]
        if graph.regions[small, column.AREA] > graph.regions[large, column.AREA]:
            small, large = large, small
        row, sums = features[border], graph.borders[border]
        for feature in range(REGION_FEATURES):
            row[feature], row[REGION_FEATURES + feature] = own[small, feature], own[large, feature]
        regions = graph.regions[small], graph.regions[large]
        _describe_pair(
            regions, (outlines[small], outlines[large]), sums, zoom, row[2 * REGION_FEATURES :]
        )
        for descriptor in range(descriptors):
            place = FIRST_DESCRIPTOR + PER_DESCRIPTOR * descriptor
            row[place] = descriptor_distance(graph, vectors, descriptor, small, large)
            row[place + 1] = sums[column.CONTRAST + descriptor] / sums[column.LENGTH]
    return features


@kernel
def descriptor_vectors(graph: RegionAdjacencyGraph) -> Floats:
    """Each region's means. Of the histograms the root, so that distances are Hellinger's."""
    vectors = np.empty(graph.regions.shape, np.float32)
    for region in range(len(vectors)):
        sums, vector = graph.regions[region], vectors[region]
        per_pixel = np.float32(1) / sums[column.AREA]
        for place in range(vector.size):
            vector[place] = sums[place] * per_pixel
        shares = vector[SIMD_WIDTH : graph.starts[1]]
        for place in range(shares.size):
            shares[place] = math.sqrt(shares[place])
    return vectors


@inline
def descriptor_distance(
    graph: RegionAdjacencyGraph, vectors: Floats, descriptor: int, first: int, second: int
) -> float:
    squares, width = splat(0), vectors.shape[1]
    for place in range(graph.starts[descriptor], graph.starts[descriptor + 1], SIMD_WIDTH):
        one, other = load(vectors, first * width + place), load(vectors, second * width + place)
        apart = multiply_add(one, splat(-1), other)
        squares = multiply_add(apart, apart, squares)
    return math.sqrt(total(squares))


@kernel
def _outlines(graph: RegionAdjacencyGraph) -> Floats:
    """The length of each region's borders, the edge strength along them, and its weakest one."""
    outlines = np.zeros((len(graph.regions), 3), np.float32)
    for region in range(len(outlines)):
        outlines[region, WEAKEST] = 1
    for border in range(len(graph.pairs)):
        length, edge = graph.borders[border, column.LENGTH], graph.borders[border, column.EDGE]
        for side in range(2):
            outline = outlines[graph.pairs[border, side]]
            outline[PERIMETER] += length
            outline[OUTLINE] += edge
            outline[WEAKEST] = min(outline[WEAKEST], edge / length)
    return outlines


@inline
def _describe_region(
    sums: Floats, outline: Floats, placed: Doubles, zoom: float, out: Floats
) -> None:
    area, perimeter = sums[column.AREA], outline[PERIMETER] + sums[column.FRAME]
    wide, high = placed[WIDE], placed[HIGH]
    out[0] = math.log(np.float32(min(area * zoom**2, PHOTO)))
    out[1] = math.sqrt(area) / perimeter
    out[2] = sums[column.FRAME] / perimeter
    out[3] = wide / (wide + high)
    out[4] = min(math.sqrt(area) / (wide + high), 2)
    out[5] = placed[DEPTH]
    out[6] = sums[column.INNER_LOGIT] / area
    out[7] = sums[column.INNER_EDGE] / area
    out[8] = outline[WEAKEST]


@inline
def _describe_pair(
    regions: tuple[Floats, Floats],
    outlines: tuple[Floats, Floats],
    sums: Floats,
    zoom: float,
    out: Floats,
) -> None:
    length, size = sums[column.LENGTH], math.sqrt(regions[1][column.AREA])
    out[0] = sums[column.LOGIT] / length
    out[1] = sums[column.EDGE] / length
    out[2] = sums[column.FAINT] / length
    out[3] = sums[column.CLEAR] / length
    out[4] = sums[column.STRONG] / length
    out[5] = (outlines[0][OUTLINE] - sums[column.EDGE]) / (outlines[0][PERIMETER] - length + 4)
    out[6] = (outlines[1][OUTLINE] - sums[column.EDGE]) / (outlines[1][PERIMETER] - length + 4)
    out[7] = sums[column.STEP_EDGE] / length
    out[8] = sums[column.COLOUR_STEP] / length
    out[9] = math.sqrt(abs(_apart(regions, column.LIGHT)))
    out[10] = math.sqrt(abs(_apart(regions, column.GREEN_RED)))
    out[11] = math.sqrt(abs(_apart(regions, column.BLUE_YELLOW)))
    out[12] = math.log(np.float32(min(length * zoom, 3000)))
    out[13] = length / (outlines[0][PERIMETER] + regions[0][column.FRAME])
    out[14] = length / (outlines[1][PERIMETER] + regions[1][column.FRAME])
    out[15] = min(length / math.sqrt(regions[0][column.AREA]), 10)
    out[16] = sums[column.UPRIGHT] / length
    out[17] = min(abs(_apart(regions, column.X)) / size, 3)
    out[18] = max(-3, min(_apart(regions, column.Y) / size, 3))


@inline
def _apart(regions: tuple[Floats, Floats], sum_: int) -> float:
    first, second = regions
    return first[sum_] / first[column.AREA] - second[sum_] / second[column.AREA]
