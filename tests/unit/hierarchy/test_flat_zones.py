"""The shortcut that answers a picture of flat zones without the learned model."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import segfuse
from segfuse.image.posterising import posterised
from segfuse.methods.hierarchy import run
from tests.files import saved
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds


def test_a_flat_picture_does_not_run_the_edge_network(monkeypatch):
    network = Mock(wraps=run.predict_edges)
    monkeypatch.setattr(run, "predict_edges", network)
    square = np.pad(np.full((20, 20), 200, np.uint8), 10)
    assert segfuse.segment(square).region_count == 2
    network.assert_not_called()
    segfuse.segment(noisy(square))
    network.assert_called_once()


@pytest.mark.parametrize("ink", [0, 250])
def test_thin_outlines_and_small_dots_survive_in_a_large_drawing(ink):
    drawn = np.zeros((1440, 1920), bool)
    drawn[200:900, 300:1500], drawn[202:898, 302:1498] = True, False
    for y, x in np.ndindex(3, 3):
        drawn[1000 + y :: 100, 50 + x :: 100] = True
    labels = segfuse.segment(np.where(drawn, ink, 255).astype(np.uint8)).labels
    assert_array_equal(naive.in_reading_order(labels), naive.components(drawn + 1))


def test_the_steps_of_a_thin_circle_go_first_and_keep_its_inside_apart():
    drawn = cv2.circle(np.full((300, 400), 255, np.uint8), (200, 150), 100, 0)
    result = segfuse.segment(drawn)
    for labels in result.labels, result.cut(regions=2):
        assert labels[150, 200] != labels[0, 0]
        assert np.bincount(labels.ravel())[1:].min() > 4


@given(seeds, st.tuples(st.integers(20, 60), st.integers(20, 60)))
def test_the_cuts_of_flat_colours_are_connected_and_end_in_their_shapes(seed, shape):
    shown = blobs(seed, (8, 8), 5)[np.ix_(*(np.arange(side) * 8 // side for side in shape))] - 1
    result = segfuse.segment(np.dstack([60 * shown, 255 * (shown != 1)]).astype(np.uint8))
    shapes = naive.components(np.where(shown == 1, 0, shown + 1))
    assert_array_equal(naive.in_reading_order(result.cut(level=0)), shapes)
    for regions in range(1, shapes.max()):
        assert naive.is_numbered_regions(result.cut(regions=regions))


def test_the_bands_of_a_gradient_and_the_dots_of_dithering_are_no_regions():
    y, x = np.indices((300, 400))
    assert segment_by_model((100 + x // 20).astype(np.uint8)).region_count == 1
    assert segment_by_model((255 * ((x + y) % 2)).astype(np.uint8)).region_count < 5


def squares(across, ink=0, pitch=12):
    """Where they are, and their picture. They lie off a JPEG's grid of blocks."""
    drawn = np.tile(np.pad(np.ones((pitch // 2,) * 2, bool), pitch // 4), (across, across))
    return drawn, np.where(drawn[..., None], ink, [255] * 3).astype(np.uint8)


@pytest.mark.parametrize("across", [64, 200])
def test_thousands_of_squares_are_a_region_each(across):
    assert segfuse.segment(squares(across)[1]).region_count == across**2 + 1


@pytest.mark.parametrize("ink", [0, 170, (200, 30, 30)], ids=["black", "grey", "red"])
@pytest.mark.parametrize("quality", [75, 95])
def test_many_squares_survive_a_jpeg(ink, quality):
    drawn, picture = squares(32, ink, pitch=20)
    labels = segfuse.segment(segfuse.read_image(saved(picture, "JPEG", quality=quality))).labels
    assert labels.max() == 32**2 + 1
    assert np.mean((labels != labels[0, 0]) == drawn) > 0.99


def test_a_photo_among_many_squares_is_not_posterised(photo):
    picture = squares(40)[1]
    assert posterised(noisy(picture), 64) is not None
    picture[:160, :240] = segfuse.read_image(photo)[:320:2, :480:2]
    assert posterised(noisy(picture), 64) is None
