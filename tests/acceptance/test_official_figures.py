"""The official benchmark's own sample inputs give its own outputs."""

import numpy as np
import pytest
from scipy.io import loadmat

from segfuse.metrics.benchmark import even_thresholds, find_samples, score, summarise
from segfuse.metrics.boundaries import boundary_of
from segfuse.metrics.thinning import thin
from segfuse_cli.benchmark.sources import FolderSource

OUTPUTS = {"ucm2": "test_1", "png": "test_2", "segs": "test_4"}
REGION_TOLERANCE = 1e-5  # the files have six significant digits
BOUNDARY_TOLERANCE = 0.001


def scored(data, inputs):
    """The records, their summary, and a reader of the official tables."""
    folder = data / "bsds-bench"
    source = FolderSource(folder / inputs, kind="boundaries" if inputs == "png" else None)
    records = [
        score(source.candidate(sample, even_thresholds(5)), sample.truths())
        for sample in find_samples(folder)
    ]
    return records, summarise(records), lambda name: np.loadtxt(folder / OUTPUTS[inputs] / name)


@pytest.mark.parametrize("inputs", ["ucm2", "segs"])
def test_region_figures(data, inputs):
    records, summary, official = scored(data, inputs)
    pri, voi, covering = summary.regions.pri, summary.regions.voi, summary.regions.covering
    for ours, theirs in [
        (
            [pri.threshold, pri.ods, pri.ois, voi.threshold, voi.ods, voi.ois],
            official("eval_RI_VOI.txt"),
        ),
        (
            [covering.threshold, covering.ods, covering.ois, summary.regions.best_covering],
            official("eval_cover.txt"),
        ),
        ([summary.thresholds, pri.curve, voi.curve], official("eval_RI_VOI_thr.txt").T),
        ([summary.thresholds, covering.curve], official("eval_cover_th.txt").T),
        (
            [max(cut.covering for cut in record.cuts) for record in records],
            official("eval_cover_img.txt")[:, 2],
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=REGION_TOLERANCE)


@pytest.mark.parametrize("inputs", OUTPUTS)
def test_boundary_figures(data, inputs):
    records, summary, official = scored(data, inputs)
    swept = summary.boundaries
    sweeps = swept.recall, swept.precision, swept.f
    for ours, theirs in [
        (
            [swept.f.threshold, *(s.ods for s in sweeps), *(s.ois for s in sweeps), swept.area],
            official("eval_bdry.txt"),
        ),
        ([summary.thresholds, *(s.curve for s in sweeps)], official("eval_bdry_thr.txt").T),
        (
            [summarise([record]).boundaries.f.ods for record in records],
            official("eval_bdry_img.txt")[:, 4],
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=BOUNDARY_TOLERANCE)


def test_boundaries_drawn_from_regions_are_those_that_berkeley_stores(data):
    for sample in find_samples(data / "BSDS500", ["train", "val"])[::10]:
        for annotation in loadmat(sample.truth, simplify_cells=True)["groundTruth"]:
            drawn = thin(boundary_of(annotation["Segmentation"]))
            assert np.array_equal(drawn, np.argwhere(annotation["Boundaries"]))
