import subprocess
import sys
import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given

from segfuse import InputError, Scores, evaluate
from tests.unit.metrics import twins

HALVES = np.repeat([[1] * 20 + [2] * 20], 30, axis=0)
FLAT = np.ones_like(HALVES)


@given(twins.label_maps(3))
def test_scores_follow_their_definitions(maps):
    labels, *truths = maps
    scores = evaluate(labels, truths)
    for score, twin in [
        (scores.pri, twins.rand_index),
        (scores.voi, twins.variation_of_information),
        (scores.covering, twins.covering),
        (scores.gce, twins.consistency_error),
        (scores.bde, twins.displacement_error),
    ]:
        assert score == pytest.approx(np.mean([twin(labels, t) for t in truths]), abs=1e-6)


@given(twins.label_maps(2))
def test_only_the_partition_matters(maps):
    labels, truth = maps
    expected = asdict(evaluate(labels, truth))
    for same in (
        labels << 40,
        -labels,
        np.uint64(2**64 - 1) - labels.astype(np.uint64),
        labels * 1e12,
        np.asfortranarray(labels.astype(">u2")),
    ):
        assert asdict(evaluate(same, truth << 33)) == pytest.approx(expected)


def test_a_map_is_perfect_against_itself():
    assert evaluate(HALVES, HALVES == 1) == Scores(1, 0, 1, 0, 0, 1, 1, 1)


def test_truths_may_be_one_map_a_list_a_stack_or_an_iterator():
    expected = evaluate(HALVES, [FLAT, HALVES])
    assert evaluate(HALVES, np.stack([FLAT, HALVES])) == expected
    assert evaluate(HALVES, iter([FLAT, HALVES])) == expected
    assert evaluate(HALVES, FLAT) == evaluate(HALVES, [FLAT])


@pytest.mark.parametrize(
    ("labels", "truth", "boundary_scores"),
    [
        (FLAT, HALVES, (None, 0, 0)),
        (HALVES, FLAT, (0, None, 0)),
        (FLAT, FLAT, (None, None, None)),
        (FLAT[:1, :1], FLAT[:1, :1], (None, None, None)),
    ],
)
def test_one_region_gives_numbers_or_none(labels, truth, boundary_scores):
    scores = list(asdict(evaluate(labels, truth)).values())
    assert np.isfinite(scores[:5]).all()
    assert tuple(scores[5:]) == boundary_scores


@pytest.mark.parametrize(
    ("labels", "truths", "message"),
    [
        (HALVES, [HALVES, HALVES.T], "is 40x30 pixels but ground truth 2 is 30x40"),
        (HALVES, [], "no ground truth"),
        (HALVES, None, "the ground truth: .* shape"),
        (HALVES[..., None], HALVES, r"the label map: .*\(30, 40, 1\)"),
        (HALVES[:0], HALVES[:0], r"\(0, 40\)"),
        (HALVES / 3, HALVES, "whole numbers"),
        (HALVES, HALVES * np.nan, "whole numbers"),
    ],
)
def test_bad_input_is_named(labels, truths, message):
    with pytest.raises(InputError, match=message):
        evaluate(labels, truths)


def test_memory_does_not_follow_the_product_of_the_label_counts():
    evaluate(HALVES, HALVES)
    y, x = np.indices((300, 300))
    labels, truth = (y * 300 + x) * 10**9, y // 2 * 300 + x // 2
    tracemalloc.start()
    scores = evaluate(labels, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scores.voi, scores.covering) == pytest.approx((2, 0.25))
    assert peak < 200 * labels.size


def test_checking_and_the_commands_load_no_numba():
    code = (
        "import sys, numpy, segfuse.metrics;"
        "import segfuse_cli.commands.benchmark, segfuse_cli.commands.evaluate;"
        "segfuse.metrics.check(numpy.eye(2), numpy.eye(2));"
        "assert not {'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
