"""Kernels run wherever the package is installed, and never from a stale cache."""

import os
import subprocess
import sys

import pytest

KERNELS = """\
import numpy as np
from segfuse._runtime import simd
from segfuse._runtime.jit import inline, kernel
from package.reexported import (
    GAIN,
)

@inline
def lanes(floats):
    return simd.total(simd.load(floats, 0))

@kernel
def scaled(floats):
    return GAIN * lanes(np.ascontiguousarray(floats))
"""
MAIN = """\
import numba, numpy
from package.kernels import scaled
print(scaled(numpy.ones(16, "f")), len(scaled.stats.cache_hits), int(numba.config.DISABLE_JIT))
"""


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's result, whether it came from the cache, and the caller's setting."""
    (package := tmp_path / "package").mkdir()
    (package / "__init__.py").touch()
    (package / "constants.py").write_text("GAIN = 2")
    (package / "reexported.py").write_text("from package.constants import GAIN")
    (package / "kernels.py").write_text(KERNELS)

    def run(**variables):
        env = {name: value for name, value in os.environ.items() if "NUMBA_" not in name}
        command = [sys.executable, "-B", "-c", MAIN]
        return subprocess.check_output(
            command, cwd=tmp_path, env=env | variables, text=True
        ).strip()

    return run


def test_a_kernel_is_compiled_again_once_a_constant_that_it_imports_changes(run, tmp_path):
    assert [run(), run()] == ["32.0 0 0", "32.0 1 0"]
    [code] = tmp_path.rglob("*.nbc")
    stale = code.read_bytes()
    (tmp_path / "package" / "constants.py").write_text("GAIN = 3")
    assert run() == "48.0 0 0"
    code.write_bytes(stale)  # as if that run was killed once it had written the index
    assert run() == "48.0 0 0"


def test_kernels_run_with_no_folder_to_cache_them_in(run, tmp_path):
    # A file in the folder's place stops root too, as permissions would not.
    (blocked := tmp_path / "package" / "__pycache__").touch()
    assert run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "32.0 0 0"


def test_kernels_run_though_the_caller_disables_numba(run):
    assert run(NUMBA_DISABLE_JIT="1") == "32.0 0 1"
