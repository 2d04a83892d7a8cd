"""Void pixels count in no score."""

import numpy as np
import pytest
from hypothesis import given

from segfuse import InputError, evaluate
from segfuse.metrics import boundaries
from tests.unit.metrics import twins

KINDS = ["regions", "classes", "instances"]
VOID = 255


def numbers(scores, *but):
    return {
        k: v for k, v in scores.to_dict().items() if isinstance(v, float | int) and k not in but
    }


@pytest.mark.parametrize("kind", KINDS)
@given(twins.class_maps(3))
def test_a_void_margin_is_as_if_cropped_away(kind, drawn):
    (labels, *truths), spacing = drawn
    options = {"kind": kind, "void": VOID, "spacing": spacing}
    cropped = evaluate(labels, truths, **options)
    margins = [(2, 0), (1, 3), (0, 2)][: labels.ndim]
    framed = [np.pad(truth, margins, constant_values=VOID) for truth in truths]
    scores = evaluate(np.pad(labels, margins, "reflect"), framed, **options)
    # A class that one map lacks is as far off as the whole map is long.
    lacking = any(set(labels.flat) != set(truth.flat) for truth in truths)
    but = ["void_share"] + ["hd95", "mean_surface_distance"] * lacking
    assert numbers(scores, *but) == pytest.approx(numbers(cropped, *but))
    assert np.array_equal(scores.confusion, cropped.confusion)
    assert scores.void_share == pytest.approx(1 - labels.size / framed[0].size)


@pytest.mark.parametrize("kind", KINDS)
@given(twins.class_maps(4))
def test_what_lies_under_void_changes_nothing(kind, drawn):
    (labels, truth, holes, junk), _ = drawn
    void = holes == 0
    void.flat[0] = False
    expected = evaluate(labels, np.where(void, VOID, truth), kind=kind, void=VOID)
    assert expected == evaluate(np.where(void, VOID, labels), truth, kind=kind, void=VOID)
    spoilt = np.where(void, junk + 2, labels)
    assert expected == evaluate(spoilt, np.ma.array(truth, mask=void), kind=kind)
    assert expected == evaluate(np.ma.array(spoilt, mask=void), truth, kind=kind)


def test_a_perfect_map_is_perfect_against_a_truth_with_an_ignored_band():
    labels = np.digitize(np.hypot(*np.ogrid[-60:60, -80:80]), [20, 40]) % 2 * 3
    truth = np.where(boundaries.boundary_of(labels) & (np.arange(160) < 90), VOID, labels)
    scores = evaluate(labels, truth, kind="classes", void=VOID)
    assert (scores.pri, scores.covering, scores.boundary_f, scores.dice) == (1, 1, 1, 1)
    assert (scores.voi, scores.bde, scores.hd95, scores.surface_dice) == (0, 0, 0, 1)
    assert list(scores.classes) == [0, 3]


def test_each_truth_has_its_own_void():
    labels = np.repeat([[0] * 10 + [1] * 10], 20, axis=0)
    upper, lower = (np.where(np.arange(20)[:, None] // 10 == n, labels, VOID) for n in (0, 1))
    scores = evaluate(labels, [upper, lower, np.full_like(labels, VOID)], kind="classes", void=VOID)
    assert (scores.dice, scores.hd95, scores.bde, scores.boundary_f) == (1, 0, 0, 1)
    assert scores.void_share == pytest.approx(2 / 3)


def test_nothing_to_score_is_an_error():
    with pytest.raises(InputError, match="every pixel is void"):
        evaluate(np.array([[1, VOID]]), np.array([[VOID, 1]]), void=VOID)
