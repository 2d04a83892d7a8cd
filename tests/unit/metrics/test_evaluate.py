import json
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given

from segfuse import InputError, Scores, evaluate
from tests.unit.metrics import twins

HALVES = np.repeat([[1] * 20 + [2] * 20], 30, axis=0)
FLAT = np.ones_like(HALVES)
BERKELEY = ["pri", "voi", "covering", "gce", "bde"]
BERKELEY += ["boundary_precision", "boundary_recall", "boundary_f"]


def berkeley(scores):
    return [getattr(scores, name) for name in BERKELEY]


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
    expected = berkeley(evaluate(labels, truth))
    for same in (
        labels << 40,
        -labels,
        np.uint64(2**64 - 1) - labels.astype(np.uint64),
        labels * 1e12,
        np.asfortranarray(labels.astype(">u2")),
    ):
        assert berkeley(evaluate(same, truth << 33)) == pytest.approx(expected)


def test_a_map_is_perfect_against_itself():
    assert berkeley(evaluate(HALVES, HALVES == 1)) == [1, 0, 1, 0, 0, 1, 1, 1]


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
    scores = berkeley(evaluate(labels, truth))
    assert np.isfinite(scores[:5]).all()
    assert tuple(scores[5:]) == boundary_scores


@pytest.mark.parametrize(
    ("labels", "truths", "message"),
    [
        (HALVES, [HALVES, HALVES.T], "is 40x30 pixels but ground truth 2 is 30x40"),
        (HALVES, [], "no ground truth"),
        (HALVES, None, "the ground truth: .*NoneType"),
        (HALVES[0], HALVES, r"the label map: .*\(40,\)"),
        (np.stack([HALVES] * 5), HALVES, "is 40x30x5 pixels but the ground truth is 40x30"),
        (HALVES[:0], HALVES[:0], r"\(0, 40\)"),
        (HALVES / 3, HALVES, "the label map has probabilities"),
        (HALVES, HALVES * np.nan, "whole numbers"),
    ],
)
def test_bad_input_is_named(labels, truths, message):
    with pytest.raises(InputError, match=message):
        evaluate(labels, truths)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spacing": (1, 1, 1)}, "the maps have 2 axes, so give it as y,x"),
        ({"spacing": (1, 0)}, "spacing=0"),
        ({"spacing": (1, np.nan)}, "spacing=nan"),
        ({"tolerance": -1}, "tolerance=-1"),
        ({"iou_threshold": 0}, "iou_threshold=0"),
        ({"kind": "masks"}, "kind='masks'.*'classes'"),
        ({"ignore": 255}, "unknown option 'ignore'"),
        ({"names": ["mine"]}, "1 names for 2 maps"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(HALVES, HALVES, **options)


@given(twins.class_maps(3, side=4))
def test_a_volume_has_the_region_scores_of_its_voxels_in_any_layout(drawn):
    maps = [each.reshape(-1, *each.shape[-2:]) for each in drawn[0]]
    scores = evaluate(maps[0], np.stack(maps[1:]), kind="regions")
    flat = [each.reshape(1, -1) for each in maps]
    assert berkeley(scores)[:4] == pytest.approx(berkeley(evaluate(flat[0], flat[1:]))[:4])
    assert berkeley(scores)[4:] == [None] * 4


@pytest.mark.parametrize("kind", ["regions", "classes", "instances"])
@given(twins.class_maps(2, side=5))
def test_scores_go_to_strict_json_and_back(kind, drawn):
    scores = evaluate(*drawn[0], kind=kind, spacing=drawn[1])
    assert pickle.loads(pickle.dumps(scores)) == scores
    sent = json.loads(json.dumps(scores.to_dict(), allow_nan=False, sort_keys=True))
    back = Scores.from_dict(sent | {"of_a_later_version": 1})
    assert (back, repr(back), back.classes) == (scores, repr(scores), scores.classes)
    assert np.array_equal(back.confusion, scores.confusion)
    assert sent.keys() >= set(BERKELEY)
    assert ("dice" in sent, "pq" in sent) == (kind == "classes", kind == "instances")


def test_the_result_of_a_job_stored_as_version_1_opens():
    stored = dict(zip(BERKELEY, [0.5, 1.0, 0.5, 0.0, 9.25, None, 0.0, 0.0], strict=True))
    scores = Scores.from_dict(stored)
    assert (berkeley(scores), scores.kind, scores.dice) == ([*stored.values()], "regions", None)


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


def test_options_scores_and_the_commands_load_no_numba():
    code = (
        "import sys, segfuse.core, segfuse.metrics;"
        "import segfuse_cli.commands.benchmark, segfuse_cli.commands.evaluate;"
        "segfuse.core.parse_options(segfuse.metrics.EvaluateOptions, {'spacing': '1,2'});"
        "segfuse.Scores.from_dict(segfuse.Scores(1, 0, 1, 0).to_dict());"
        "assert not {'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
