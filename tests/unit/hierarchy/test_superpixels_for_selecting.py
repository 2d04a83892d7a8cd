"""What a result keeps for selecting, against the plain definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import segfuse
from segfuse.methods.selection.preparation import MOST_LEAVES, MOST_PIXELS, REGIONS
from segfuse.methods.selection.scene import Scene


@pytest.fixture(scope="module")
def result(photo):
    return segfuse.segment(segfuse.read_image(photo))


def test_superpixels_divide_the_leaves_and_keep_their_tree(result):
    superpixels = result.selector.superpixels
    for level in (0.0, 0.1, 0.5):
        owners = np.cumsum(np.append(1, superpixels.heights > level))
        assert_array_equal(owners[superpixels.labels], result.cut(level=level))
    assert_array_equal(superpixels.areas, np.bincount(superpixels.labels.ravel()))


def test_borders_are_those_between_pixels(result):
    superpixels = result.selector.superpixels
    labels = superpixels.labels
    sides = np.vstack([np.dstack([a[1:], a[:-1]]).reshape(-1, 2) for a in (labels, labels.T)])
    sides = np.sort(sides[sides[:, 0] != sides[:, 1]], axis=1)
    pairs, lengths = np.unique(sides, axis=0, return_counts=True)
    order = np.lexsort(superpixels.pairs.T[::-1])
    assert_array_equal(superpixels.pairs[order], pairs)
    assert_array_equal(superpixels.lengths[order], lengths)


def test_regions_are_connected_and_none_is_large(result):
    superpixels = result.selector.superpixels
    regions, pairs = superpixels.regions, superpixels.pairs
    inner = pairs[np.equal(*regions[pairs].T)]
    graph = sparse.coo_array((np.ones(len(inner)), inner.T), (regions.size,) * 2)
    assert sparse.csgraph.connected_components(graph)[0] == regions.max() + 1 == REGIONS
    assert np.bincount(regions, superpixels.areas).max() < 0.05 * superpixels.labels.size


@pytest.mark.parametrize("seed", range(3))
def test_the_ultrametric_is_the_level_that_joins_the_nearest_mark(result, seed):
    heights = result.selector.superpixels.heights
    marks = np.random.default_rng(seed).integers(heights.size + 1, size=1 + 3 * seed)
    expected = [
        min(heights[min(item, mark) : max(item, mark)].max(initial=0) for mark in marks)
        for item in range(heights.size + 1)
    ]
    marked = np.isin(np.arange(heights.size + 1), marks)
    assert_allclose(
        Scene(result.selector.superpixels).ultrametric_from(marked), expected, atol=1e-6
    )


def test_a_large_working_size_keeps_no_more(photo):
    image = segfuse.read_image(photo).repeat(2, axis=0).repeat(2, axis=1)
    image = image + np.random.default_rng(0).normal(0, 8, image.shape)
    result = segfuse.segment(image.clip(0, 255).astype(np.uint8), working_size=1024)
    assert result.selector.leaves.labels.max() == MOST_LEAVES < result.hierarchy.heights.size
    assert result.selector.superpixels.labels.size == pytest.approx(MOST_PIXELS, rel=0.01)
    assert result.select(include=(460, 220))[200:240, 440:480].all()
