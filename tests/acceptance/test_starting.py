"""A short run is mostly imports, so a program loads nothing heavy that it has no use for."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import segfuse
from segfuse_cli.commands.segment import SERVER_HELP
from segfuse_client.connection import KEY_VARIABLE

PHOTO = str(Path(__file__).parents[2] / "examples" / "coffee.jpg")
HEAVY = {
    *("httpx", "rich", "matplotlib", "nibabel", "torch", "celery", "redis", "flask"),
    *("scipy.linalg", "scipy.sparse", "scipy.ndimage", "numba.np.arrayobj"),
    *("segfuse.fusing", "segfuse.metrics", "segfuse.training", "segfuse.data_sets"),
    "segfuse.io.annotations.readers",
}
LIST_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"


@pytest.mark.parametrize(
    "program",
    [
        "from segfuse_cli.main import main; main()",
        "import segfuse; segfuse.save('a.labels.png', segfuse.segment(sys.argv[2]))",
    ],
)
def test_segmenting_a_photo_loads_nothing_heavy(tmp_path, program):
    segfuse.segment(PHOTO)  # compiling does load SciPy
    command = [sys.executable, "-c", LIST_MODULES + program, "segment", PHOTO, "-o", "."]
    loaded = set(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert "numba" in loaded
    assert not HEAVY & loaded


def test_a_package_has_its_names_and_folders_before_it_loads_them():
    program = """import segfuse
assert {*segfuse.__all__} <= {*dir(segfuse)}
assert segfuse.methods.warm_up and not hasattr(segfuse, "nothing")
from segfuse import *"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_many_threads_can_be_the_first_to_use_the_package():
    program = """import segfuse, sys
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
list(ThreadPoolExecutor(99).map(lambda name: getattr(segfuse, name), segfuse.__all__))"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_the_help_names_the_variable_that_the_client_reads():
    assert KEY_VARIABLE in SERVER_HELP


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_command_finishes_its_files_though_nobody_reads_its_lines(tmp_path, flags):
    for rater in "ab":
        segfuse.write_labels(tmp_path / rater / "1.png", np.eye(4, dtype=bool))
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "segfuse_cli", "fuse", "a", "b", "-o", "out", *flags]
    ran = subprocess.run(command, cwd=tmp_path, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (ran.returncode, "Error" in ran.stderr) == (0, False)
    assert (tmp_path / "out" / "summary.csv").exists()
