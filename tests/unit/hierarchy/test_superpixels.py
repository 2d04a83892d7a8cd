"""What superpixels promise, and the graph and the tree as other libraries read them."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.cluster import hierarchy as scipy_trees
from scipy.sparse.csgraph import connected_components
from skimage.measure import label
from sklearn.cluster import AgglomerativeClustering

import segfuse
from segfuse import InputError
from segfuse.methods.superpixels.borders import RING, _can_spare
from tests.hierarchies import layered_results
from tests.unit.engine.naive import blobs, seeds


@pytest.fixture(scope="module")
def image(photo):
    return segfuse.read_image(photo)


@pytest.fixture(scope="module")
def result(image):
    return segfuse.segment(image)


def assert_regions(labels, count):
    assert labels.dtype == np.int32
    assert_array_equal(np.unique(labels[labels > 0]), np.arange(1, count + 1))
    assert label(labels, connectivity=1).max() == count


def assert_same_partition(one, other):
    assert len({*zip(one, other, strict=True)}) == len({*one}) == len({*other})


@pytest.mark.parametrize("count", [1, 2, 300, 2000, 5000, 60_000])
def test_a_photo_has_as_many_connected_superpixels_as_asked(result, count):
    assert_regions(result.superpixels(count), count)


@settings(max_examples=30)
@given(
    seeds,
    st.tuples(st.integers(1, 70), st.integers(1, 70)),
    st.sampled_from([16, 512]),
    st.sampled_from([0, 10, 1000]),
    st.booleans(),
    st.booleans(),
)
def test_so_has_any_picture(image, seed, shape, size, compactness, masked, flat):
    valid = blobs(seed, shape) != 2 if masked else np.ones(shape, bool)
    zones = np.dstack([60 * blobs(seed + 1, shape)] * 3).astype(np.uint8)
    rgb = zones if flat else image[seed % 200 :, 150:][: shape[0], : shape[1]]
    result = segfuse.segment(np.dstack([rgb, np.uint8(255) * valid]), working_size=size, threads=1)
    islands, area = ndimage.label(valid)[1], int(valid.sum())
    for count in {int(each) for each in np.geomspace(islands, area, 4).round()} if area else ():
        labels = result.superpixels(count, compactness=compactness)
        assert_array_equal(labels > 0, valid)
        assert_regions(labels, count)
    with pytest.raises(InputError, match=f"more than the image's {area:,} pixels"):
        result.superpixels(area + 1)
    if islands > 1:
        with pytest.raises(InputError, match=f"{islands} islands"):
            result.superpixels(islands - 1)


def test_a_pixel_is_spared_only_if_its_neighbours_stay_one_piece():
    for pattern in range(256):
        ring, window = np.array([pattern >> bit % 8 & 1 for bit in range(9)]), np.zeros((3, 3), int)
        window[tuple(np.transpose(RING) + 1)] = ring[:8]
        beside = set(ndimage.label(window)[0].ravel()[1::2]) - {0}
        assert _can_spare(ring.astype(np.int32), 1) == (len(beside) == 1 and pattern != 255)


def test_superpixels_keep_to_the_contours_and_are_of_like_size(result):
    labels, regions = result.superpixels(600), result.cut(regions=20)
    shared = np.bincount((labels * 21 + regions).ravel(), minlength=601 * 21).reshape(601, 21)
    assert shared.max(axis=1).sum() > 0.997 * labels.size
    assert shared.sum(axis=1).max() < 6 * labels.size / 600


def test_compactness_shortens_the_borders_and_evens_the_sizes(result):
    graphs = [result.graph(result.superpixels(600, compactness=each)) for each in (0, 10, 100)]
    for loose, compact in pairwise(graphs):
        assert compact.lengths.sum() < loose.lengths.sum()
        assert compact.areas.std() < loose.areas.std()


def test_the_option_gives_the_same_labels_and_keeps_the_hierarchy(image, result):
    asked = segfuse.segment(image, superpixels=900, compactness=30)
    assert_array_equal(asked.labels, result.superpixels(900, compactness=30))
    assert_array_equal(asked.cut(level=0.5), result.labels)


def test_wrong_requests_are_named(image, result):
    for call, message in {
        lambda: result.superpixels(0): "superpixels=0",
        lambda: result.superpixels(2.5): "superpixels=2.5",
        lambda: result.superpixels(None): "give a number",
        lambda: result.superpixels(9, compactness=-1): "compactness=-1",
        lambda: segfuse.segment(image, superpixels=9, regions=9): "only one",
        lambda: segfuse.segment(image, superpixels=9, level=0): "only one",
        lambda: replace(result, hierarchy=None).superpixels(9): "method hierarchy",
        lambda: result.graph(result.labels.T): "321x481",
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_a_cut_says_when_it_has_fewer_regions_than_asked(result, caplog):
    leaves = int(result.cut(level=0).max())
    result.cut(regions=leaves)
    assert not caplog.records
    assert result.cut(regions=2000).max() == leaves
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert f"{leaves} regions and not 2,000" in record.message


@given(layered_results(), seeds)
def test_the_graph_agrees_with_a_walk_over_the_pixels(result, seed):
    leaves, heights = result.hierarchy.leaves.decode(), result.hierarchy.heights
    labels, sides = 7 * blobs(seed, leaves.shape) - 7, defaultdict(list)
    ids = np.unique(labels[leaves > 0])
    for here in np.ndindex(leaves.shape):
        for there in (here[0] + 1, here[1]), (here[0], here[1] + 1):
            if np.less(there, leaves.shape).all() and labels[here] != labels[there]:
                low, high = sorted([leaves[here], leaves[there]])
                if low:
                    pair = tuple(ids.searchsorted(sorted([labels[here], labels[there]])))
                    sides[pair].append(heights[low - 1 : high - 1].max(initial=0))

    graph, places = result.graph(labels), [np.argwhere((labels == n) & (leaves > 0)) for n in ids]
    assert_array_equal(graph.labels, ids)
    assert graph.areas.tolist() == list(map(len, places))
    assert_allclose(graph.centroids.ravel(), np.ravel([each.mean(0)[::-1] for each in places]))
    assert list(map(tuple, graph.edges)) == sorted(sides)
    assert graph.lengths.tolist() == [len(sides[pair]) for pair in sorted(sides)]
    assert_allclose(graph.strengths, [np.mean(sides[pair]) for pair in sorted(sides)])
    assert graph.to_scipy().shape == (ids.size, ids.size)


def test_other_libraries_read_the_graph(result):
    graph = result.graph(result.superpixels(1500))
    matrix = graph.to_scipy(graph.strengths)
    assert not graph.strengths.all()
    assert connected_components(matrix)[0] == 1
    weights = nx.get_edge_attributes(nx.from_scipy_sparse_array(matrix), "weight")
    assert weights == dict(zip(map(tuple, graph.edges.tolist()), graph.strengths, strict=True))
    assert graph.edge_index.shape == graph.edge_attr.T.shape == (2, 2 * len(graph.edges))
    assert_array_equal(graph.to_scipy()[*graph.edge_index], graph.edge_attr[:, 0])
    assert_allclose(matrix[*graph.edge_index], graph.edge_attr[:, 1], rtol=1e-6)
    clusters = AgglomerativeClustering(5, connectivity=graph.to_scipy()).fit(graph.centroids)
    assert_regions(clusters.labels_.astype(np.int32)[result.superpixels(1500) - 1] + 1, 5)


@given(layered_results(), st.floats(0, 1))
def test_scipy_and_the_parents_cut_the_tree_as_it_cuts_itself(result, level):
    tree = result.hierarchy
    merges, (parents, altitudes) = tree.to_linkage(), tree.to_parents()
    own = np.cumsum([0, *(tree.heights > level)])
    if len(merges):
        assert scipy_trees.is_valid_linkage(merges, throw=True)
        assert scipy_trees.is_monotonic(merges)
        nodes = scipy_trees.to_tree(merges, rd=True)[1]  # which checks the sizes
        assert nodes[-1].count == own.size
        assert_same_partition(scipy_trees.fcluster(merges, level, "distance"), own)

    assert (parents[:-1] > np.arange(parents.size - 1)).all()
    assert parents[-1] == parents.size - 1
    tops = np.arange(own.size)
    for _ in merges:
        tops = np.where(altitudes[parents[tops]] <= level, parents[tops], tops)
    assert_same_partition(tops, own)
