"""A device that cannot be used is refused before any work, with the cause."""

import os
import subprocess
import sys

import pytest

import segfuse
from tests.cluster import SEGFUSE
from tests.command import run_command


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("fmbfm", {"device": "cuda:1"}, "give 'cpu' or 'cuda'.*CUDA_VISIBLE_DEVICES"),
        ("hierarchy", {"device": "cuda"}, "hierarchy runs only on the CPU.*fmbfm"),
        ("hierarchy", {"device": "cuda", "working_size": "full"}, "runs only on the CPU"),
    ],
)
def test_a_device_that_never_suits_is_bad_input(photo, method, options, message):
    with pytest.raises(segfuse.InputError, match=message):
        segfuse.segment(photo, method, **options)


def test_a_missing_extra_is_named(photo, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(segfuse.ModelError, match=r"pip install '\.\[cuda\]'"):
        segfuse.segment(photo, "fmbfm", device="cuda")


def test_a_criterion_without_a_step_for_the_gpu_is_refused():
    with pytest.raises(segfuse.InputError, match=r"voi runs only on the CPU.*fmeasure"):
        segfuse.fuse([[[1, 2]], [[1, 1]]], "voi", device="cuda")


@pytest.mark.parametrize(
    "asked",
    [
        ("segment", "--method=fmbfm"),
        ("segment", "--method=deep"),
        ("fuse", "--criterion=fmeasure"),
    ],
    ids=" ".join,
)
def test_a_command_names_a_missing_gpu_before_any_work(is_simulated, photo, tmp_path, asked):
    if "--method=deep" in asked and (cure := segfuse.methods.missing("deep")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(cure)
    arguments = *asked, *photo.parent.glob("*.jpg"), "-o", tmp_path / "out", "--device=cuda"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([*SEGFUSE, *arguments], env=hidden, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert line.startswith("error: the device cuda cannot be used (")
    assert (run.returncode, list(tmp_path.iterdir())) == (1, [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "hierarchy runs only on the CPU"), (["--server=http://127.0.0.1:8000"], "operator")],
)
def test_the_flag_where_it_cannot_apply_is_wrong_usage(
    capsys, monkeypatch, photo, tmp_path, flags, message
):
    arguments = "segment", str(photo), "-o", str(tmp_path), "--device=cuda", *flags
    run = run_command(capsys, monkeypatch, *arguments)
    assert run.status == 2
    assert message in run.err
