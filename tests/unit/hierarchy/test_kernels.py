"""The hierarchy's kernels against slow, obvious twins."""

from itertools import product

import cv2
import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

from segfuse import Hierarchy
from segfuse.core import Runs
from segfuse.image.step_edges import crisp_steps, find_step_edges
from segfuse.methods.hierarchy import features, tree
from segfuse.methods.hierarchy import rag as column
from segfuse.methods.hierarchy.evidence import Evidence, graph_of
from segfuse.methods.hierarchy.leaves import find_leaves
from segfuse.methods.hierarchy.merging import MOST_GROWTH, choose_merges, merge, weakest_first
from segfuse.methods.nn.edge_network import EdgePrediction
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes
from tests.unit.hierarchy import twins


@given(seeds, shapes)
def test_the_leaves_of_two_crisp_colours_are_its_shapes_whatever_the_edge_map(seed, shape):
    shown = blobs(seed, shape, values=2)
    rgb = np.uint8([[0, 0, 0], [90, 90, 90], [80, 100, 90]])[shown]
    logits = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    assert_array_equal(
        find_leaves(logits, rgb, find_step_edges(rgb)).decode() + 1, naive.components(shown)
    )


def test_leaves_meet_on_the_ridges_of_the_edge_map():
    rgb = np.random.default_rng(0).integers(100, 104, (30, 40, 3), dtype=np.uint8)
    y, x = np.indices((30, 40), np.float32)
    logits = np.abs(y - 15) / 100 - np.abs(x - 16.5)
    assert_array_equal(find_leaves(logits, rgb, find_step_edges(rgb)).decode(), x > 16)


@given(seeds, shapes)
def test_a_step_edge_is_where_four_pixels_in_a_line_have_two_colours(seed, shape):
    random = np.random.default_rng(seed)
    rgb = (60 * blobs(seed, shape, 4)[..., None] + random.integers(4, size=(*shape, 3))).astype(
        "u1"
    )
    for axis, found in enumerate(crisp_steps(rgb)):
        places = np.arange(shape[axis])
        line = [rgb.take(places + n, axis, mode="clip").astype(int) for n in (-1, 0, 1, 2)]
        apart = [[np.abs(one - other).sum(axis=2) for other in line[1:3]] for one in line]
        off = np.maximum(np.minimum(*apart[0]), np.minimum(*apart[3]))
        assert_array_equal(found, (apart[1][1] >= 16) & (16 * off <= apart[1][1]))


@given(st.lists(st.floats(-20, 20, width=32), max_size=50))
def test_borders_are_taken_from_the_weakest_to_the_strongest(logits):
    order = weakest_first(np.float32(logits))
    assert sorted(order) == list(range(len(logits)))
    assert [logits[border] for border in order] == sorted(logits)


class Scene:
    """Random evidence, and the graph of any regions over it."""

    def __init__(self, seed, shape):
        random = np.random.default_rng(seed)
        small = [-(-side // 2) for side in shape]
        self.shape, self.leaves = shape, naive.components(blobs(seed, shape, 9)) - 1
        self.rgb = random.integers(256, size=(*shape, 3), dtype=np.uint8)
        logits, embedding = random.normal(size=shape), random.normal(size=(*small, 16))
        self.prediction = EdgePrediction(logits.astype(np.float32), embedding.astype(np.float32))
        self.under = np.ix_(*(np.arange(n) * k // n for n, k in zip(shape, small, strict=True)))

    def graph(self, regions):
        evidence = Evidence.of(self.rgb, find_step_edges(self.rgb), self.prediction)
        return graph_of(Runs.encode(regions), evidence)

    def rounds(self):
        return merge(
            self.graph(self.leaves), self.shape, lambda of: of[:, features.MEAN_EDGE] - 0.5
        )


@given(seeds, shapes)
def test_a_graph_holds_the_sums_over_its_regions_and_borders(seed, shape):
    scene = Scene(seed, shape)
    graph, (y, x) = scene.graph(scene.leaves), np.indices(shape)
    light = cv2.cvtColor(scene.rgb, cv2.COLOR_RGB2Lab)[..., 0] - 128.0
    summed = {
        column.AREA: np.ones(shape),
        column.X: x,
        column.YY: y**2,
        column.FRAME: np.sum([y == 0, x == 0, y == shape[0] - 1, x == shape[1] - 1], axis=0),
        column.LIGHT: light,
        column.INNER_LOGIT: scene.prediction.logits,
        graph.starts[0] + 9: ((light + 128) // 16 == 9) / 3,
        graph.starts[-1] - 1: scene.prediction.embedding[..., -1][scene.under],
    }
    for place, values in summed.items():
        expected = np.bincount(scene.leaves.ravel(), values.ravel())
        assert_allclose(graph.regions[:, place], expected, rtol=1e-5, atol=1e-3)
    lengths = np.zeros((len(graph.regions),) * 2)
    lengths[tuple(graph.pairs.T)] = graph.borders[:, column.LENGTH]
    assert_array_equal(lengths, np.triu(naive.borders(scene.leaves), 1))


@settings(max_examples=20)
@given(seeds, shapes)
def test_a_merged_graph_is_described_as_one_made_afresh(seed, shape):
    scene = Scene(seed, shape)
    regions = scene.leaves
    for each in scene.rounds():
        afresh = scene.graph(regions)
        ours, theirs = (np.lexsort(graph.pairs.T) for graph in (each.graph, afresh))
        assert_array_equal(each.graph.pairs[ours], afresh.pairs[theirs])
        described = features.describe_pairs(afresh, *shape)
        assert described.shape[1] == len(features.families(afresh.starts.size - 1))
        assert_allclose(each.features[ours], described[theirs], 1e-3, 0.05)
        regions = each.owners[regions]
    assert regions.max() == 0


@given(seeds, shapes)
def test_the_tree_is_the_single_linkage_of_the_merges(seed, shape):
    scene = Scene(seed, shape)
    count, rounds = scene.leaves.max() + 1, list(scene.rounds())
    found = tree.hierarchy_of(Runs.encode(scene.leaves), rounds)
    assert np.unique(found.heights).size == count - 1

    logits, owner = np.where(np.eye(count), -np.inf, np.inf), np.arange(count)
    for each in rounds:
        for border in each.merged:
            one, other = (owner == side for side in each.graph.pairs[border])
            inner = [logits[np.ix_(side, side)].max() for side in (one, other)]
            logits[np.ix_(one, other)] = logits[np.ix_(other, one)] = max(
                each.logits[border], *inner
            )
        if count > 1:  # closes the pairs that this round joined through a third region
            logits = (
                squareform(cophenet(linkage(squareform(logits.clip(-9, 9) + 9, checks=False)))) - 9
            )
        owner = each.owners[owner]
    place = np.empty(count, int)
    place[scene.leaves] = found.leaves.decode() - 1
    for one, other in product(range(count), repeat=2):
        if place[one] < place[other]:
            level = found.heights[place[one] : place[other]].max()
            assert_allclose(level, 1 / (1 + np.exp(-logits[one, other])), atol=1e-6)


@settings(max_examples=100)
@given(seeds, st.sampled_from([1, 2, 5, 60, 200]))
def test_a_round_merges_in_order_and_a_grown_region_waits(seed, count):
    random = np.random.default_rng(seed)
    areas = random.choice([1, 1, 2, 2, 3, 4, 40], count)  # ties, and growth of exactly the limit
    pairs = np.int32(np.triu_indices(count, 1)).T
    pairs = pairs[pairs[:, 1] - pairs[:, 0] <= 4]  # a strip, full of cycles
    weakest = random.permutation(len(pairs))[: random.integers(len(pairs) + 1)]
    regions = np.zeros((count, column.AREA + 1), np.float32)
    regions[:, column.AREA] = areas
    borders = np.zeros((len(pairs), 0), np.float32)
    graph = column.RegionAdjacencyGraph(regions, pairs, borders, np.zeros(1, np.int32))

    merged, owners = choose_merges(graph, weakest, np.zeros(count, bool))
    expected = twins.choose_merges(areas, pairs, weakest, MOST_GROWTH)
    assert (merged.tolist(), owners.tolist()) == expected
    assert_array_equal(regions[:, column.AREA], areas)


@settings(max_examples=100)
@given(seeds, shapes, st.sampled_from([0, 1, 4, 12, 40]), st.booleans())
def test_a_redrawn_tree_joins_touching_pieces_as_their_leaves_were_joined(
    seed, shape, min_piece, masked
):
    random, count = np.random.default_rng(seed), 9
    heights = random.permutation(np.arange(1, count)) / count
    before = Hierarchy(Runs.encode(np.arange(1, count + 1, dtype=np.int32)[None]), heights)
    drawing = blobs(seed, shape, count)  # in which leaves have split, vanished or newly met
    if masked:
        drawing *= blobs(seed + 1, shape) != 2
    rgb = random.integers(32, size=(*shape, 3), dtype=np.uint8)  # close, so that likeness counts
    pieces, tied = twins.absorb_small_pieces(drawing, rgb, min_piece, tree.LIKENESS)
    assume(not tied)

    found = tree.redrawn(before, Runs.encode(drawing), rgb, min_piece)
    assert_array_equal(naive.in_reading_order(found.leaves.decode()), pieces)
    for level in (1e-6, *heights - 1e-6, *heights + 1e-6, 1):
        expected = twins.redrawn_cut(heights, drawing, pieces, level)
        assert_array_equal(naive.in_reading_order(found.cut(level=level)), expected)
