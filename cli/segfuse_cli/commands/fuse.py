"""`segfuse fuse`: label maps or data sets in; their consensus, and where they disagree, out."""

import json
import sys
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from segfuse import InputError, Limits, ModelError
from segfuse.core import NO_LIMITS, parse_options, split_options
from segfuse.data_sets import DataSetOptions, ObjectOptions, are_data_sets
from segfuse.fusion import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    check_criterion_device,
    parse_criterion_options,
)
from segfuse.inputs import MapReadOptions
from segfuse.io import encode_csv
from segfuse.methods import DEFAULT_MODEL
from segfuse.outputs import CONSENSUS_OUTPUTS, PolygonOptions
from segfuse_cli import console, flags
from segfuse_cli.batch.inputs import is_folder
from segfuse_cli.batch.manifest import OutputPaths
from segfuse_cli.batch.outputs import make_folder, output_names, outputs_help
from segfuse_cli.batch.runner import Batch, Outcome
from segfuse_cli.fusing import data_sets, groups, summary
from segfuse_cli.fusing.tasks import ALL, fusion_task
from segfuse_cli.models import with_model

CRITERION_GROUP = Group.create_ordered("Criterion")
DATA_SET_GROUP = Group.create_ordered("Data sets")
CRITERION_HELP = (
    f"One of {', '.join(CRITERIA)}. `auto` is `voi` for regions, and `vote` for all else."
)
OF_OBJECTS = DEFAULT_CRITERION, "vote"


@flags.option_flags(flags.READING_GROUP, {"reading": MapReadOptions})
@flags.option_flags(flags.POLYGON_GROUP, {"polygons": PolygonOptions})
@flags.option_flags(DATA_SET_GROUP, {"objects": ObjectOptions})
@flags.option_flags(CRITERION_GROUP, CRITERION_OPTIONS)
def fuse(
    maps: Annotated[list[Path], Parameter(name="MAP...|FOLDER...")],
    /,
    *,
    output: flags.OutputFolder,
    outputs: Annotated[
        str | None,
        Parameter(
            metavar="LIST",
            help=outputs_help(CONSENSUS_OUTPUTS),
            show_default="labels, disagreement.png, report.json",
        ),
    ] = None,
    image: Annotated[Path | None, Parameter(metavar="FILE|FOLDER")] = None,
    model: Annotated[str | None, Parameter(metavar="NAME|FILE", show_default=DEFAULT_MODEL)] = None,
    threads: flags.ThreadCount = None,
    device: flags.DeviceFlag = "cpu",
    force: flags.Force = False,
    as_json: flags.AsJson = False,
    criterion: Annotated[
        str, Parameter(group=CRITERION_GROUP, help=CRITERION_HELP)
    ] = DEFAULT_CRITERION,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    **given: object,
) -> None:
    """Fuse several label maps of one image or volume, or several annotated data sets, into one.

    Writes `DIR/consensus.labels.png`, or for volumes the like in their own format, a heat map of
    the disagreement, and a report. Given one folder for each annotator, it fuses the files of the
    same name and writes `DIR/summary.csv`. A rerun skips what is done with the same inputs and
    options.

    Given exports from COCO, CVAT, LabelMe, Label Studio or YOLO, it fuses their objects, and writes
    them in the same format, with `summary.csv`, `raters.csv` and a report.

    Parameters
    ----------
    maps
        Masks, label maps, volumes, probabilities, or stacks of masks. Or else folders, or exports.
    image
        The picture that was labelled, or their folder. Its edges settle the disputed pixels.
    model
        The fitted weights that find those edges: a model's name, or a file from segfuse train.
    threads
        Threads in all. That many images are under way at once. The labels do not depend on it.
    as_json
        Print one JSON array with each fusion's figures and files, in place of lines.
    """
    limits = Limits(max_pixels, max_bytes)
    if "format" in given or ("image_id" not in given and are_data_sets(maps)):
        with console.usage_errors():
            others: dict[str, object] = {"outputs": outputs, "image": image, "model": model}
            others["criterion"] = criterion not in OF_OBJECTS
            others["device"] = device != "cpu"
            given |= {name: value for name, value in others.items() if value}
            _refuse(given.keys() - DataSetOptions.__annotations__, "label maps", "data sets")
            checked = parse_options(DataSetOptions, given)
            make_folder(output)
        sys.exit(data_sets.run(maps, output, checked, limits, threads, force, as_json))

    with console.usage_errors():
        _refuse(given.keys() & ObjectOptions.__annotations__, "data sets", "label maps")
        reading, given = split_options(MapReadOptions, given)
        polygons, given = split_options(PolygonOptions, given)
        options: dict[str, Any] = {**parse_criterion_options(criterion, given)}
        asked = {"criterion": criterion, **options, **parse_options(MapReadOptions, reading)}
        asked |= {**parse_options(PolygonOptions, polygons)} if polygons else {}
        if device != "cpu":
            with console.fatal_errors(ModelError):  # once, and not for each fusion
                check_criterion_device(criterion, device)
            asked["device"] = device
        if image:
            asked |= with_model({"model": DEFAULT_MODEL if model is None else model})
        elif model is not None:
            raise InputError("--model finds the edges of --image: give both, or neither")
        names = [] if outputs is None else output_names(outputs, CONSENSUS_OUTPUTS)
        names = ALL if outputs == "all" else names  # which depend on the result
        folders = _folders(maps)
        if folders:
            work = groups.groups_in_folders(folders, options["weights"], output)
        else:
            work = [groups.group_of_files(maps, options["weights"])]
        work = groups.with_images(work, image) if image else work
        make_folder(output)
        sheet = OutputPaths(output, "summary", "summaries")
        if folders and not force:
            sheet.check_replaceable(["csv"], sheet.manifest())

    for group in work:
        if group.missing:
            console.warn(f"missing: {group.name} is not in {', '.join(map(str, group.missing))}")
    tasks = [fusion_task(group, asked, limits, output, names) for group in work]
    # The summary speaks for the files, so it may not pass over one that someone has changed.
    batch = Batch("Fusing", threads, NO_LIMITS, force, verify=True)
    outcomes = batch.run(tasks) if as_json else batch.run(tasks, _say)

    fused = list(map(summary.GroupSummary.of, work, outcomes))
    if folders:
        table = encode_csv(summary.image_table(fused, folders), bom=True)
        sheet.write({"csv": table}, sheet.manifest())
    if as_json:
        console.dump(json.dumps(list(map(asdict, fused)), default=str, indent=2))
    elif folders:
        console.show_table(summary.folder_table(fused, folders))
    elif fused[0].inputs:
        console.show_table(summary.input_table(fused[0]))
    if any(group.error or group.missing for group in fused):
        sys.exit(1)


def _refuse(options: Collection[str], meant: str, given: str) -> None:
    if options:
        raise InputError(
            f"--{min(options).replace('_', '-')} is for {meant}, and these are {given}"
        )


def _folders(paths: Sequence[Path]) -> list[Path]:
    folders = list(filter(is_folder, paths))
    if folders and (others := [path for path in paths if path not in folders]):
        raise InputError(
            f"{folders[0]} is a folder and {others[0]} is not: give only files, or only folders"
        )
    return folders


def _say(outcome: Outcome) -> None:
    if figures := outcome.summary:
        maps = console.counted(len(figures["inputs"]), "map")
        files = console.listed_files(outcome.files.values())
        regions = console.counted(figures["region_count"], "region")
        how = ", done before" if outcome.status == "skipped" else ""
        share = figures["disagreement"]
        console.say(f"{maps} -> {files} ({regions}, {100 * share:.2g}% disagreement{how})")
        console.say(f"  taken for {figures['kind']}, since {figures['reason']}")
