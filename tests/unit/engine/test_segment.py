import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse.methods import METHODS
from tests.hierarchies import noisy, segment_by_model
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds


@pytest.fixture(scope="module")
def image(photo):
    return segfuse.read_image(photo)


@pytest.fixture(
    scope="module", params=[name for name, each in METHODS.items() if not each.requires]
)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def result(image, method):
    return segfuse.segment(image, method, threads=1)


def test_labels_are_connected_regions_with_boundaries_between_them(image, result):
    assert result.labels.shape == result.boundaries.shape == image.shape[:2]
    assert 4 < result.region_count < 60
    assert naive.is_numbered_regions(result.labels)
    assert result.boundaries.min() == 0
    assert result.boundaries.max() <= 1
    assert result.boundaries[naive.boundary(result.labels)].min() > 0


def test_threads_change_nothing(image, method, result):
    with ThreadPoolExecutor(3) as callers:
        others = callers.map(lambda n: segfuse.segment(image, method, threads=n), [2, 3, 7])
    for other in others:
        assert_array_equal(other.labels, result.labels)
        assert_array_equal(other.boundaries, result.boundaries)


@pytest.mark.parametrize("method", ["fmbfm", "nmf", "fastcon"], scope="module")
def test_a_cancelled_run_resumes_from_its_checkpoint(image, method, result):
    kept = {}

    def cancel(stage, done):
        if any(kept.values()):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        segfuse.segment(image, method, checkpoint=kept, progress=cancel)
    ((first_part,),) = (parts.values() for parts in kept.values())
    resumed = segfuse.segment(image, method, checkpoint=kept)
    assert resumed.members[0] is first_part[0]
    assert_array_equal(resumed.labels, result.labels)


def test_a_checkpoint_serves_only_its_own_image_and_options(image, method, result):
    kept = {}
    for other, options in (image[::-1], {}), (image, {"working_size": 64}), (image, {"seed": 1}):
        segfuse.segment(other, method, checkpoint=kept, **options)
    assert_array_equal(segfuse.segment(image, method, checkpoint=kept).labels, result.labels)


def test_progress_rises_through_the_stages(image, method):
    reports = []
    segfuse.segment(image, method, progress=lambda *report: reports.append(report))
    stages, shares = zip(*reports, strict=True)
    middle = ["edges", "merging"] if method == "hierarchy" else ["fusion"]
    assert list(dict.fromkeys(stages)) == ["ensemble", *middle, "refinement"]
    assert list(shares) == sorted(shares)
    assert shares[0] == 0
    assert 0.8 < shares[-1] <= 1


def results_of_drawing(image, method, **options):
    """`hierarchy` has a shortcut for flat colours, so its model gets a noisy copy as well."""
    yield segfuse.segment(image, method, **options)
    is_visible = image[..., 3:].any() or image.shape[2] == 3
    if method == "hierarchy" and is_visible:
        yield segment_by_model(noisy(image), **options)


@settings(max_examples=25)
@given(seeds, st.tuples(st.integers(1, 70), st.integers(1, 70)), st.sampled_from([16, 40, 320]))
def test_any_small_picture_gives_valid_labels(method, seed, shape, working_size):
    palette = np.random.default_rng(seed).integers(256, size=(5, 4), dtype=np.uint8)
    palette[2, 3] = 0
    rgba = palette[blobs(seed, shape)]
    for found in results_of_drawing(rgba, method, working_size=working_size):
        assert naive.is_numbered_regions(found.labels)
        assert_array_equal(found.labels == 0, rgba[..., 3] == 0)
        assert np.isfinite(found.boundaries).all()


@pytest.mark.parametrize("side", [33, 47, 200, 320, 481, 1000])
@pytest.mark.parametrize("shape", ["columns", "slope", "disc"])
def test_a_crisp_two_colour_picture_gives_its_exact_edge(method, side, shape):
    y, x = np.indices((side, side)) / side
    inside = {
        "columns": x > 0.34,
        "slope": x + y / 2 > 0.7,
        "disc": np.hypot(x - 0.5, y - 0.45) < 0.3,
    }
    rgb = np.where(inside[shape][..., None], [230, 200, 40], [20, 40, 120]).astype(np.uint8)
    expected = naive.components(inside[shape] + 1)
    for found in results_of_drawing(rgb, method):
        assert_array_equal(found.labels, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "unknown method 'magic': the methods are .*fmbfm"),
        ({"alpha": 1.5}, "alpha=1.5: .*less than or equal to 1"),
        ({"alpha": float("nan")}, "alpha=nan"),
        ({"tau": 0}, "tau=0: .*greater than 0"),
        ({"colour_spaces": "rgb,cmyk"}, "colour_spaces='cmyk': .*'lab'"),
        ({"colour_spaces": []}, "colour_spaces"),
        ({"aplha": 0.5}, "unknown option 'aplha': the options are .*alpha"),
        ({"threads": 0}, "threads=0"),
    ],
)
def test_a_wrong_option_is_named(image, options, message):
    with pytest.raises(segfuse.InputError, match=message):
        segfuse.segment(image, **{"method": "fmbfm"} | options)


class TestFmbfm:
    @staticmethod
    def run(image, **options):
        return segfuse.segment(image, "fmbfm", **options)

    def test_sixty_weighted_members_and_a_rising_energy(self, image):
        result = self.run(image)
        assert [member.labels.shape for member in result.members] == [(214, 320)] * 60
        assert result.weights.mean() == pytest.approx(1)
        assert result.energy[-1] > result.energy[0]

    @pytest.mark.parametrize("criterion", ["voi", "nmf"])
    def test_another_criterion_fuses_the_same_ensemble(self, image, criterion):
        kept = {}
        first = self.run(image, checkpoint=kept)
        second = self.run(image, checkpoint=kept, criterion=criterion)
        assert second.members == first.members
        assert_array_equal(second.labels, naive.components(second.labels))
        assert 0.7 < segfuse.evaluate(second.labels, [first.labels]).pri < 1

    def test_alpha_merges(self, image):
        counts = [self.run(image, alpha=alpha).region_count for alpha in (0.3, 0.86, 0.99)]
        assert counts[0] > counts[1] > counts[2]

    def test_members_depend_on_their_space_and_the_seed_alone(self, image):
        pair = self.run(image, colour_spaces="LAB, rgb").members
        assert_array_equal(self.run(image, colour_spaces=["lab"]).members[0].labels, pair[5].labels)
        assert (
            self.run(image, colour_spaces="rgb", seed=1).members[0].labels != pair[0].labels
        ).any()

    def test_no_region_is_as_small_as_min_region(self, image):
        labels = self.run(image, min_region=1500).labels
        assert np.bincount(labels.ravel())[1:].min() > 1500 * labels.size / (214 * 320)

    def test_soft_contours_are_the_mean_of_six_runs(self, image):
        few = {"colour_spaces": "rgb,lab", "working_size": 160}
        soft = self.run(image, soft_contours=True, **few)
        runs = [self.run(image, k_max=k_max, **few).labels for k_max in range(8, 14)]
        assert_array_equal(soft.labels, runs[0])
        assert_allclose(
            soft.boundaries, np.mean(list(map(naive.boundary, runs)), axis=0), atol=1e-6
        )


def test_a_kernel_is_compiled_again_when_a_step_in_another_file_changes(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "outer.py").write_text(
        "from segfuse._runtime.jit import kernel\nfrom toy.inner import step\n"
        "@kernel\ndef run():\n    return step()\n"
    )
    script = "from toy.outer import run; print(run(), len(run.stats.cache_hits))"

    def answer_and_hits(value):
        step = (
            f"from segfuse._runtime.jit import inline\n@inline\ndef step():\n    return {value}\n"
        )
        (package / "inner.py").write_text(step)
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    assert [answer_and_hits(value) for value in (1, 1, 22)] == [
        [b"1", b"0"],
        [b"1", b"1"],
        [b"22", b"0"],
    ]
