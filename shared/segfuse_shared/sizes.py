"""Rough estimates of what a job or an output will take, from its size and its detail."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse import Member
from segfuse.core import Runs, counted_pixels
from segfuse.fusion import CRITERIA
from segfuse.methods import METHODS
from segfuse.outputs import Output
from segfuse_shared.jobs import Extent, Job

# Costs count in ordinary jobs: a photo at its method's default working size.
INPUT_PIXELS_PER_COST = 2_500_000
MASK_RUNS_PER_COST = 200_000  # each island of an image's alpha is a region
SUPERPIXELS_PER_COST = 5_000
MAP_PIXELS_PER_COST = 1_000_000
RUN_VISITS_PER_COST = 5_000_000  # a fusion's report compares each map's runs with every other's
MATCH_STEPS_PER_COST = 50_000_000  # a boundary pixel's partner may be further off in a larger map
# The bytes that a job stores, if its input is noise.
BYTES_PER_INPUT_PIXEL = 0.25
RECORD_BYTES = 8_000
BYTES_PER_RUN = 8
BYTES_PER_VERSION_RUN = 3
SELECTOR_BYTES = 32_000  # and two for each pixel, up to:
SELECTOR_PIXELS = 512 * 512
BYTES_PER_REPORT_CELL = 6
BYTES_PER_NAME = 1_000
# An output of cost 1 also takes no more than about 50 MB to draw.
ARRAY_VALUES_PER_COST = 3_000_000
ARRAY_RUNS_PER_COST = 400_000
MEMBER_RUNS_PER_COST = 1_000_000
PICTURE_PIXELS_PER_COST = 1_500_000
PICTURE_BYTES_PER_COST = 20_000_000
TEXT_RUNS_PER_COST = 50_000
TEXT_REGIONS_PER_COST = 1_500
REPORT_CELLS_PER_COST = 50_000
OUTPUT_BYTES_PER_COST = 2_000_000
ARRAY_SUFFIXES = ".png", ".jpg", ".tif", ".npy", ".npz", ".nii.gz", ".nii", ".nrrd"
RUN_LISTS = "labels.json", "hierarchy.json"


class Size(NamedTuple):
    pixels: int
    serial_cost: float
    parallel_cost: float
    stored_bytes: int
    """Of its result, in the blob store."""
    memory_bytes: int = RECORD_BYTES
    """Of its record and ensemble, in Redis."""

    @property
    def cost(self) -> float:
        return self.serial_cost + self.parallel_cost

    @property
    def worth_spreading(self) -> bool:
        """Each worker that takes a part has to read the whole input first."""
        return self.parallel_cost > 2 * self.serial_cost


def count_runs(labels: NDArray[Any]) -> int:
    rows = labels.size // max(1, labels.shape[-1])
    return rows + int(np.count_nonzero(labels[..., 1:] != labels[..., :-1]))


def boundary_length(runs: Runs) -> int:
    """About how many sides of pixels lie between two ids, within the slices."""
    cuts = np.sort(np.append(runs.bounds, runs.bounds[runs.bounds >= runs.width] - runs.width))
    cuts = cuts[cuts <= runs.bounds[-1] - runs.width]
    here, below = (
        runs.bounds.searchsorted(cuts[:-1] + step, "right") - 1 for step in (0, runs.width)
    )
    differs = runs.labels.take(here, mode="clip") != runs.labels.take(below, mode="clip")
    return runs.labels.size + int(np.diff(cuts)[differs].sum())


def mask_runs(image: NDArray[Any]) -> int:
    """The runs of pixels with and without a value, in an image that may lack some."""
    if image.ndim == 3 and image.shape[2] == 4:
        return count_runs(image[..., 3] > 0)
    if image.dtype.kind == "f":
        return count_runs(np.isfinite(image if image.ndim == 2 else image[..., 0]))
    return 0


def segmentation_size(height: int, width: int, options: Mapping[str, Any], runs: int = 0) -> Size:
    """The method knows what it takes at its working size. The rest follows the input's size.

    `runs` are the image's `mask_runs`.
    """
    method = METHODS[options["method"]]
    pixels, run = height * width, method.cost(height, width, options)
    reading = pixels / INPUT_PIXELS_PER_COST + runs / MASK_RUNS_PER_COST
    result = run.result_bytes + pixels * BYTES_PER_INPUT_PIXEL + runs * BYTES_PER_RUN
    if method.makes_hierarchy:
        result += SELECTOR_BYTES + 2 * min(pixels, SELECTOR_PIXELS)
    serial, memory = reading + run.serial_work, RECORD_BYTES + run.ensemble_bytes
    if count := options.get("superpixels"):
        serial += count / SUPERPIXELS_PER_COST + 2 * pixels / INPUT_PIXELS_PER_COST
        result += min(pixels, math.sqrt(count * pixels)) * BYTES_PER_RUN
    return Size(pixels, serial, run.parallel_work, int(result), int(memory))


def fusion_size(pixels_each: int, maps: int, runs: int, regions: int, criterion: str) -> Size:
    """`runs` are those of all maps together, and `regions` those of the map that has most."""
    pixels = pixels_each * maps
    cost = pixels / INPUT_PIXELS_PER_COST + runs * (maps + 20) / RUN_VISITS_PER_COST
    arrays = min(runs, pixels_each) * BYTES_PER_RUN + pixels_each * BYTES_PER_INPUT_PIXEL
    arrays += runs * BYTES_PER_VERSION_RUN
    report = (regions + maps) * (maps + 4) * BYTES_PER_REPORT_CELL + maps * BYTES_PER_NAME
    memory = RECORD_BYTES + maps * BYTES_PER_NAME
    return Size(pixels, cost * CRITERIA[criterion].slowness, 0, int(arrays + report), memory)


def settling_cost(pixels: int) -> float:
    """Of segmenting a fusion's image, and letting it settle the disputes."""
    return 1 + 3 * pixels / INPUT_PIXELS_PER_COST


def refining_cost(pixels: int, classes: int) -> float:
    return settling_cost(pixels) + (classes - 1) * pixels / ARRAY_VALUES_PER_COST


def evaluation_size(shape: Sequence[int], boundaries: Sequence[int]) -> Size:
    """`boundaries` has the `boundary_length` of the labels, and then of each truth."""
    own, *truths = boundaries
    matched = own * len(truths) + sum(truths)
    pixels, reach = counted_pixels(shape) * len(boundaries), math.sqrt(math.prod(shape[-2:]))
    return Size(pixels, pixels / MAP_PIXELS_PER_COST + matched * reach / MATCH_STEPS_PER_COST, 0, 0)


def measure(arrays: Mapping[str, NDArray[Any]], members: Iterable[Member]) -> Extent:
    """The extent of a result, from the arrays that are stored of it."""
    runs = count_runs(arrays["labels"]) if "labels" in arrays else 0
    sizes = [array.size for array in arrays.values()]
    member_runs = sum(member.runs.labels.size for member in members)
    if "ids" in arrays:  # a consensus, which is stored as runs
        runs = arrays["disagreement.labels"].size
        sizes.append(int(arrays["lengths"].sum()))
        member_runs = arrays["versions.ids"].size
    return Extent(
        values=max(sizes, default=0),
        runs=runs,
        leaf_runs=arrays["leaves"].size if "leaves" in arrays else runs,
        member_runs=member_runs,
    )


def extent_of(job: Job) -> Extent:
    """Of a job that has succeeded. Where none was recorded, the most that it can be."""
    result = job.result or {}
    pixels = result["height"] * result["width"] if job.extent is None else 0
    members = len(result.get("members", ()))
    return job.extent or Extent(
        values=pixels, runs=pixels, leaf_runs=pixels, member_runs=pixels * members
    )


def picture_cost(job: Job) -> float:
    """Of reading a job's image and drawing on it."""
    size = max(item.size for item in job.inputs)
    pixels = job.pixels if job.kind == "segmentation" else extent_of(job).values
    return pixels / PICTURE_PIXELS_PER_COST + size / PICTURE_BYTES_PER_COST


def members_cost(job: Job) -> float:
    """Of reading a job's ensemble, and of decoding one member at a time."""
    extent = extent_of(job)
    pixels = min(extent.values, job.options["working_size"] ** 2)
    return extent.member_runs / MEMBER_RUNS_PER_COST + pixels / ARRAY_VALUES_PER_COST


def archive_cost(job: Job) -> float:
    """Of all that a segmentation has, as runs. Those of its boundaries are twice its leaves'."""
    extent = extent_of(job)
    runs = extent.runs + 3 * extent.leaf_runs + extent.member_runs
    return extent.values / ARRAY_VALUES_PER_COST + runs / MEMBER_RUNS_PER_COST


def versions_cost(job: Job) -> float:
    """Of reading a fusion's inputs, which are its members."""
    extent = extent_of(job)
    return (extent.member_runs + extent.runs) / ARRAY_RUNS_PER_COST


def output_cost(job: Job, output: Output, *, is_cut: bool) -> float:
    """Arrays and pictures cost by the pixel. Text costs far more, by the run and by the region."""
    extent, result = extent_of(job), job.result or {}
    is_finer = is_cut or "hierarchy" in output.needs
    runs = extent.leaf_runs if is_finer else extent.runs
    regions = result["leaf_count" if is_finer else "region_count"]
    cost = extent.values / ARRAY_VALUES_PER_COST + runs / ARRAY_RUNS_PER_COST
    if "probabilities" in output.needs:
        cost *= result["class_count"]
    if output.takes_image and job.image_position is not None:
        cost += picture_cost(job)
    if output.name == "ensemble.png":
        cost += members_cost(job)
    if output.name == "fusion.npz":
        cost += versions_cost(job)
    if output.name in RUN_LISTS:
        cost += runs / ARRAY_RUNS_PER_COST
    elif not output.name.endswith(ARRAY_SUFFIXES):
        maps = len(result.get("inputs", ()))
        cost += runs / TEXT_RUNS_PER_COST + regions / TEXT_REGIONS_PER_COST
        cost += (regions + maps) * maps / REPORT_CELLS_PER_COST
    return cost
