"""`segfuse select`: images and prompts in, masks and cut-outs out."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from segfuse import InputError, Limits
from segfuse.core import parse_options
from segfuse.io import SUFFIXES, ReadOptions
from segfuse.methods import DEFAULT_MODEL
from segfuse.outputs import SELECTION_OUTPUTS, parse_objects
from segfuse_cli import console, flags
from segfuse_cli.batch.inputs import SELECTED, InputFile, find_inputs
from segfuse_cli.batch.outputs import make_folder, output_names, outputs_help
from segfuse_cli.batch.runner import Batch, Outcome, Task, as_json_array
from segfuse_cli.models import ModelFlag, as_settings, with_model
from segfuse_cli.segmenting.naming import assign_output_paths
from segfuse_cli.selecting.detections import Detections
from segfuse_cli.selecting.local import Request, select_in_file

OF_ONE, OF_SEVERAL = "mask.png,cutout.png", "objects.json,objects.png"

PROMPT = Group("Prompt", sort_key=0)
REPEATED = Parameter(group=PROMPT, negative="", allow_leading_hyphen=True)
Points = Annotated[list[str] | None, REPEATED, Parameter(metavar="X,Y")]


@flags.option_flags(flags.READING_GROUP, {"reading": ReadOptions})
def select(
    images: Annotated[list[Path], Parameter(name="IMAGE|FOLDER...")],
    /,
    *,
    output: flags.OutputFolder,
    include: Points = None,
    exclude: Points = None,
    box: Annotated[list[str] | None, REPEATED, Parameter(metavar="X,Y,W,H")] = None,
    scribbles: Annotated[Path | None, Parameter(group=PROMPT, metavar="FILE")] = None,
    boxes: Annotated[Path | None, Parameter(group=PROMPT, metavar="FILE")] = None,
    min_score: Annotated[float, Parameter(group=PROMPT)] = 0,
    image_id: Annotated[str | None, Parameter(group=PROMPT, metavar="ID")] = None,
    outputs: Annotated[
        str | None,
        Parameter(
            metavar="LIST",
            help=outputs_help(SELECTION_OUTPUTS),
            show_default=f"{OF_ONE}; of several boxes {OF_SEVERAL}",
        ),
    ] = None,
    threads: flags.ThreadCount = None,
    force: flags.Force = False,
    as_json: flags.AsJson = False,
    method: flags.HierarchyMethod = "hierarchy",
    model: ModelFlag = DEFAULT_MODEL,
    working_size: flags.WorkingSize = 512,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    **reading: object,
) -> None:
    """Get the masks of objects, from clicks, boxes or scribbles.

    Writes `DIR/<stem>.mask.png` and `DIR/<stem>.cutout.png` for each image. Places are in pixels,
    from the top left corner.

    Parameters
    ----------
    images
        Image files, and folders to search for them. Subfolders are mirrored.
    include
        A point on the object. May be repeated.
    exclude
        A point that is not on the object. May be repeated.
    box
        A box that fits the object. Repeat it for several objects.
    scribbles
        A label map of the image's size: 1 includes, and 2 excludes.
    boxes
        A detector's COCO results, or a COCO data set. Each box is an object.
    min_score
        Leave out the file's boxes that score less.
    image_id
        The image in the file of boxes, if its name does not tell.
    threads
        Threads in all. That many images are under way at once.
    as_json
        Print one JSON array with each input's status, areas and files, in place of lines.
    model
        The fitted weights: a model's name, or a file from segfuse train.
    """
    limits, inputs = Limits(max_pixels, max_bytes), find_inputs(images, SUFFIXES)
    places = {"include": include, "exclude": exclude, "box": box}
    prompt = {name: ";".join(texts) for name, texts in places.items() if texts}
    with console.usage_errors():
        asked = {"method": method, **parse_options(ReadOptions, reading)}
        asked |= flags.method_options(method, {"model": model, "working_size": working_size})
        asked = with_model(asked)
        if boxes and (prompt or scribbles):
            raise InputError("give either --boxes or a prompt of your own")
        if boxes:
            requests = _of_detections(Detections(boxes, limits), inputs, image_id, min_score)
        elif min_score or image_id:
            raise InputError("--min-score and --image-id choose among --boxes: give that too")
        elif include or box or scribbles:
            requests = [Request(each.path, parse_objects(prompt), scribbles) for each in inputs]
        else:
            raise InputError("say what to select: give --include, --box, --scribbles or --boxes")
        default = OF_SEVERAL if boxes or len(requests[0].objects) > 1 else OF_ONE
        names = output_names(outputs or default, SELECTION_OUTPUTS)
        make_folder(output)

    paths = assign_output_paths(inputs, output, force, SELECTION_OUTPUTS, SELECTED)
    settings = {"version": version("segfuse")} | as_settings(asked)
    tasks = [
        Task(
            str(each.path),
            [each.path, *filter(None, [scribbles])],
            paths[each],
            settings | {"objects": request.objects, "image_id": request.image_id},
            partial(select_in_file, asked, limits, request),
            names,
            each.fault,
        )
        for each, request in zip(inputs, requests, strict=True)
    ]
    batch = Batch("Selecting", threads, limits, force)
    outcomes = batch.run(tasks) if as_json else batch.run(tasks, _say)
    if as_json:
        console.dump(as_json_array(outcomes, "areas"))
    if any(outcome.status == "failed" for outcome in outcomes):
        sys.exit(1)


def _of_detections(
    detections: Detections, inputs: Sequence[InputFile], image_id: str | None, min_score: float
) -> list[Request]:
    """An image without boxes has no objects: the detector may have found none."""
    if image_id is None:
        ids = [detections.id_of(each.path, is_alone=len(inputs) == 1) for each in inputs]
    elif len(inputs) == 1:
        ids = [detections.checked_id(image_id)]
    else:
        raise InputError("--image-id is for one image")
    if detections and all(id_ is None for id_ in ids):
        raise InputError(f"no box is of these images: {detections.known}. Give --image-id")
    return [
        Request(
            each.path,
            parse_objects({"objects": detections.objects(id_, min_score)}),
            image_id=each.path.stem if id_ is None else id_,
        )
        for each, id_ in zip(inputs, ids, strict=True)
    ]


def _say(outcome: Outcome) -> None:
    if outcome.status != "failed":
        files, areas = console.listed_files(outcome.files.values()), outcome.summary["areas"]
        found = (areas[0], "pixel") if len(areas) == 1 else (len(areas), "object")
        how = "done before" if outcome.seconds is None else f"{outcome.seconds:.2f} s"
        console.say(f"{outcome.task.name} -> {files} ({console.counted(*found)}, {how})")
