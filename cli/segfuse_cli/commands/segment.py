"""`segfuse segment`: images and folders in, label maps and pictures out."""

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from segfuse import InputError, Limits, ModelError
from segfuse.core import parse_options, split_options
from segfuse.io import SUFFIXES, ReadOptions, require_extra
from segfuse.methods import (
    DEFAULT_METHOD,
    METHODS,
    SceneOptions,
    TileOptions,
    check_device,
    is_tiled,
    missing,
)
from segfuse.outputs import (
    SCENE_OUTPUTS,
    SEGMENTATION_OUTPUTS,
    PolygonOptions,
    segmentation_outputs,
)
from segfuse_cli import console, flags
from segfuse_cli.batch.inputs import find_inputs
from segfuse_cli.batch.outputs import make_folder, output_names, outputs_help
from segfuse_cli.batch.runner import Batch, Outcome, Product, Task, Work, as_json_array
from segfuse_cli.models import as_settings, with_model
from segfuse_cli.segmenting.local import segment_file
from segfuse_cli.segmenting.naming import assign_output_paths
from segfuse_cli.segmenting.scenes import SceneSegmenter

USUAL_OUTPUTS, USUAL_OF_SCENE = "labels.png,overlay.png", "labels.tif"
SERVER_HELP = "Send the images to this segfuse server. Its key, if any, goes in SEGFUSE_CLIENT_KEY."
AT_ONCE = 8  # enough to keep a small server's workers busy between uploads


@flags.option_flags(flags.READING_GROUP, {"reading": ReadOptions})
@flags.option_flags(flags.POLYGON_GROUP, {"polygons": PolygonOptions})
@flags.option_flags(flags.METHOD_GROUP, {"scenes": TileOptions})
@flags.method_flags
def segment(
    images: Annotated[list[Path], Parameter(name="IMAGE|FOLDER...")],
    /,
    *,
    output: flags.OutputFolder,
    outputs: Annotated[
        str | None,
        Parameter(
            metavar="LIST",
            help=outputs_help(SEGMENTATION_OUTPUTS),
            show_default=f"{USUAL_OUTPUTS}; {USUAL_OF_SCENE} for a scene",
        ),
    ] = None,
    server: Annotated[
        str | None, Parameter(metavar="URL", help=SERVER_HELP, show_default="work locally")
    ] = None,
    threads: Annotated[
        flags.ThreadCount, Parameter(show_default=f"one per core; {AT_ONCE} with --server")
    ] = None,
    device: flags.DeviceFlag = "cpu",
    force: flags.Force = False,
    as_json: flags.AsJson = False,
    method: flags.MethodFlag = DEFAULT_METHOD,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    max_scene_pixels: flags.MaxScenePixels = Limits.max_scene_pixels,
    **given: object,
) -> None:
    """Divide images into regions.

    Writes `DIR/<stem>.labels.png` and `DIR/<stem>.overlay.png` for each image. A rerun skips
    what is done with the same input and options.

    With `--working-size full`, each image is a scene: every pixel is analysed, in tiles. An
    interrupted run resumes at the tile where it stopped.

    Parameters
    ----------
    images
        Image files, and folders to search for them. Subfolders are mirrored.
    threads
        Threads in all. That many images are under way at once. The labels do not depend on it.
    as_json
        Print one JSON array with each input's status, regions and files, in place of lines.
    """
    with console.usage_errors():
        reading, given = split_options(ReadOptions, given)
        polygons, given = split_options(PolygonOptions, given)
        asked = {"method": method, **parse_options(ReadOptions, reading)}
        is_scene = is_tiled(given) and method == "hierarchy"
        asked |= _method_options(method, given, is_scene)
        asked |= {**parse_options(PolygonOptions, polygons)} if polygons else {}
        names = _scene_output_names(outputs, server) if is_scene else _output_names(outputs, method)
        if server is None and "regions.gpkg" in names:
            require_extra("regions.gpkg")
        if server is not None and device != "cpu":
            raise InputError("a server's operator chooses its device: leave out --device")
        asked |= {"device": device} if device != "cpu" else {}
        asked, settings = _prepared(asked, server, names_model="model" in given)
        make_folder(output)

    limits = Limits(max_pixels, max_bytes, max_scene_pixels)
    batch = Batch("Segmenting", threads, limits, force)
    make: Callable[[Path, Work], Product] = partial(segment_file, asked, limits)
    inputs = find_inputs(images, SUFFIXES)
    paths = assign_output_paths(inputs, output, force)
    if is_scene:
        by_input = {f.path: paths[f] for f in inputs}
        make = scenes = SceneSegmenter(asked, limits, force, by_input)
        batch.check, batch.in_turn = scenes.check, True
    if server is not None:
        from segfuse_cli.segmenting import remote

        make = segmenter = (
            remote.RemoteSceneSegmenter(server, asked, by_input)
            if is_scene
            else remote.RemoteSegmenter(server, asked)
        )
        batch.threads, batch.on_stop = threads or AT_ONCE, segmenter.stop
    tasks = [
        Task(str(f.path), [f.path], paths[f], settings, partial(make, f.path), names, f.fault)
        for f in inputs
    ]

    outcomes = batch.run(tasks) if as_json else batch.run(tasks, _say)
    statuses = Counter(outcome.status for outcome in outcomes)
    if as_json:
        console.dump(as_json_array(outcomes, "regions"))
    elif len(outcomes) > 1:
        console.say(", ".join(f"{statuses[s]:,} {s}" for s in ("done", "skipped", "failed")))
    if statuses["failed"]:
        sys.exit(1)


def _method_options(method: str, given: dict[str, object], is_scene: bool) -> Mapping[str, object]:
    if is_scene:
        return parse_options(SceneOptions, given)
    tiles, given = split_options(TileOptions, given)
    checked = flags.method_options(method, given)
    if tiles:
        flag = "--" + next(iter(tiles)).replace("_", "-")
        raise InputError(f"{flag} is for --working-size full: give both, or neither")
    return checked


def _scene_output_names(text: str | None, server: str | None) -> list[str]:
    """`all` are those that are streamed. A server has no others."""
    if text == "all":
        return [name for name in segmentation_outputs(True) if name in SCENE_OUTPUTS]
    outputs = SEGMENTATION_OUTPUTS if server is None else SCENE_OUTPUTS
    known = [name for name in outputs if name != "ensemble.png"]
    return output_names(USUAL_OF_SCENE if text is None else text, known)


def _output_names(text: str | None, method: str) -> list[str]:
    text = USUAL_OUTPUTS if text is None else text
    offered = segmentation_outputs(METHODS[method].makes_hierarchy)
    names = output_names(text, offered if text == "all" else SEGMENTATION_OUTPUTS)
    if lacking := [name for name in names if name not in offered and name != "regions.gpkg"]:
        raise InputError(f"{method} makes no hierarchy, so no {lacking[0]}: use --method hierarchy")
    return names


def _prepared(
    asked: dict[str, Any], server: str | None, *, names_model: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options to run with, and the manifests' settings, which say who did the work.

    If it cannot be done, that is said once and not per file.
    """
    if server is not None:
        from segfuse_cli.segmenting import remote  # the HTTP client is slow to import

        return remote.prepared(server, asked, names_model=names_model)
    with console.fatal_errors(ModelError):
        asked = with_model(asked)
        if cure := missing(asked["method"]):
            raise ModelError(cure)
        check_device(asked["method"], asked.get("device", "cpu"))
        return asked, {"version": version("segfuse")} | as_settings(asked)


def _say(outcome: Outcome) -> None:
    if outcome.status != "failed":
        files = console.listed_files(outcome.files.values())
        regions = console.counted(outcome.summary["regions"], "region")
        how = "done before" if outcome.seconds is None else f"{outcome.seconds:.2f} s"
        console.say(f"{outcome.task.name} -> {files} ({regions}, {how})")
