"""`segfuse train`: images and their labels in; a model out."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import segfuse
from segfuse import InputError, Limits, ModelError, Training
from segfuse.core import parse_options
from segfuse.io import encode_picture, write_atomically
from segfuse.training import TrainOptions
from segfuse_cli import console, flags

TITLES = {"covering": "Covering", "f1": "F1 of objects"}


@flags.option_flags(Group.create_ordered("Training"), {"train": TrainOptions})
def train(
    folder: Annotated[Path, Parameter(name="DIR")],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="FILE")],
    labels: Annotated[
        tuple[Path, ...], Parameter(negative="", metavar="PATH", show_default="DIR/labels")
    ] = (),
    threads: flags.ThreadCount = None,
    device: flags.DeviceFlag = "cpu",
    force: Annotated[bool, Parameter(negative="")] = False,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    **given: object,
) -> None:
    """Fit a model to your own images and labels.

    Keeps a fifth of the images aside at first, picks the default level on them, and ends with their
    scores before and after, and a picture. The same command resumes an interrupted fit.

    Parameters
    ----------
    folder
        Holds `images/`, and `labels/` with a label map of the same name for each image.
    output
        The model's file, such as `mine.npz`. The picture is `mine.comparison.png`.
    labels
        A folder of label maps, or an annotation tool's export. Repeat it for each annotator.
    threads
        Threads to use.
    force
        Replace the model and its picture, if they are there.
    """
    picture = output.parent / f"{output.stem}.comparison.png"
    with console.usage_errors():
        options = parse_options(TrainOptions, given)
        if there := [file for file in (output, picture) if file.is_file() and not force]:
            raise InputError(f"{there[0]} is already there: choose another name, or --force")
    limits = Limits(max_pixels, max_bytes)
    try:
        with (
            console.fatal_errors(InputError, OSError, ModelError),
            console.engine_notices(),
            _shown_progress() as progress,
        ):
            training = segfuse.train(
                folder,
                output,
                labels=labels,
                threads=threads,
                device=device,
                progress=progress,
                limits=limits,
                **options,
            )
            write_atomically(picture, encode_picture(training.picture))
    except KeyboardInterrupt:
        console.warn("interrupted: the same command goes on from here")
        sys.exit(130)
    _report(training, options, output, picture)


@contextmanager
def _shown_progress() -> Iterator[Callable[[str, float], None]]:
    """A bar; or in a log, which would be silent for minutes, a line for each tenth."""
    said = set[int]()

    def say(stage: str, done: float) -> None:
        if (percent := 10 * int(10 * done)) not in said:
            said.add(percent)
            console.warn(f"Training: {percent}% ({stage})")

    with console.share_bar("Training") as bar:
        yield bar if sys.stderr.isatty() else say


def _report(training: Training, options: TrainOptions, output: Path, picture: Path) -> None:
    start, aside = options["start"], console.counted(len(training.kept_aside), "image")
    console.say(
        f"Fitted on {console.counted(len(training.fitted_on), 'image')} in {training.steps:,} "
        f"steps. The scores are of {aside}, from before the fit saw them."
    )
    console.show_table(
        [
            ["Model", "Level", TITLES[training.measure]],
            [f"{start}", *training.before],
            [f"{start}, at its best level", *training.before_at_best],
            [f"{output}", *training.after],
        ]
    )
    if training.steps < training.planned_steps:
        console.say(f"The time ran out before step {training.planned_steps:,}: raise --minutes.")
    console.say(f"Wrote {output} and {picture}.")
    if training.is_better:
        usual = parse_options(TrainOptions, {})
        use = ["segfuse", "segment", "IMAGE", "-o", "out", "--model", str(output)]
        for name in ("method", "working_size", "page", "bands"):
            if (value := options.get(name)) != usual.get(name):
                text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
                use += [f"--{name.replace('_', '-')}", text]
        console.say(f"To use it: {shlex.join(use)}")
    else:
        console.say(
            f"The new model is no better than {start}. Check the labels in the picture, "
            "or give more images or more --minutes."
        )
