"""What a fit is given, and what it may cost. No network is fitted here."""

import math
import subprocess
import sys

import numpy as np
import pytest

import segfuse
from segfuse._runtime.progress import ignore_progress
from segfuse._runtime.threads import Threads
from segfuse.core.options import parse_options
from segfuse.training import TrainOptions
from segfuse.training.examples import Example
from tests.acceptance.test_learned_methods import torch  # noqa: F401
from tests.command import run_command
from tests.unit.training.test_samples import OBJECTS, put

pytestmark = pytest.mark.usefixtures("torch")


def fill(folder, drawn, blank=0):
    labels = {f"labels/{n}.tif": OBJECTS * (n < drawn) for n in range(drawn + blank)}
    put(folder, [f"images/{n}.png" for n in range(drawn + blank)], labels)


@pytest.fixture
def fits(monkeypatch):
    """Each gives back the arrays that it started from."""
    seen = []

    def run(fit):
        seen.append(fit)
        fit.checkpoint.mkdir(parents=True)
        for done in range(100):
            fit.progress("edges", done / 100)
        return {"hierarchy": segfuse.methods.load_model("open").arrays_for("hierarchy")}

    monkeypatch.setattr("segfuse.training.fitting.Fit.run", run)
    return seen


def test_blank_images_are_fitted_on_and_never_pick_the_level(tmp_path, fits):
    fill(tmp_path, 2, blank=10)
    training = segfuse.train(tmp_path, tmp_path / "new/folder/mine.npz")
    assert [image.stem for image in training.kept_aside] in (["0"], ["1"])
    assert [len(fit.examples) for fit in fits] == [11, len(training.fitted_on)] == [11, 12]
    fill(tmp_path, 1, blank=11)
    with pytest.raises(segfuse.InputError, match="a boundary in 1 of 12 images"):
        segfuse.train(tmp_path, tmp_path / "mine.npz")


def test_the_two_legs_share_the_steps_and_the_time(tmp_path, fits):
    fill(tmp_path, 5)
    training = segfuse.train(tmp_path, tmp_path / "mine.npz", steps=101, minutes=2)
    assert [fit.steps for fit in fits] == [40, 61]
    assert training.steps == training.planned_steps == 101
    assert 60 <= sum(fit.seconds for fit in fits) < 120
    assert fits[0].checkpoint != fits[1].checkpoint


def test_a_log_gets_the_progress_and_the_hint_has_the_bands(tmp_path, fits, capsys, monkeypatch):
    fill(tmp_path, 2)
    monkeypatch.setattr("segfuse.Training.is_better", True)
    command = "train", str(tmp_path), "-o", str(tmp_path / "mine.npz"), "--bands", "2,1,0"
    ran = run_command(capsys, monkeypatch, *command)
    assert ran.err.count("Training: 50% (edges)\n") == 1
    assert ran.out.endswith(" --bands 2,1,0\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "."], "is a folder"),
        (["-o", "images/0.png/mine.npz"], "cannot be written"),
        (["-o", "mine.npz", "--device", "cuda"], "no CUDA device"),
        (["-o", "mine.npz", "--method", "deep", "--working-size", "2048"], "1024"),
    ],
)
def test_what_would_fail_later_fails_before_reading(tmp_path, capsys, monkeypatch, flags, message):
    fill(tmp_path, 2)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("segfuse.training.examples.read_examples", None)
    ran = run_command(capsys, monkeypatch, "train", ".", *flags)
    assert (ran.status, message in ran.err) == (1, True), ran.err
    assert sorted(each.name for each in tmp_path.iterdir()) == ["images", "labels"]


def fit_of(side, seconds):
    from segfuse.training.fitting import Fit

    example = Example(np.zeros((side, side, 3), np.uint8), np.ones((1, side, side), np.uint16))
    options = parse_options(TrainOptions, {"steps": 400})
    return Fit([example], {}, options, seconds, Threads(1), "cpu", ignore_progress)


def test_larger_images_make_fewer_cases():
    assert [len(fit_of(side, 60)._varied(50)) for side in (64, 1024)] == [48, 12]


@pytest.mark.parametrize(("seconds", "count"), [(0, 8), (math.inf, 50)])
def test_a_stage_that_is_out_of_time_makes_do_with_a_few_cases(seconds, count):
    assert fit_of(16, seconds)._each("merging", abs, range(50)) == list(range(count))


def test_the_help_loads_neither_pytorch_nor_numba():
    script = """
import atexit, os, sys
atexit.register(lambda: os._exit(len({"torch", "numba"} & sys.modules.keys())))
from segfuse_cli.main import main
main()
"""
    command = sys.executable, "-c", script, "train", "--help"
    assert b"--minutes" in subprocess.run(command, check=True, capture_output=True).stdout
