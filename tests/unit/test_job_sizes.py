import numpy as np
import pytest

from segfuse.methods import parse_method_options
from segfuse_shared.jobs import Queue
from segfuse_shared.settings import Settings
from segfuse_shared.sizes import mask_runs, segmentation_size
from segfuse_worker.pool import shape


@pytest.mark.parametrize(
    ("method", "height", "width", "working_size", "heavy", "spread"),
    [
        ("fmbfm", 321, 481, 320, False, False),
        ("fmbfm", 321, 481, 2048, False, False),  # a small image is not enlarged
        ("fmbfm", 3000, 4000, 320, False, False),
        ("fmbfm", 3000, 4000, 2048, True, True),
        ("fmbfm", 9000, 12000, 320, True, False),  # the cost is in reading, which is not shared
        ("hierarchy", 321, 481, 2048, False, False),
        ("hierarchy", 3000, 4000, 512, False, False),
        ("hierarchy", 3000, 4000, 2048, True, False),
        ("hierarchy", 200, 20_000, 512, False, False),
        ("hierarchy", 200, 20_000, 2048, True, False),  # a panorama keeps more of its pixels
    ],
)
def test_which_jobs_are_heavy_and_which_are_spread(
    method, height, width, working_size, heavy, spread
):
    options = parse_method_options(method, {"working_size": working_size})
    size = segmentation_size(height, width, {"method": method, **options})
    assert (size.cost > Settings().heavy_cost) == heavy
    assert (heavy and size.worth_spreading) == spread


def test_a_speckled_alpha_makes_a_job_heavy():
    options = {"method": "hierarchy", **parse_method_options("hierarchy", {})}
    image = np.full((2000, 2000, 4), 255, np.uint8)
    image[:, :1000, 3] = 0
    assert segmentation_size(2000, 2000, options, mask_runs(image)).cost < Settings().heavy_cost
    image[..., 3] = np.random.default_rng(0).integers(0, 2, (2000, 2000)) * 255
    assert segmentation_size(2000, 2000, options, mask_runs(image)).cost > Settings().heavy_cost


@pytest.mark.parametrize(
    ("queue", "processes", "cores", "expected"),
    [
        (Queue.LIGHT, None, 16, (16, 1)),
        (Queue.HEAVY, 2, 16, (2, 1)),
        (Queue.DEEP, None, 2, (1, 2)),
        (Queue.DEEP, None, 16, (4, 4)),
        (Queue.DEEP, 8, 2, (8, 1)),
    ],
)
def test_only_the_deep_pool_trades_processes_for_threads(queue, processes, cores, expected):
    assert shape(queue, processes, cores) == expected
