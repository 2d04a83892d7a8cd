from types import SimpleNamespace

import numpy as np
import pytest

from segfuse import Hierarchy, InputError
from segfuse.core import Runs
from segfuse.metrics.benchmark import Candidate, even_thresholds, score, summarise
from segfuse.metrics.boundaries import boundary_of
from segfuse.metrics.truths import Truths


def stripes(count):
    return np.indices((24, 24))[1] * count // 24


def test_a_result_with_cuts_is_swept_over_them():
    result = SimpleNamespace(
        labels=stripes(3),
        hierarchy=Hierarchy(Runs.encode(stripes(4) + 1), np.array([0.3, 0.6, 0.4])),
    )
    candidate = Candidate.of_result(result, even_thresholds(3))
    summary = summarise([score(candidate, Truths([stripes(count)])) for count in (2, 2, 4)])
    covering = summary.regions.covering
    assert (covering.threshold, covering.ods, covering.ois) == pytest.approx((0.5, 5 / 6, 1))
    assert (summary.regions.voi.ods, summary.regions.voi.ois) == pytest.approx((1 / 3, 0))
    assert (summary.boundaries.f.ois, summary.boundaries.f.curve[-1]) == (1, 0)
    assert summary.mean_regions == 3


def test_a_result_without_cuts_is_swept_over_its_boundary_map():
    strength = 0.3 * boundary_of(stripes(4)) + 0.3 * boundary_of(stripes(2))
    result = SimpleNamespace(labels=stripes(4), boundaries=strength, hierarchy=None)
    summary = summarise([score(Candidate.of_result(result, [0.25, 0.5]), Truths([stripes(2)]))])
    assert summary.regions is None
    assert (summary.boundaries.f.threshold, summary.boundaries.f.ods) == (0.5, 1)
    assert summary.default.boundary_f == 0.5


def test_covering_and_boundaries_are_pooled_by_annotator_and_the_rest_by_image():
    right = score(Candidate(stripes(2)), Truths([stripes(2)] * 3))
    wrong = score(Candidate(stripes(1)), Truths([stripes(2)]))
    pooled = summarise([right, wrong]).default
    assert (pooled.covering, pooled.boundary_recall, pooled.voi) == (3.5 / 4, 3 / 4, 1 / 2)


def test_results_of_different_kinds_are_not_pooled():
    candidates = [Candidate.of_maps([stripes(2)] * count) for count in (1, 2)]
    with pytest.raises(InputError, match="one kind"):
        summarise([score(candidate, Truths([stripes(2)])) for candidate in candidates])
