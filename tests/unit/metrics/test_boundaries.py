import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import morphology

from segfuse.metrics import matching
from segfuse.metrics.boundaries import boundary_of
from segfuse.metrics.matching import NOBODY, PATIENCE, match
from segfuse.metrics.pixel_index import PaddedGrid, PixelIndex
from segfuse.metrics.thinning import thin
from segfuse.metrics.truths import Truths
from tests.unit.metrics import twins


def columns(*places):
    """A mask whose diagonal is 500, so that pixels match within 3.75."""
    mask = np.zeros((300, 400), bool)
    mask[:, places] = True
    return mask


def split_after(*places):
    return np.cumsum(np.roll(columns(*places), 1, axis=1), axis=1)


@given(twins.label_maps(1))
def test_a_boundary_is_where_a_block_of_four_is_mixed(maps):
    assert np.array_equal(boundary_of(maps[0]), twins.boundary(maps[0]))


@given(twins.label_maps(2, side=40))
def test_thinning_is_that_of_scikit_image(maps):
    mask = (maps[0] > 0) | (maps[1] > 3)
    assert np.array_equal(thin(mask), np.argwhere(morphology.thin(mask)))


@pytest.mark.parametrize("patience", [0, 1, PATIENCE])
@given(twins.label_maps(2, side=25), st.floats(0, 6))
def test_the_matching_is_one_to_one_near_and_as_large_as_can_be(patience, maps, radius):
    pixels, others = (np.argwhere(labels == 1).astype(np.int32) for labels in maps)
    partner = match(PixelIndex.of(pixels, PaddedGrid.of(maps[0].shape, radius)), others, patience)
    matched = partner != NOBODY
    assert len(set(partner[matched])) == matched.sum() == twins.most_matches(pixels, others, radius)
    assert (np.hypot(*(pixels[matched] - others[partner[matched]]).T) <= radius).all()


@pytest.mark.parametrize("work", [50, matching.SLICE])
@pytest.mark.parametrize("radius", [1.5, 3, 7])
def test_dense_webs_get_the_largest_matching_in_slices_of_any_size(monkeypatch, radius, work):
    monkeypatch.setattr(matching, "SLICE", work)
    random, shape = np.random.default_rng(0), (60, 70)
    crowding = np.linspace(0.1, 0.3, shape[1])  # so that chains cross the image
    pixels, others = (
        np.argwhere(random.random(shape) < share).astype(np.int32)
        for share in (crowding, crowding[::-1])
    )
    partner = match(PixelIndex.of(pixels, PaddedGrid.of(shape, radius)), others, patience=0)
    matched = partner != NOBODY
    assert len(set(partner[matched])) == matched.sum() == twins.most_matches(pixels, others, radius)
    assert (np.hypot(*(pixels[matched] - others[partner[matched]]).T) <= radius).all()


def test_the_nearer_of_two_pixels_is_matched():
    index = PixelIndex.of(np.array([[0, 0], [0, 4]], np.int32), PaddedGrid.of((1, 5), radius=4))
    assert match(index, np.array([[0, 3]], np.int32)).tolist() == [NOBODY, 0]


def test_the_tolerance_is_a_share_of_the_diagonal():
    truths = Truths([split_after(100)])
    assert truths.boundaries(columns(103)).f == 1
    assert truths.boundaries(columns(104)).f == 0


def test_a_true_pixel_excuses_only_one_found_pixel():
    counts = Truths([split_after(100)]).boundaries(columns(98, 102))
    assert (counts.precision, counts.recall) == (0.5, 1)


def test_a_pixel_is_precise_if_any_annotator_drew_it():
    counts = Truths([split_after(100), split_after(200, 300)]).boundaries(columns(100, 200))
    assert (counts.precision, counts.recall) == (1, 2 / 3)
