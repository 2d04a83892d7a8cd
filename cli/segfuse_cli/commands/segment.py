"""`segfuse segment`: images and folders in, label maps and pictures out."""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from segfuse import InputError, Limits, ModelError
from segfuse.core import parse_options, split_options
from segfuse.io import SUFFIXES, ReadOptions, require_extra
from segfuse.methods import DEFAULT_METHOD, METHODS, missing
from segfuse.outputs import SEGMENTATION_OUTPUTS, PolygonOptions, segmentation_outputs
from segfuse_cli import console, flags
from segfuse_cli.batch.inputs import find_inputs
from segfuse_cli.batch.outputs import make_folder, output_names, outputs_help
from segfuse_cli.batch.runner import Batch, Outcome, Product, Task, Work, as_json_array
from segfuse_cli.segmenting import remote
from segfuse_cli.segmenting.local import segment_file
from segfuse_cli.segmenting.naming import assign_output_paths
from segfuse_client import ServiceError
from segfuse_client.connection import KEY_VARIABLE

SERVER_HELP = f"Send the images to this segfuse server. Its key, if any, goes in {KEY_VARIABLE}."


@flags.option_flags(flags.READING_GROUP, {"reading": ReadOptions})
@flags.option_flags(flags.POLYGON_GROUP, {"polygons": PolygonOptions})
@flags.method_flags
def segment(
    images: Annotated[list[Path], Parameter(name="IMAGE|FOLDER...")],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="DIR")],
    outputs: Annotated[
        str, Parameter(metavar="LIST", help=outputs_help(SEGMENTATION_OUTPUTS))
    ] = "labels.png,overlay.png",
    server: Annotated[
        str | None, Parameter(metavar="URL", help=SERVER_HELP, show_default="work locally")
    ] = None,
    threads: Annotated[
        flags.ThreadCount, Parameter(show_default=f"one per core; {remote.AT_ONCE} with --server")
    ] = None,
    force: Annotated[bool, Parameter(negative="")] = False,
    as_json: Annotated[bool, Parameter(name="--json", negative="")] = False,
    method: flags.MethodFlag = DEFAULT_METHOD,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    **given: object,
) -> None:
    """Divide images into regions.

    Writes `DIR/<stem>.labels.png` and `DIR/<stem>.overlay.png` for each image. A rerun skips
    what is done with the same input and options.

    Parameters
    ----------
    images
        Image files, and folders to search for them. Subfolders are mirrored.
    output
        Folder for the results.
    threads
        Threads in all. That many images are under way at once. The labels do not depend on it.
    force
        Segment again what is already done, and replace files that you made or changed.
    as_json
        Print one JSON array with each input's status, regions and files, in place of lines.
    """
    with console.usage_errors():
        reading, given = split_options(ReadOptions, given)
        polygons, given = split_options(PolygonOptions, given)
        asked = {"method": method, **parse_options(ReadOptions, reading)}
        asked |= flags.method_options(method, given)
        asked |= {**parse_options(PolygonOptions, polygons)} if polygons else {}
        names = _output_names(outputs, method)
        if server is None and "regions.gpkg" in names:
            require_extra("regions.gpkg")
        settings = {"version": _engine_version(server, method)} | asked
        make_folder(output)

    limits = Limits(max_pixels, max_bytes)
    batch = Batch("Segmenting", threads, limits, force)
    make: Callable[[Path, Work], Product] = partial(segment_file, asked, limits)
    if server is not None:
        make = segmenter = remote.RemoteSegmenter(server, asked)
        batch.threads, batch.on_stop = threads or remote.AT_ONCE, segmenter.stop
    inputs = find_inputs(images, SUFFIXES)
    paths = assign_output_paths(inputs, output, force)
    tasks = [
        Task(str(f.path), [f.path], paths[f], settings, partial(make, f.path), names, f.fault)
        for f in inputs
    ]

    outcomes = batch.run(tasks) if as_json else batch.run(tasks, _say)
    statuses = Counter(outcome.status for outcome in outcomes)
    if as_json:
        print(as_json_array(outcomes, "regions"))
    elif len(outcomes) > 1:
        console.say(", ".join(f"{statuses[s]:,} {s}" for s in ("done", "skipped", "failed")))
    if statuses["failed"]:
        sys.exit(1)


def _output_names(text: str, method: str) -> list[str]:
    offered = segmentation_outputs(METHODS[method].makes_hierarchy)
    names = output_names(text, offered if text == "all" else SEGMENTATION_OUTPUTS)
    if lacking := [name for name in names if name not in offered and name != "regions.gpkg"]:
        raise InputError(f"{method} makes no hierarchy, so no {lacking[0]}: use --method hierarchy")
    return names


def _engine_version(server: str | None, method: str) -> str:
    """Of the segfuse that will do the work. If it cannot, that is said once and not per file."""
    try:
        if server is not None:
            with console.engine_notices():
                return remote.server_version(server, method)
        if cure := missing(method):
            raise ModelError(cure)
        return version("segfuse")
    except (ModelError, ServiceError) as error:
        console.warn(f"error: {error}")
        sys.exit(1)


def _say(outcome: Outcome) -> None:
    if outcome.status != "failed":
        files = console.listed_files(outcome.files.values())
        regions = console.counted(outcome.summary["regions"], "region")
        how = "done before" if outcome.seconds is None else f"{outcome.seconds:.2f} s"
        console.say(f"{outcome.task.name} -> {files} ({regions}, {how})")
