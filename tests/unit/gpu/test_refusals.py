"""A device that cannot be used is refused before any work, with the cause."""

import os
import subprocess
import sys

import pytest

import segfuse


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


def test_a_missing_gpu_is_named(is_simulated, photo):
    script = f"import segfuse; segfuse.segment({str(photo)!r}, 'fmbfm', device='cuda')"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run = subprocess.run([sys.executable, "-c", script], env=hidden, capture_output=True, text=True)
    assert "ModelError: the device cuda cannot be used (" in run.stderr.splitlines()[-1]
