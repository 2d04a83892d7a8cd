"""`python -m benchmarks` runs. What it measures is never tested."""

import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="it reads memory from /proc")
def test_a_row_has_figures_for_each_route_and_is_ranked():
    command = [sys.executable, "-m", "benchmarks", "scoring instances", "--scale", "0.02"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    (row,) = re.findall(r"^\| Instances \| (.*) \|$", printed, re.MULTILINE)
    size, *cells = row.split(" | ")
    assert size == "4,000 pixels"
    assert [len(re.findall(r"\d[\d.,]*", cell)) for cell in cells] == [2, 2, 1, 2, 3, 3]
    assert "| Seconds that HTTP adds | Scoring, Instances: " in printed
