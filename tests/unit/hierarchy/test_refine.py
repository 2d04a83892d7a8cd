"""What refining promises: coarse masks improve, right ones stay, and no part is dropped."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from benchmarks.masks import iou
from segfuse import InputError, LimitError
from segfuse.methods.refinement import snap
from segfuse.methods.refinement.shares import ClassShares
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine.naive import blobs, seeds

SHAPE = 200, 300
COLOURS = np.array([(40, 90, 160), (220, 180, 60), (190, 40, 50)], np.uint8)


def shrunk(labels, factor):
    return labels[factor // 2 :: factor, factor // 2 :: factor]


def grown(mask, pixels):
    square = np.ones((2 * abs(pixels) + 1,) * 2, np.uint8)
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask.view(np.uint8), square) > 0


@pytest.fixture(scope="module")
def truth():
    classes = np.zeros(SHAPE, np.uint8)
    cv2.ellipse(classes, (100, 95), (70, 45), 30, 0, 360, 1, -1)
    return cv2.fillPoly(classes, [np.array([(205, 40), (280, 90), (215, 170)])], 2)


@pytest.fixture(scope="module", params=["flat", "noisy"])
def result(request, truth):
    image = COLOURS[truth]
    return segfuse.segment(image) if request.param == "flat" else segment_by_model(noisy(image))


@pytest.fixture(scope="module")
def coffee(photo):
    return segfuse.segment(segfuse.read_image(photo))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda mask: shrunk(mask, 10),
        lambda mask: shrunk(mask, 10).repeat(10, 0).repeat(10, 1),
        lambda mask: grown(mask, 3),
        lambda mask: grown(mask, -5),
        lambda mask: np.roll(mask, (3, -4), (0, 1)),
        lambda mask: mask & ~np.pad(np.ones((30, 30), bool), [(80, 90), (85, 185)]),
        lambda mask: mask.repeat(2, 0).repeat(3, 1),
    ],
    ids=["small", "blocky", "too wide", "too narrow", "shifted", "with a hole", "large"],
)
def test_a_poor_mask_snaps_to_the_object(result, truth, spoil):
    refined = result.refine(spoil(truth == 1))
    assert refined.dtype == bool
    assert iou(refined, truth == 1) > 0.99


def test_a_class_map_keeps_its_ids_and_dtype(result, truth):
    for ids in np.array([0, 255, 7], np.uint8), np.array([2**40, -3, 9]), np.array([3.0, 1, 2]):
        refined = result.refine(ids[shrunk(truth, 10)])
        assert refined.dtype == ids.dtype
        assert np.mean(refined == ids[truth]) > 0.997


@pytest.mark.parametrize("axis", [0, 2])
def test_probabilities_stay_probabilities_along_their_axis(result, truth, axis):
    soft = cv2.GaussianBlur(np.eye(3)[shrunk(truth, 10)], (0, 0), 0.7)
    refined = result.refine(np.moveaxis(soft, 2, axis))
    assert refined.dtype == np.float32
    assert refined.min() >= 0
    assert_allclose(refined.sum(axis), np.ones(SHAPE), atol=1e-5)
    assert np.mean(refined.argmax(axis) == truth) > 0.997
    one = result.refine(np.expand_dims(soft[..., 1], axis))
    assert_array_equal(one.squeeze(axis), result.refine(soft[..., 1]))
    assert iou(one.squeeze(axis) > 0.5, truth == 1) > 0.99


def test_shades_of_grey_are_probabilities_unless_kind_says_otherwise(result, truth):
    grey = cv2.GaussianBlur(np.uint8(255) * (shrunk(truth, 4) == 1), (0, 0), 1.5)
    refined = result.refine(grey)
    assert refined.dtype == np.uint8
    assert_allclose(refined, 255 * result.refine(grey / 255), atol=0.51)
    assert set(result.refine(grey, kind="classes").flat) <= set(grey.flat) != set(refined.flat)
    three = np.uint8([0, 100, 255])[shrunk(truth, 10)]
    assert np.unique(result.refine(three)).size == 3
    assert np.unique(result.refine(three, kind="probabilities")).size > 3
    with pytest.raises(InputError, match="kind='regions'"):
        result.refine(grey, kind="regions")


def test_a_tiny_map_is_told_from_a_tiny_picture_of_shades(coffee):
    superpixels = shrunk(coffee.superpixels(100), 16).astype(np.uint8)
    grey = cv2.resize(np.uint8(255) * (coffee.labels == 2), (30, 20), interpolation=cv2.INTER_AREA)
    assert_array_equal(coffee.refine(superpixels), coffee.refine(superpixels, kind="classes"))
    assert_array_equal(coffee.refine(grey), coffee.refine(grey, kind="probabilities"))


def test_a_map_that_follows_the_contours_comes_back_unchanged(result, truth, coffee):
    assert np.mean(result.refine(truth) == truth) > 0.999
    for labels in coffee.cut(regions=2) == 1, coffee.labels, coffee.cut(regions=60):
        assert np.mean(coffee.refine(labels) == labels) > 0.999


@pytest.mark.parametrize("width", [0, 3])
def test_thin_parts_and_small_classes_stay_where_the_picture_shows_none(result, truth, width):
    given = grown(truth == 1, width).astype(np.uint8) if width else np.uint8(truth == 1)
    parts = np.zeros_like(given)
    cv2.line(parts, (60, 100), (20, 190), 1)
    parts[10:12, 180:182], parts[90:93, 100:103], parts[190, 290] = 1, 5, 6
    parts[(parts == 1) & (given == 1)] = 0
    refined = result.refine(np.where(parts, parts, given))
    assert_array_equal(refined[parts > 0], parts[parts > 0])
    assert iou((refined > 0) & (parts == 0), (truth == 1) & (parts == 0)) > 0.98


@pytest.mark.parametrize("shape", [(267, 401), (160, 240), (20, 30)])
def test_a_class_of_one_pixel_stays_at_any_size(coffee, shape):
    given = np.zeros(shape, np.int32)
    given[range(3, 18), range(0, 30, 2)] = range(1, 16)
    assert_array_equal(np.unique(coffee.refine(given)), range(16))


@pytest.mark.parametrize("factor", [2, 3.3, 4])
def test_a_mask_finer_than_the_picture_keeps_lines_and_classes_but_no_specks(coffee, factor):
    given = np.zeros((round(321 * factor), round(481 * factor)), np.uint8)
    speckled = np.random.default_rng(0).random(given.shape) < 0.005
    given[100], given[300, 300], given[400:] = 1, 2, speckled[400:]
    refined = coffee.refine(given)
    assert (refined[:60] == 1).any(axis=0).all()
    assert np.count_nonzero(refined == 2) == 1
    assert np.mean(refined[60:] == 1) < 2 * np.mean(given[400:])


def test_a_batch_of_one_keeps_its_axes(result, truth):
    soft = np.float32(shrunk(truth, 10) == 1)
    assert_array_equal(
        result.refine(soft[None, None]), result.refine(soft)[None, None], strict=True
    )


def test_a_wholly_transparent_picture_changes_nothing(truth):
    assert_array_equal(segfuse.segment(np.zeros((*SHAPE, 4), np.uint8)).refine(truth), truth)


def test_an_object_that_fills_the_frame_keeps_its_thin_parts_too(result, truth):
    mask = truth != 1
    mask[95, :120] = True
    assert result.refine(mask)[95, :120].all()


def test_nothing_changes_on_a_blank_picture_or_in_a_blank_mask(result, truth):
    blank = segfuse.segment(np.full(SHAPE, 128, np.uint8))
    assert_array_equal(blank.refine(truth), truth)
    assert not result.refine(np.zeros((5, 5), bool)).any()
    assert result.refine(np.ones((1, 1), bool)).all()


def test_more_voters_leave_the_picture_less_say(result, truth):
    share = np.where(truth == 1, 1, 0.7 * grown(truth == 1, 3)).astype(np.float32)
    shares = np.stack([1 - share, share])
    assert iou(snap(shares, result, 2)[1] > 0.5, truth == 1) > 0.99
    assert_array_equal(snap(shares, result, 20)[1] > 0.5, share > 0.5)


sizes = st.tuples(st.integers(1, 60), st.integers(1, 60))


@given(seeds, sizes, sizes)
def test_the_windows_hold_each_class_as_opencv_stretches_it(seed, small, extra):
    classes, shape = blobs(seed, small).astype(np.int32), tuple(np.add(small, extra) - 1)
    for number, (window, values) in enumerate(ClassShares(classes, shape)):
        plane = np.zeros(shape)
        plane[window] = values
        assert_allclose(plane, cv2.resize(np.float32(classes == number), shape[::-1]), atol=1e-4)


@settings(max_examples=25)
@given(seeds, sizes, st.booleans())
def test_classes_and_their_shares_agree_and_lose_no_class(photo, seed, shape, masked):
    valid = blobs(seed, shape) != 2 if masked else np.ones(shape, bool)
    rgb = segfuse.read_image(photo)[seed % 200 :, 150:][: shape[0], : shape[1]]
    result = segfuse.segment(np.dstack([rgb, np.uint8(255) * valid]), threads=1)
    ids, classes = np.unique(blobs(seed + 1, shape), return_inverse=True)
    refined = result.refine(classes)
    assert_array_equal(np.unique(refined), range(ids.size))
    assert_array_equal(refined[~valid], classes[~valid])
    shares = snap(np.float32(classes == np.arange(ids.size)[:, None, None]), result)
    assert_allclose(np.take_along_axis(shares, refined[None], 0)[0], shares.max(0), atol=1e-6)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros(9), r"shape \(9,\)"),
        (np.zeros((0, 9)), r"shape \(0, 9\)"),
        (np.array([["a"]]), "dtype <U1"),
        (np.zeros((481, 321), bool), "321x481 and the image 481x321"),
        (np.array([[-2.5, 3.0]]), "sigmoid"),
        (np.array([[np.nan, 0.5]]), "NaN"),
        (np.full((4, 9, 9), 0.7), "sums to 1 along neither"),
    ],
)
def test_what_is_no_mask_is_named(coffee, mask, message):
    with pytest.raises(InputError, match=message):
        coffee.refine(mask)


def test_too_many_classes_are_refused(coffee):
    with pytest.raises(LimitError, match="4,000 classes at 481x321"):
        coffee.refine(np.full((4000, 2, 2), 1 / 4000))
    with pytest.raises(LimitError, match="10,000 ids"):
        coffee.refine(np.arange(10_000).reshape(100, 100))
