"""Several views of an image, and the consensus of their hierarchies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse import Hierarchy
from segfuse.core import Runs
from segfuse.core.linkage import single_linkage
from segfuse.methods import METHODS, parse_method_options
from segfuse.methods.hierarchy import consensus
from segfuse.methods.hierarchy.views import VIEWS
from segfuse.methods.model import DEFAULT_MODEL, encode_model, load_model, part_of
from segfuse_shared.results import pack_part
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds
from tests.unit.hierarchy import twins

small_shapes = st.tuples(st.integers(1, 14), st.integers(1, 14))


@pytest.fixture(scope="module")
def image(photo):
    return segfuse.read_image(photo)


@pytest.fixture(scope="module")
def result(image):
    return segfuse.segment(image, views=4, threads=1)


def random_tree(leaves, random):
    pairs = np.argwhere(np.triu(naive.borders(leaves), 1)).astype(np.int32)
    return single_linkage(Runs.encode(leaves), pairs, random.random(len(pairs)))


def noise_leaves(shape, random):
    return naive.components(random.integers(1, 3, shape)).astype(np.int32)


@settings(max_examples=25)
@given(seeds, small_shapes, st.integers(1, 3))
def test_the_consensus_is_average_linkage_of_the_mean_ultrametric(seed, shape, count):
    random = np.random.default_rng(seed)
    leaves = noise_leaves(shape, random)
    trees = [random_tree(leaves, random) for _ in range(1 + count)]
    mean = np.mean([twins.ultrametric(tree) for tree in trees], axis=0)
    found = consensus.consensus(trees[0], trees[1:])
    assert_allclose(twins.ultrametric(found), twins.average_linkage(leaves, mean), atol=1e-5)


def test_a_leaf_goes_with_most_of_its_pixels_in_another_view():
    first = Hierarchy(Runs.encode(np.repeat([[1, 2, 3]], 4, axis=1)), np.array([0.2, 0.4]))
    shifted = Hierarchy(Runs.encode(np.repeat([[1, 2]], [5, 7], axis=1)), np.array([1.0]))
    found = consensus.consensus(first, [shifted])
    assert_array_equal(found.leaves.decode(), first.leaves.decode())
    assert_allclose(found.heights, [(0.2 + 0.4) / 4 + 0.5, 0.2], atol=1e-6)


@settings(max_examples=25)
@given(seeds, small_shapes, st.integers(1, 6))
def test_past_the_most_regions_the_first_hierarchy_keeps_its_fine_cuts(seed, shape, most):
    random = np.random.default_rng(seed)
    first, other = (random_tree(noise_leaves(shape, random), random) for _ in "ab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(consensus, "MOST_REGIONS", most)
        found = consensus.consensus(first, [other])
    for regions in range(1, first.heights.size + 2):
        cut = naive.in_reading_order(found.cut(regions=regions))
        assert cut.max() == regions
        assert_array_equal(naive.components(cut), cut)
        if regions >= most:
            assert_array_equal(cut, naive.in_reading_order(first.cut(regions=regions)))


def test_each_view_is_turned_back_onto_the_image():
    y, x = np.indices((150, 260))
    corner = (x < 70) & (y < 50 + x / 3)
    rgb = noisy(np.where(corner[..., None], [230, 200, 40], [20, 40, 120]).astype(np.uint8))
    found = segment_by_model(rgb, views=len(VIEWS))
    assert np.count_nonzero(found.labels != naive.components(corner + 1)) < 4
    assert len({member.name for member in found.members}) == len(VIEWS)
    for member in found.members:
        assert np.mean((member.labels == member.labels[0, 0]) == corner) > 0.99


def test_the_members_differ(result):
    assert len({naive.in_reading_order(each.labels).tobytes() for each in result.members}) == 4
    assert result.members[0].name == "original"
    assert_array_equal(result.weights, np.ones(4))


def test_threads_and_a_checkpoint_change_nothing(image, result):
    kept = {}
    first = segfuse.segment(image, views=4, threads=3, checkpoint=kept)
    again = segfuse.segment(image, views=4, regions=5, checkpoint=kept)
    assert again.members[1:] == first.members[1:]
    for other in (first, again):
        assert_array_equal(other.boundaries, result.boundaries)


def test_a_checkpoint_does_not_outlive_its_model(image, tmp_path):
    model, path, kept = load_model(DEFAULT_MODEL), tmp_path / "mine.npz", {}
    arrays, counts = part_of(model.arrays, "hierarchy"), []
    card = model.card.model_copy(update={"levels": {"hierarchy": 0.5}})
    for lean in (0, 3):
        leaning = arrays | {"merge.2.bias": arrays["merge.2.bias"] + lean}
        path.write_bytes(encode_model(card, {"hierarchy": leaning}))
        found = segfuse.segment(image, views=2, model=path, checkpoint=kept)
        counts.append(found.members[1].labels.max())
    assert counts[0] < counts[1]


def test_the_result_cuts_selects_refines_and_gives_superpixels(result):
    cut = result.cut(regions=12)
    assert naive.is_numbered_regions(cut)
    assert cut.max() == 12
    cup = result.select(include=[(230, 110), (230, 190)], exclude=[(130, 220)])
    assert 0.05 < cup.mean() < 0.5
    assert np.mean(result.refine(cup[4::8, 4::8]) == cup) > 0.98
    assert result.superpixels(500).max() == 500


@settings(max_examples=15)
@given(seeds, st.tuples(st.integers(1, 70), st.integers(1, 70)), st.sampled_from([16, 512]))
def test_any_small_picture_gives_valid_labels(seed, shape, working_size):
    palette = np.random.default_rng(seed).integers(256, size=(5, 4), dtype=np.uint8)
    palette[2, 3] = 0
    rgba = noisy(palette[blobs(seed, shape)])
    found = segfuse.segment(rgba, views=8, working_size=working_size)
    assert naive.is_numbered_regions(found.labels)
    assert_array_equal(found.labels > 0, rgba[..., 3] > 0)


def test_a_flat_picture_has_one_view():
    square = np.pad(np.full((20, 20), 200, np.uint8), 10)
    (member,) = (found := segfuse.segment(square, views=4)).members
    assert_array_equal(found.labels, 1 + (square > 0))
    assert_array_equal(member.labels, found.labels)


def test_the_price_covers_the_members_of_noise():
    rgb = np.random.default_rng(0).integers(256, size=(200, 300, 3), dtype=np.uint8)
    options = parse_method_options("hierarchy", {"views": 4, "level": 0})
    cost = METHODS["hierarchy"].cost(200, 300, options)
    stored = sum(len(pack_part((each,))) for each in segfuse.segment(rgb, **options).members)
    assert cost.ensemble_bytes / 4 < stored < cost.ensemble_bytes
    assert cost.parallel_work == 3 * cost.serial_work


def test_a_scene_refuses_views(image):
    with pytest.raises(segfuse.InputError, match="views"):
        segfuse.segment(image, working_size="full", views=2)
