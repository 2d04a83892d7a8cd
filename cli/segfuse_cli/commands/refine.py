"""`segfuse refine`: images and their masks in; the masks, snapped to the images, out."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from segfuse import Limits
from segfuse.core import parse_options
from segfuse.io import ReadOptions
from segfuse.methods import DEFAULT_MODEL
from segfuse_cli import console, flags
from segfuse_cli.batch.outputs import make_folder
from segfuse_cli.batch.runner import Batch, Outcome, as_json_array
from segfuse_cli.models import ModelFlag, with_model
from segfuse_cli.refining.tasks import refining_tasks


@flags.option_flags(flags.READING_GROUP, {"reading": ReadOptions})
def refine(
    image: Annotated[Path, Parameter(name="IMAGE|FOLDER")],
    mask: Annotated[Path, Parameter(name="MASK|FOLDER")],
    /,
    *,
    output: flags.OutputFolder,
    kind: Annotated[
        Literal["classes", "probabilities"] | None, Parameter(show_default="as the file looks")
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
    """Snap masks, class maps or probabilities to their images.

    Writes `DIR/<mask's stem>.refined.png`, at the image's size, and an overlay of it. A rerun
    skips what is done with the same inputs and options.

    Parameters
    ----------
    image
        An image, or a folder with one named like each mask.
    mask
        A mask, class map or probability map of any size, or a folder of them.
    kind
        Whether the values are ids, of classes or objects, or probabilities.
    threads
        Threads in all. That many images are under way at once. The masks do not depend on it.
    as_json
        Print one JSON array with each mask's status, kind and files, in place of lines.
    model
        The fitted weights: a model's name, or a file from segfuse train.
    """
    limits = Limits(max_pixels, max_bytes)
    with console.usage_errors():
        flags.method_options(method, options := {"model": model, "working_size": working_size})
        asked = {"kind": kind, "method": method, **options, **parse_options(ReadOptions, reading)}
        tasks = refining_tasks(image, mask, output, with_model(asked), limits)
        make_folder(output)

    batch = Batch("Refining", threads, limits, force)
    outcomes = batch.run(tasks) if as_json else batch.run(tasks, _say)
    if as_json:
        console.dump(as_json_array(outcomes, "kind"))
    if any(outcome.status == "failed" for outcome in outcomes):
        sys.exit(1)


def _say(outcome: Outcome) -> None:
    if outcome.status != "failed":
        files = console.listed_files(outcome.files.values())
        how = "done before" if outcome.seconds is None else f"{outcome.seconds:.2f} s"
        console.say(f"{outcome.task.name} -> {files} ({outcome.summary['kind']}, {how})")
