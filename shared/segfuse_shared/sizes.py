"""Rough estimates of what a job will take, from the sizes of its inputs and its options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from segfuse.fusion import CRITERIA
from segfuse.methods import METHODS

# Costs count in ordinary jobs: a photo at its method's default working size.
INPUT_PIXELS_PER_COST = 2_500_000
MAP_PIXELS_PER_COST = 1_000_000
RUN_VISITS_PER_COST = 5_000_000  # a fusion's report compares each map's runs with every other's
# The bytes that a job stores, if its input is noise.
BYTES_PER_INPUT_PIXEL = 0.25
RECORD_BYTES = 16_000
BYTES_PER_RUN = 8
BYTES_PER_REPORT_CELL = 6
BYTES_PER_NAME = 1_000


class Size(NamedTuple):
    pixels: int
    serial_cost: float
    parallel_cost: float
    stored_bytes: int

    @property
    def cost(self) -> float:
        return self.serial_cost + self.parallel_cost

    @property
    def worth_spreading(self) -> bool:
        """Each worker that assists has to read the whole input first."""
        return self.parallel_cost > 2 * self.serial_cost


def segmentation_size(height: int, width: int, options: Mapping[str, Any]) -> Size:
    """The method knows what it takes at its working size. The rest follows the input's size."""
    pixels, run = height * width, METHODS[options["method"]].cost(height, width, options)
    stored = int(RECORD_BYTES + run.stored_bytes + pixels * BYTES_PER_INPUT_PIXEL)
    return Size(pixels, pixels / INPUT_PIXELS_PER_COST + run.serial_work, run.parallel_work, stored)


def fusion_size(pixels_each: int, maps: int, runs: int, regions: int, criterion: str) -> Size:
    """`runs` are those of all maps together, and `regions` those of the map that has most."""
    pixels = pixels_each * maps
    cost = pixels / INPUT_PIXELS_PER_COST + runs * (maps + 20) / RUN_VISITS_PER_COST
    arrays = min(runs, pixels_each) * BYTES_PER_RUN + pixels_each * BYTES_PER_INPUT_PIXEL
    report = (regions + maps) * (maps + 4) * BYTES_PER_REPORT_CELL + maps * BYTES_PER_NAME
    stored = int(RECORD_BYTES + arrays + report)
    return Size(pixels, cost * CRITERIA[criterion].slowness, 0, stored)


def evaluation_size(pixels: int) -> Size:
    return Size(pixels, pixels / MAP_PIXELS_PER_COST, 0, RECORD_BYTES)
