"""The GPU gives exactly what the CPU gives."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse._runtime.threads import Threads
from segfuse.core import Runs
from segfuse.fusion.fmeasure import icm
from segfuse.fusion.fmeasure.moves import score_moves
from segfuse.image.superpixels import Superpixels, majority
from segfuse.methods.ensemble.windows import Clustering, Windows
from tests.backbones import in_floats
from tests.unit.engine import naive
from tests.unit.gpu.conftest import KERNELS


def reduced(photo, scale):
    return segfuse.read_image(photo)[:: 24 // scale, :: 24 // scale].copy()


def maps(seed, shape, count):
    return [naive.components(naive.blobs([seed, member], shape)) for member in range(count)]


@pytest.mark.parametrize("is_flat", [False, True], ids=["photo", "fewer windows than clusters"])
def test_superpixels_get_the_same_clusters(scale, photo, is_flat):
    from segfuse.methods.ensemble.cuda import cluster_superpixels

    rgb = reduced(photo, scale)
    if is_flat:
        rgb[:, 1:] = 90
    windows, superpixels = Windows(rgb), Superpixels.of(rgb, 2)
    plan = [Clustering("lab", 5, [6, 2], [1]), Clustering("hsv", 4, [39], [2])]
    expected = [
        majority(superpixels, clusters, count)
        for each in plan
        for clusters, count in zip(windows.cluster(*each), each.counts, strict=True)
    ]
    assert_array_equal(cluster_superpixels(windows, plan, lambda: superpixels), expected)


@pytest.mark.parametrize(
    ("shape", "alpha", "tolerance"), [((17, 19), 0.86, 2), ((9, 25), 0.3, 7), ((16, 1), 1, 0)]
)
def test_every_region_has_the_same_gain(scale, monkeypatch, shape, alpha, tolerance):
    from segfuse.fusion.fmeasure import cuda

    monkeypatch.setattr(cuda, "REGIONS_AT_ONCE", 7 * scale)
    for slots in ("TILE_SLOTS", "MOVE_SLOTS"):
        monkeypatch.setattr(cuda, slots, 0)  # so that the tables must grow
    start, *members = map(Runs.encode, maps(tolerance, np.multiply(shape, scale), 2 + scale))
    problem, _ = icm.pose(members, alpha, 0.5, tolerance, Threads(1))
    state = icm.initial_state(start, problem)
    regions = np.arange(1, problem.regions.bounds.size - 1, dtype=np.int32)

    expected = score_moves(problem, state, regions)
    assert expected.max() > 0
    assert_array_equal(cuda.CudaScorer(problem, state)(regions), expected.clip(0))


@pytest.fixture
def launched(scale, monkeypatch):
    """The names of the last kernels of the ensemble and of the fusion, as they are launched."""
    monkeypatch.setattr(icm, "FEWEST_PATCHES_ON_GPU", 0)
    names = set()
    for module, name in zip(KERNELS, ("_elect", "_score"), strict=True):
        kernel = getattr(sys.modules[module], name)

        def launch(*arguments, kernel=kernel, name=name):
            names.add(name)
            kernel(*arguments)

        monkeypatch.setattr(f"{module}.{name}", launch)
    return names


def test_fmbfm_gives_the_same_result(scale, launched, photo):
    options = {"colour_spaces": ["rgb", "tsl"], "min_region": 2, "alpha": 0.5, "threads": scale}
    options["soft_contours"] = scale > 1
    expected, found = (
        segfuse.segment(reduced(photo, scale), "fmbfm", device=device, **options)
        for device in ("cpu", "cuda")
    )
    assert launched == {"_elect", "_score"}
    assert expected.energy[-1] > expected.energy[0]
    assert found.energy == expected.energy
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.boundaries, expected.boundaries)


def test_fuse_gives_the_same_consensus_where_maps_abstain(scale, launched):
    given = np.stack(maps(3, (14 * scale, 20 * scale), 4))
    given[0, :5], given[:, 8:, 15:] = -1, -1
    expected, found = (
        segfuse.fuse(given, "fmeasure", kind="regions", void=-1, device=device)
        for device in ("cpu", "cuda")
    )
    assert launched == {"_score"}
    assert_array_equal(found.labels, expected.labels)


def test_deep_gives_nearly_the_same_labels(is_simulated, photo):
    if is_simulated or segfuse.methods.missing("deep"):
        pytest.skip("needs a GPU, and the extra deep: PyTorch has no simulator")
    with in_floats():
        expected, found = (segfuse.segment(photo, "deep", device=each) for each in ("cpu", "cuda"))
        assert sys.modules["torch"].cuda.memory_allocated() > 80e6
    assert segfuse.evaluate(found.labels, [expected.labels], kind="regions").covering > 0.99


def test_a_lack_of_memory_is_a_memory_error(scale):
    from segfuse._runtime.cuda import zeros

    with pytest.raises(MemoryError):
        zeros(1 << 50, np.uint8)


def test_the_kernels_compile_and_round_as_the_cpu_does(is_simulated):
    """The simulator checks no types, and fuses no multiplication with an addition."""
    script = Path(__file__).with_name("compile_to_ptx.py")
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-5000:]
    assert "div.rn.f64" in run.stdout
    assert "fma." not in run.stdout
