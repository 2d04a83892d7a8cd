"""The scores of instances, against panoptica."""

import numpy as np
import pytest

from segfuse import evaluate, read_labels
from tests.unit.metrics import twins

TRUTH = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 2, 0, 3, 3, 0, 0]])
FOUND = np.array([[9, 9, 9, 9, 0, 0, 5, 5, 5, 0, 0, 0, 7, 8]])


def six(scores):
    return scores.pq, scores.sq, scores.rq, scores.precision, scores.recall, scores.f1


def counts(scores):
    return scores.true_positives, scores.false_positives, scores.false_negatives


def assert_scores_are_panopticas(panoptica, labels, truth, threshold):
    evaluator = panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.UNMATCHED_INSTANCE,
        instance_matcher=panoptica.NaiveThresholdMatching(matching_threshold=threshold),
        instance_metrics=[panoptica.Metric.IOU],
        global_metrics=[],
    )
    theirs = evaluator.evaluate(labels, truth)["ungrouped"]
    scores = evaluate(labels, truth, kind="instances", iou_threshold=threshold)
    assert counts(scores) == (theirs.tp, theirs.fp, theirs.fn)
    if theirs.tp:  # or else its SQ is NaN
        expected = theirs.pq, theirs.sq, theirs.rq, theirs.prec, theirs.rec, theirs.rq
        assert six(scores) == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.75])
def test_scores_agree_with_panoptica_on_nuclei(panoptica, data, threshold):
    for path in sorted((data / "nuclei" / "val" / "labels").iterdir())[:20]:
        truth = read_labels(path).astype(np.uint16)
        labels = np.roll((truth - truth % 5 // 4) * (truth % 7 > 0), (1, 2), (0, 1))  # some merged
        assert_scores_are_panopticas(panoptica, labels, truth, threshold)


def test_scores_agree_with_panoptica_on_a_spine(panoptica, data):
    pair = [twins.volume(data, f"spine-unmatched-instance/{name}")[0] for name in ("pred", "ref")]
    assert_scores_are_panopticas(panoptica, *pair, 0.5)


def test_scores_follow_their_definitions():
    scores = evaluate(FOUND, TRUTH, kind="instances")
    assert counts(scores) == (2, 2, 1)
    assert six(scores) == pytest.approx((1 / 2, 7 / 8, 4 / 7, 1 / 2, 2 / 3, 4 / 7))
    assert counts(evaluate(FOUND, TRUTH, kind="instances", iou_threshold=0.75)) == (2, 2, 1)
    assert counts(evaluate(FOUND, TRUTH, kind="instances", iou_threshold=0.76)) == (1, 3, 2)


def test_an_instance_matches_only_its_best_partner():
    whole, split = np.array([[0, 4, 4, 4, 4, 4, 2]]), np.array([[0, 1, 1, 2, 2, 2, 0]])
    scores = evaluate(split, whole, kind="instances", iou_threshold=0.1)
    assert (*counts(scores), scores.sq) == (1, 1, 1, 0.6)


def test_empty_maps_give_numbers():
    assert six(evaluate(0 * TRUTH, 0 * TRUTH, kind="instances")) == (1,) * 6
    assert six(evaluate(0 * TRUTH, TRUTH, kind="instances")) == (0,) * 6
    assert six(evaluate(TRUTH, 0 * TRUTH, kind="instances")) == (0,) * 6


def test_several_truths_give_the_mean_and_add_their_counts():
    scores = evaluate(FOUND, [TRUTH, FOUND], kind="instances")
    assert (scores.pq, *counts(scores)) == (0.75, 6, 2, 1)
