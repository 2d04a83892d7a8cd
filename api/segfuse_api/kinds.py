"""The kinds of job: which files and options each takes, and how they are checked and sized."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from segfuse import InputError, LimitError, Limits, methods, read_image, read_labels, read_truths
from segfuse.core import (
    LAYERS,
    LabelMap,
    Labels,
    Masks,
    check_size,
    parse_options,
    split_options,
)
from segfuse.fusion import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    checked_maps,
    checked_weights,
    parse_criterion_options,
    shape_of,
)
from segfuse.io import MapFiles, MapReadOptions, ReadOptions
from segfuse_api import fields
from segfuse_shared.settings import Settings
from segfuse_shared.sizes import (
    Size,
    boundary_length,
    evaluation_size,
    fusion_size,
    mask_runs,
    segmentation_size,
)


class File(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True)
class JobKind:
    """`POST /v1/<name>s` makes such a job. The worker's `RUNNERS` has an entry of the same name."""

    summary: str
    fields: Mapping[str, bool]
    """The form's file fields, and whether each may be repeated."""
    options: Mapping[str, Any]
    """Each option, as an OpenAPI field."""
    parse: Callable[[Mapping[str, Any]], dict[str, Any]]
    """Checks the options, and fills in the defaults."""
    inspect: Callable[[Sequence[File], Mapping[str, Any], Limits, Settings], Size]
    """Reads the files as a worker will, so that a bad one makes no job."""


def _parse_segmentation(values: Mapping[str, Any]) -> dict[str, Any]:
    reading, options = split_options(ReadOptions, values)
    method = options.pop("method", methods.DEFAULT_METHOD)
    checked = methods.parse_method_options(method, options)
    return {"method": method, **checked, **parse_options(ReadOptions, reading)}


def _inspect_image(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    reading, _ = split_options(ReadOptions, options)
    image = read_image(files[0].data, name=files[0].name, limits=limits, **reading)
    return segmentation_size(image.shape[0], image.shape[1], options, mask_runs(image))


def _parse_fusion(values: Mapping[str, Any]) -> dict[str, Any]:
    reading, options = split_options(MapReadOptions, values)
    criterion = options.pop("criterion", DEFAULT_CRITERION)
    checked = parse_criterion_options(criterion, options)
    return {"criterion": criterion, **checked, **parse_options(MapReadOptions, reading)}


def _inspect_fusion(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    maps = MapFiles(files, limits, options["image_id"])
    count = pixels_each = runs = regions = covered = 0
    for count, each in enumerate(checked_maps(maps, maps.names, limits), 1):
        pixels_each = math.prod(shape_of(each))
        _check_map_count(max(count, len(files)), pixels_each, settings)
        own_runs, own_regions, own_covered = _detail(each)
        runs, regions, covered = runs + own_runs, max(regions, own_regions), covered + own_covered
        if covered > LAYERS * settings.max_job_pixels:
            raise LimitError(
                f"the masks cover more than {LAYERS} times a job's limit of "
                f"{settings.max_job_pixels:,} pixels (SEGFUSE_MAX_JOB_PIXELS): send fewer"
            )
    checked_weights(options["weights"], count)
    return fusion_size(pixels_each, count, runs, regions, options["criterion"])


def _detail(each: Labels | LabelMap | Masks) -> tuple[int, int, int]:
    """How many runs and regions a map has, and the area of a stack's masks."""
    if isinstance(each, Sequence):
        return sum(mask.counts.size for mask in each), len(each), sum(mask.area for mask in each)
    label_map = LabelMap.of(each)
    return label_map.runs.labels.size, label_map.ids.size - 1, 0


def _parse_no_options(values: Mapping[str, Any]) -> dict[str, Any]:
    if values:
        raise InputError(f"unknown option {next(iter(values))!r}: an evaluation takes none")
    return {}


def _inspect_maps(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    labels, *truths = files
    scored = read_labels(labels.data, name=labels.name, limits=limits)
    shape, boundaries = scored.shape, [boundary_length(scored)]
    _check_map_count(len(files), shape[0] * shape[1], settings)  # before the rest is decoded
    for file in truths:
        for truth in read_truths(file.data, name=file.name, limits=limits):
            check_size(labels.name, shape, file.name, truth.shape)
            boundaries.append(boundary_length(truth))
        _check_map_count(len(boundaries), shape[0] * shape[1], settings)
    return evaluation_size(shape[0] * shape[1], boundaries)


def _check_map_count(count: int, pixels_each: int, settings: Settings) -> None:
    if count > settings.max_maps or count * pixels_each > settings.max_job_pixels:
        raise LimitError(
            f"the maps are past a job's limit of {settings.max_maps:,} maps (SEGFUSE_MAX_MAPS) "
            f"or {settings.max_job_pixels:,} pixels in all (SEGFUSE_MAX_JOB_PIXELS): send fewer"
        )


METHOD = fields.choice(
    methods.METHODS, methods.DEFAULT_METHOD, "GET /v1/methods tells more of each."
)
CRITERION = fields.choice(
    CRITERIA,
    DEFAULT_CRITERION,
    "What to optimise. Use vote for maps whose ids mean the same everywhere.",
)

KINDS: Mapping[str, JobKind] = {
    "segmentation": JobKind(
        "Segment an image",
        {"image": False},
        {"method": METHOD} | fields.of_any(methods.METHOD_OPTIONS) | fields.of(ReadOptions),
        _parse_segmentation,
        _inspect_image,
    ),
    "fusion": JobKind(
        "Fuse label maps of one image",
        {"maps": True},
        {"criterion": CRITERION} | fields.of_any(CRITERION_OPTIONS) | fields.of(MapReadOptions),
        _parse_fusion,
        _inspect_fusion,
    ),
    "evaluation": JobKind(
        "Score a label map against ground truths",
        {"labels": False, "truths": True},
        {},
        _parse_no_options,
        _inspect_maps,
    ),
}
