"""The scores of masks and class maps, against scikit-learn and surface-distance."""

import math

import numpy as np
import pytest
import surface_distance
from hypothesis import given
from scipy.spatial.distance import cdist
from sklearn.metrics import confusion_matrix, f1_score, jaccard_score
from surface_distance import lookup_tables

from segfuse import LimitError, evaluate
from segfuse.metrics import comparison
from segfuse.metrics.marching_cubes import cell_areas
from segfuse.metrics.nearest import nearest_distances
from tests.unit.metrics import twins

pytestmark = pytest.mark.filterwarnings("ignore:Please import .* from the `scipy.ndimage`")

BLANK = np.zeros((30, 40), np.uint8)
SQUARE = np.pad(np.ones((10, 10), np.uint8), [(5, 15), (5, 25)])


def five(scores):
    return scores.dice, scores.iou, scores.hd95, scores.mean_surface_distance, scores.surface_dice


def moved_down(rows, **options):
    return evaluate(np.roll(SQUARE, rows, axis=0), SQUARE, kind="classes", **options)


def assert_overlap_is_scikit_learns(scores, labels, truth):
    true, found = truth.ravel(), labels.ravel()
    ids = np.union1d(true, found)
    assert list(scores.classes) == ids.tolist()
    assert np.array_equal(scores.confusion, confusion_matrix(true, found))
    for name, oracle in ("dice", f1_score), ("iou", jaccard_score):
        expected = oracle(true, found, labels=ids, average=None)
        assert [getattr(each, name) for each in scores.classes.values()] == pytest.approx(expected)
        if ids.any():
            assert getattr(scores, name) == pytest.approx(expected[ids != 0].mean())


def assert_surfaces_are_the_oracles(scores, labels, truth):
    for id_ in np.intersect1d(labels[labels > 0], truth[truth > 0]):
        found = surface_distance.compute_surface_distances(
            truth == id_, labels == id_, scores.spacing
        )
        areas = found["surfel_areas_gt"].sum(), found["surfel_areas_pred"].sum()
        assert five(scores.classes[id_])[2:] == pytest.approx(
            (
                surface_distance.compute_robust_hausdorff(found, 95),
                np.average(surface_distance.compute_average_surface_distance(found), weights=areas),
                surface_distance.compute_surface_dice_at_tolerance(found, scores.tolerance),
            )
        )


@pytest.mark.filterwarnings("ignore:A single label was found")
@given(twins.class_maps(2))
def test_scores_agree_with_the_oracles(drawn):
    (labels, truth), spacing = drawn
    scores = evaluate(labels, truth, kind="classes", spacing=spacing, tolerance=1.5)
    assert_overlap_is_scikit_learns(scores, labels, truth)
    assert_surfaces_are_the_oracles(scores, labels, truth)


def test_scores_agree_with_the_oracles_on_a_spine(data):
    labels, spacing = twins.volume(data, "spine-semantic/pred")
    truth, _ = twins.volume(data, "spine-semantic/ref")
    scores = evaluate(labels, truth, kind="classes", spacing=spacing, tolerance=2)
    assert len(scores.classes) == 15
    assert_surfaces_are_the_oracles(scores, labels, truth)
    each = [five(scores) for id_, scores in scores.classes.items() if id_]
    assert five(scores) == pytest.approx(np.mean(each, axis=0))
    assert_overlap_is_scikit_learns(
        evaluate(labels[8], truth[8], kind="classes"), labels[8], truth[8]
    )


def test_scores_agree_with_the_oracles_on_lung_nodules(data):
    with np.load(data / "lidc" / "nodules.npz") as file:
        for name in file.files[:60:2]:
            labels, truth = file[name][:2]
            scores = evaluate(labels, truth, kind="classes", spacing=file[f"{name}.spacing"])
            assert_overlap_is_scikit_learns(scores, labels, truth)
            assert_surfaces_are_the_oracles(scores, labels, truth)


def test_every_cell_has_the_area_of_marching_cubes():
    spacing = (2.5, 0.8, 0.5)
    areas = lookup_tables.create_table_neighbour_code_to_surface_area(spacing)
    lengths = lookup_tables.create_table_neighbour_code_to_contour_length(spacing[:2])
    assert cell_areas(spacing) == pytest.approx(areas)
    assert cell_areas(spacing[:2]) == pytest.approx(lengths)


@pytest.mark.parametrize("side", [6, 40, 2**30])
def test_the_nearest_point_is_found(side):
    random, spacing = np.random.default_rng(side), np.array([3, 0.5, 1])
    points, others = (np.unique(random.integers(side, size=(n, 3)), axis=0) for n in (300, 900))
    found = nearest_distances(points.astype(np.int32), others.astype(np.int32), spacing)
    assert found == pytest.approx(cdist(points * spacing, others * spacing).min(axis=1))


def test_empty_masks_give_numbers():
    assert five(evaluate(BLANK, BLANK, kind="classes")) == (1, 1, 0, 0, 1)
    diagonal = math.hypot(60, 40)
    for pair in (BLANK, SQUARE), (SQUARE, BLANK):
        assert five(evaluate(*pair, kind="classes", spacing=(2, 1))) == (
            0,
            0,
            diagonal,
            diagonal,
            0,
        )


def test_a_class_that_is_missed_or_invented_counts_in_the_means():
    other = np.roll(SQUARE, 20, axis=1)
    scores = evaluate(SQUARE + 2 * other, SQUARE + 3 * other, kind="classes")
    assert [each.dice for each in scores.classes.values()] == [1, 1, 0, 0]
    assert (scores.dice, scores.hd95) == pytest.approx((1 / 3, 100 / 3))


def test_several_truths_give_the_mean_and_add_their_confusion():
    truths = [np.roll(SQUARE, 3, axis=0), np.roll(SQUARE, 1, axis=1), BLANK]
    for labels in SQUARE, BLANK:
        alone = [evaluate(labels, truth, kind="classes") for truth in truths]
        scores = evaluate(labels, truths, kind="classes")
        assert five(scores) == pytest.approx(np.mean(list(map(five, alone)), axis=0))
        assert scores.confusion.sum() == 3 * labels.size


@pytest.mark.parametrize("step", [0.8, np.float32(0.8), 30, 1e-5])
def test_by_default_surfaces_agree_within_one_pixel_of_any_size(step):
    near, far = (moved_down(rows, spacing=[step, step]) for rows in (1, 2))
    assert near.surface_dice == 1 > far.surface_dice
    assert near.hd95 == pytest.approx(step)


def test_a_spacing_that_a_file_has_rounded_is_within_the_same_tolerance():
    assert moved_down(1, spacing=np.float32([0.8, 0.8]), tolerance=0.8).surface_dice == 1


def test_dice_does_not_wait_for_surfaces_or_boundaries(monkeypatch):
    labels, traced = SQUARE.copy(), []
    surfaces_of = comparison.surfaces_of
    monkeypatch.setattr(comparison, "surfaces_of", lambda *a: traced.append(a) or surfaces_of(*a))
    monkeypatch.delattr(comparison, "count_matches")
    scores = evaluate(labels, SQUARE, kind="classes")
    assert (scores.dice, scores.classes[1].iou, len(traced)) == (1, 1, 0)
    labels[:] = 0  # the caller may use its array again
    assert (scores.hd95, scores.classes[1].surface_dice, len(traced)) == (0, 1, 2)


def test_too_many_classes_are_refused():
    labels = np.arange(2500).reshape(50, 50)
    with pytest.raises(LimitError, match=r"2,500 classes .* kind"):
        evaluate(labels, labels, kind="classes")
