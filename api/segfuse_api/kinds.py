"""The kinds of job: which files and options each takes, and how they are checked and sized."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, cast

from segfuse import InputError, Limits, methods, read_image
from segfuse.core import check_size, counted_pixels, parse_options, split_options
from segfuse.data_sets import DataSetOptions
from segfuse.fusion import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    FuseOptions,
    checked_weights,
    parse_criterion_options,
)
from segfuse.inputs import MapReadOptions
from segfuse.io import ReadOptions, open_scene
from segfuse.metrics import DataSetEvaluateOptions, EvaluateOptions
from segfuse_api import fields
from segfuse_api.inspection import File, Survey, unpacked_bytes
from segfuse_api.uploads import Upload
from segfuse_shared import data_sets
from segfuse_shared.batches import BATCH, MOST_PIXELS, batch_size
from segfuse_shared.scenes import scene_size
from segfuse_shared.settings import Settings
from segfuse_shared.sizes import (
    Size,
    evaluation_size,
    fusion_size,
    mask_runs,
    segmentation_size,
    settling_cost,
)


@dataclass(frozen=True)
class JobKind:
    """A `POST` to its name's plural makes such a job. The worker's `RUNNERS` has the name too."""

    summary: str
    fields: Mapping[str, bool]
    """The form's file fields, and whether each may be repeated."""
    options: Mapping[str, Any]
    """Each option, as an OpenAPI field."""
    parse: Callable[[Mapping[str, Any]], dict[str, Any]]
    """Checks the options, and fills in the defaults."""
    inspect: Callable[[Sequence[File], Mapping[str, Any], Limits, Settings], Size]
    """Reads the files as a worker will, so that a bad one makes no job."""
    optional: Set[str] = frozenset()
    """The file fields that may be left out."""


def _parse_segmentation(values: Mapping[str, Any]) -> dict[str, Any]:
    reading, options = split_options(ReadOptions, values)
    method = options.pop("method", methods.DEFAULT_METHOD)
    checked: Mapping[str, Any] = (
        parse_options(methods.SceneOptions, options)
        if method == "hierarchy" and methods.is_tiled(options)
        else methods.parse_method_options(method, options)
    )
    return {"method": method, **checked, **parse_options(ReadOptions, reading)}


def _parse_batch(values: Mapping[str, Any]) -> dict[str, Any]:
    if methods.is_tiled(values):
        raise InputError("a scene is a job of its own: send it to /v1/segmentations")
    return _parse_segmentation(values)


def _inspect_image(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    reading, _ = split_options(ReadOptions, options)
    image = read_image(files[0].data, name=files[0].name, limits=limits, **reading)
    return segmentation_size(image.shape[0], image.shape[1], options, mask_runs(image))


def _inspect_batch(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    """It is never heavy, or small images would wait behind large ones, and take longer turns."""
    limits = replace(limits, max_pixels=min(limits.max_pixels, MOST_PIXELS))
    images = (_inspect_image([file], options, limits, settings) for file in files)
    return batch_size(images, settings.heavy_cost)


def inspect_scene(upload: Upload, options: Mapping[str, Any], limits: Limits) -> Size:
    """Of a TIFF or a .npy file, this reads only the header."""
    reading, _ = split_options(ReadOptions, options)
    stream = cast(BinaryIO, upload.stream)  # which holds no other file
    with open_scene(stream, name=upload.name, limits=limits, **reading) as scene:
        return scene_size(*scene.shape, options)


def _parse_fusion(values: Mapping[str, Any]) -> dict[str, Any]:
    reading, options = split_options(MapReadOptions, values)
    model, options = split_options(methods.ModelOptions, options)
    criterion = options.pop("criterion", DEFAULT_CRITERION)
    checked = {**parse_criterion_options(criterion, options)}
    checked |= parse_options(methods.ModelOptions, model)
    return {"criterion": criterion, **checked, **parse_options(MapReadOptions, reading)}


def _inspect_fusion(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    maps = [file for file in files if file.field == "maps"]
    survey = Survey.of(maps, options, limits, settings)
    count, pixels = len(survey.runs), counted_pixels(survey.shape)
    if count > 1:
        checked_weights(cast(FuseOptions, options), count)
    elif not survey.may_have_stack:
        raise InputError(f"{maps[0].name} is the only map: give two or more, or one stack of masks")
    size = fusion_size(pixels, count, sum(survey.runs), survey.regions, options["criterion"])
    for file in files[len(maps) :]:
        image = read_image(file.data, name=file.name, limits=limits)
        check_size(maps[0].name, survey.shape, file.name, image.shape[:2])
        size = size._replace(serial_cost=size.serial_cost + settling_cost(pixels))
    return size


def _inspect_evaluation(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    survey = Survey.of(files, options, limits, settings)
    return evaluation_size(survey.shape, survey.boundaries)


def _inspect_data_sets(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    return data_sets.fusion_size(*unpacked_bytes(files, settings), len(files))


def _inspect_data_set_evaluation(
    files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
) -> Size:
    return data_sets.evaluation_size(*unpacked_bytes(files, settings))


METHOD = fields.choice(
    methods.METHODS, methods.DEFAULT_METHOD, "GET /v1/methods tells more of each."
)
CRITERION = fields.choice(
    CRITERIA,
    DEFAULT_CRITERION,
    "What makes the consensus. auto is voi for regions, and vote for all else.",
)
MODEL = {
    "type": "string",
    "description": "The fitted weights, for hierarchy, deep and a fusion's image: a name that "
    "GET /v1/methods lists. Default: the server's.",
    "example": "",
}

KINDS: Mapping[str, JobKind] = {
    "segmentation": JobKind(
        "Segment an image",
        {"image": False},
        {"method": METHOD} | fields.of_methods() | {"model": MODEL} | fields.of(ReadOptions),
        _parse_segmentation,
        _inspect_image,
    ),
    BATCH: JobKind(
        "Segment several small images as one job",
        {"images": True},
        {"method": METHOD}
        | fields.of_any(methods.METHOD_OPTIONS)
        | {"model": MODEL}
        | fields.of(ReadOptions),
        _parse_batch,
        _inspect_batch,
    ),
    "fusion": JobKind(
        "Fuse label maps of one image or volume",
        {"maps": True, "image": False},
        {"criterion": CRITERION}
        | fields.of_any(CRITERION_OPTIONS)
        | {"model": MODEL}
        | fields.of(MapReadOptions),
        _parse_fusion,
        _inspect_fusion,
        {"image"},
    ),
    "evaluation": JobKind(
        "Score a label map against ground truths",
        {"labels": False, "truths": True},
        fields.of(EvaluateOptions),
        lambda values: dict(parse_options(EvaluateOptions, values)),
        _inspect_evaluation,
    ),
    data_sets.FUSION: JobKind(
        "Fuse several raters' annotations of a data set",
        {"inputs": True, "images": True},
        fields.of(DataSetOptions),
        lambda values: dict(parse_options(DataSetOptions, values)),
        _inspect_data_sets,
        {"images"},
    ),
    data_sets.EVALUATION: JobKind(
        "Score a data set against its ground truth",
        {"results": False, "truth": False},
        fields.of(DataSetEvaluateOptions),
        lambda values: dict(parse_options(DataSetEvaluateOptions, values)),
        _inspect_data_set_evaluation,
    ),
}
