"""Numba checks no index, so a kernel can pass every test and still touch foreign memory."""

import os
import subprocess
import sys
from pathlib import Path

UNIT = Path(__file__).parent


def test_the_kernels_tests_pass_with_every_index_checked(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    folders = [UNIT / name for name in ("core", "engine", "fusing", "hierarchy", "metrics")]
    command = [sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", *folders]
    run = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
