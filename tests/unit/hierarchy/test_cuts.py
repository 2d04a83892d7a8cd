"""What a hierarchy promises, on any picture."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import segfuse
from segfuse.core import Runs
from segfuse.core.linkage import single_linkage
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds


@pytest.fixture(scope="module")
def image(photo):
    return segfuse.read_image(photo)


@pytest.fixture(scope="module")
def result(image):
    return segfuse.segment(image)


@settings(max_examples=30)
@given(
    seeds,
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.sampled_from([16, 50, 512]),
    st.booleans(),
)
def test_every_cut_is_nested_connected_and_as_many_as_asked(image, seed, shape, size, masked):
    top, left = np.random.default_rng(seed).integers(200, size=2)
    valid = blobs(seed, shape) != 2 if masked else np.ones(shape, bool)
    rgba = np.dstack([image[top:, left:][: shape[0], : shape[1]], np.uint8(255) * valid])
    result = segfuse.segment(rgba, working_size=size, threads=1)
    finer, islands = result.cut(level=0), ndimage.label(valid)[1]
    assert_array_equal(finer > 0, valid)
    assert result.cut(level=1).max() == islands
    leaves = finer.max()
    for regions in sorted({leaves + 5, *np.linspace(1, leaves + 1, 9, dtype=int)}, reverse=True):
        cut = result.cut(regions=regions)
        assert cut.max() == np.clip(regions, islands, leaves)
        assert naive.is_numbered_regions(cut)
        assert np.unique(finer * (leaves + 1) + cut).size == np.unique(finer).size
        finer = cut


@pytest.mark.parametrize("working_size", [512, 200])
def test_boundaries_above_a_level_are_those_of_its_cut(image, working_size):
    result = segfuse.segment(image, working_size=working_size)
    for level in (0, 0.1, 0.5, 0.8, 1):
        assert_array_equal(result.boundaries > level, naive.boundary(result.cut(level=level)))


def test_options_choose_the_cut_of_one_hierarchy(image, result):
    assert_array_equal(result.labels, result.cut(level=0.5))
    for cut in ({"regions": 12}, {"level": 0.2}, {"level": 0}):
        other = segfuse.segment(image, **cut)
        assert_array_equal(other.labels, result.cut(**cut))
        assert_array_equal(other.boundaries, result.boundaries)


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ({}, "give regions or level"),
        ({"regions": 3, "level": 0.5}, "only one"),
        ({"regions": 0}, "regions=0"),
        ({"regions": 2.5}, "regions=2.5"),
        ({"level": 1.1}, "level=1.1"),
        ({"level": float("nan")}, "level=nan"),
    ],
)
def test_a_wrong_cut_is_named(result, cut, message):
    with pytest.raises(segfuse.InputError, match=message):
        result.cut(**cut)


def test_a_method_with_one_level_says_so(image):
    with pytest.raises(segfuse.InputError, match="use the method hierarchy"):
        segfuse.segment(image[:40, :40], "fmbfm").cut(regions=2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (300, 400), (700, 900)])
def test_a_blank_picture_is_one_region(shape):
    grey = np.random.default_rng(0).normal(120, 3, shape).astype(np.uint8)
    assert segment_by_model(grey).region_count == 1
    assert segfuse.segment(np.full_like(grey, 120)).region_count == 1


@pytest.mark.parametrize("zoom", [1, 3])
def test_a_chart_gives_its_bars_exactly(zoom):
    shown = np.ones((240, 400), np.int32)
    for bar, height in enumerate([200, 60, 130, 20, 90]):
        shown[220 - height : 220, 30 + 70 * bar : 80 + 70 * bar] = bar + 2
    shown = shown.repeat(zoom, 0).repeat(zoom, 1)
    colours = [[255] * 3, [31, 119, 180], [255, 127, 14], [44, 160, 44], [0] * 3, [210] * 3]
    chart = np.uint8(colours)[shown - 1]
    for found in segfuse.segment(chart), segment_by_model(noisy(chart)):
        assert_array_equal(naive.in_reading_order(found.labels), naive.in_reading_order(shown))


def test_a_panorama_keeps_enough_rows_to_find_things(image):
    labels = segfuse.segment(np.hstack([image] * 12)).labels
    middles = labels[90, 235::481]
    assert np.unique(middles).size == 12
    assert not np.isin(middles, labels[300, 20::481]).any()


def test_a_level_means_the_same_detail_at_any_size(image, result):
    larger = segfuse.segment(image.repeat(3, 0).repeat(3, 1))
    for level in (0.2, 0.5):
        assert_allclose(larger.cut(level=level).max(), result.cut(level=level).max(), 0.4, 2)
    assert segfuse.evaluate(larger.labels[1::3, 1::3], [result.labels]).pri > 0.9


@settings(max_examples=30)
@given(seeds, naive.shapes, st.integers(1, 60))
def test_min_area_removes_small_regions_and_keeps_the_rest_apart(seed, shape, min_area):
    ids = blobs(seed, shape, 9)
    leaves = naive.components(ids * (ids != 2))
    pairs = np.argwhere(np.triu(naive.borders(leaves)[1:, 1:], 1)).astype(np.int32) + 1
    tree = single_linkage(
        Runs.encode(leaves), pairs, np.random.default_rng(seed).random(len(pairs))
    )
    islands = ndimage.label(leaves)[0]
    for level in (0, 0.3, 0.6):
        plain, labels = tree.cut(level=level), tree.cut(level=level, min_area=min_area)
        assert naive.is_numbered_regions(labels)
        assert np.unique(plain * 1000 + labels).size == np.unique(plain).size  # it only joins
        area, island_area, plain_area = (
            np.bincount(each.ravel())[each][leaves > 0] for each in (labels, islands, plain)
        )
        assert (area >= np.minimum(min_area, island_area)).all()
        if (plain_area >= min_area).all():
            assert labels.max() == plain.max()


def test_the_option_min_area_holds_for_every_later_cut(image, result):
    asked = segfuse.segment(image, min_area=500, regions=20)
    assert_array_equal(asked.labels, result.cut(regions=20, min_area=500))
    assert asked.region_count == 20
    assert np.bincount(asked.cut(level=0).ravel())[1:].min() >= 500
    with pytest.raises(segfuse.InputError, match="superpixels are no cut"):
        segfuse.segment(image, min_area=500, superpixels=9)
