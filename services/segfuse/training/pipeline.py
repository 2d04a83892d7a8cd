"""Train a model: fit on most of a folder, try the result on the rest, and then fit on it all."""

import hashlib
import math
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress, ignore_progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError, ModelError
from segfuse.io import write_atomically
from segfuse.methods import missing, parse_method_options
from segfuse.methods.model import Model, ModelCard, encode_model, load_model
from segfuse.training.options import TrainOptions
from segfuse.training.samples import find_samples

if TYPE_CHECKING:
    from segfuse.training.examples import Example

ASIDE, MOST_ASIDE = 0.2, 40
FIRST_LEG = 0.4  # of the fit, which goes without the images that are kept aside
SPARE = 0.04  # of the budget
NO_EXTRA = (
    "training needs the extra segfuse[train]: in segfuse's folder, run pip install '.[train]'"
)

FilePath = str | PathLike[str]


class Trial(NamedTuple):
    """A model's score at one level, on the images that were kept aside."""

    level: float
    score: float


@dataclass(frozen=True)
class Training:
    """What `train` returns: how the model that it wrote compares with the one that it began from.

    Attributes
    ----------
    measure : {"covering", "f1"}
        The score: the covering of the true regions, or the F1 of objects at an IoU of 0.5.
    before, before_at_best, after : Trial
        The `level` and `score` of the old model by default, of that at its best, and of the new
        one before it saw the images that were kept aside.
    is_better : bool
        Whether the new model beats the old one at its best.
    fitted_on, kept_aside : tuple of Path
        All the images, and those that the scores are of.
    steps, planned_steps : int
        Of the edge network. They differ if the time ran out, and a rerun may then differ too.
    picture : (H, W, 3) ndarray of uint8
        Some of the images that were kept aside, with their labels and both models' regions.

    Examples
    --------
    >>> import segfuse
    >>> training = segfuse.train("cells", "cells.npz")  # doctest: +SKIP
    >>> training.is_better, round(training.after.score, 2)  # doctest: +SKIP
    (True, 0.88)
    """

    measure: str
    before: Trial
    before_at_best: Trial
    after: Trial
    fitted_on: tuple[Path, ...] = field(repr=False)
    kept_aside: tuple[Path, ...] = field(repr=False)
    steps: int
    planned_steps: int
    picture: Bytes = field(repr=False)

    @property
    def is_better(self) -> bool:
        """Whether the new model beats the old one at its best."""
        return self.after.score > self.before_at_best.score


def train(
    folder: FilePath,
    output: FilePath,
    *,
    labels: FilePath | Sequence[FilePath] = (),
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[TrainOptions],
) -> Training:
    """Fit a model to your own images and labels, for `segment(image, model=output)`.

    A fifth of the images are kept aside at first, to pick the model's default level and to score
    it. The fit then goes on with them all. If it is interrupted, the same call resumes it.

    Parameters
    ----------
    folder : path-like
        Holds `images/`, and `labels/` with a label map of the same name for each image.
    output : path-like
        The model's file, such as `mine.npz`. It is replaced at the very end.
    labels : path-like or sequence of them, optional
        In place of `labels/`: each annotator's folder of maps, or an annotation tool's export.
    threads : int, optional
        How many threads to use; by default one per core.
    device : {"cpu", "cuda"}, default "cpu"
        Where the networks are fitted. The model runs on either.
    progress : callable, optional
        Called on this thread with the stage and the share that is done. May raise to cancel.
    limits : Limits, optional
        The largest file to read.
    **options
        Under Other Parameters.

    Returns
    -------
    Training
        The scores before and after, and a picture.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        Before any work, if an image or its labels are missing, damaged or of different sizes.
    ModelError
        If the extra `train`, the device, or what `deep` needs cannot be had.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> for n in range(3):
    ...     labels = np.pad(np.ones((40 + n, 60), np.uint8), 80)
    ...     noise = np.random.default_rng(n).integers(150, size=labels.shape, dtype=np.uint8)
    ...     segfuse.write_labels(f"squares/labels/{n}.png", labels)
    ...     segfuse.write_labels(f"squares/images/{n}.tif", 100 * labels + noise)
    >>> training = segfuse.train("squares", "squares.npz", steps=2)
    >>> training.measure, len(training.fitted_on), len(training.kept_aside)
    ('f1', 3, 1)
    """
    checked = parse_options(TrainOptions, options)
    start, method, output = load_model(checked["start"]), checked["method"], Path(output)
    parse_method_options(method, {"working_size": checked["working_size"]})
    if cure := missing(method) if find_spec("torch") else NO_EXTRA:
        raise ModelError(cure)
    paths = [labels] if isinstance(labels, str | PathLike) else labels
    samples = find_samples(Path(folder), list(map(Path, paths)), limits)
    if len(samples) < 2:
        raise InputError(f"{folder} has one image, and one must be kept aside: cut it into parts")
    _check_output(output)
    # Imported here, since they load Numba and PyTorch.
    from segfuse.training.examples import read_examples
    from segfuse.training.fitting import Fit, check_device
    from segfuse.training.trials import Tried, comparison

    check_device(device)
    progress = progress or ignore_progress
    progress("reading", 0.0)
    order = np.random.default_rng(checked["seed"]).permutation(len(samples))
    images = [samples[n].image for n in order]
    with Threads(threads) as pool:
        read = read_examples([samples[n] for n in order], checked, limits, pool)
        read = [each._replace(weight=math.sqrt(each.truths[0].max())) for each in read]
        rest, kept_aside = _split(dict(zip(images, read, strict=True)))
        aside = list(kept_aside.values())
        has_objects = np.mean([each.has_objects for each in read if not each.is_blank]) > 0.5
        measure = checked["score"] or ("f1" if has_objects else "covering")
        checkpoints = output.with_name(f".{output.name}.resume")
        checkpoint = checkpoints / _key(read, start, checked)

        began = time.monotonic()
        old_method = method if method in start.card.levels else "hierarchy"
        Tried(aside[:1], start, old_method, measure, pool).score(0.5)  # loads the kernels
        warm = time.monotonic()
        old = Tried(aside, start, old_method, measure, pool)
        levels = start.level_for(old_method), old.best_level()
        before, at_best = (Trial(level, old.score(level)) for level in levels)
        now, budget = time.monotonic(), 60 * checked["minutes"]
        for_the_trial = SPARE * budget + (now - warm)  # trying the new model takes as long
        seconds = max(budget - (now - began) - for_the_trial, budget / 2)
        fit = Fit(read, start.arrays, checked, seconds, pool, device, progress, checkpoint)

        first = fit.leg(0, FIRST_LEG, list(rest.values()), start.arrays)
        parts, fitted_on = first.run(), f"{len(read)} images of {Path(folder).resolve().name}"
        draft = load_model(encode_model(_card(start, fitted_on, dict.fromkeys(parts, 0.5)), parts))
        tried = {each: Tried(aside, draft, each, measure, pool) for each in draft.card.levels}
        best = {each: new.default_level() for each, new in tried.items()}
        second = fit.leg(FIRST_LEG, 1, read, draft.arrays)
        write_atomically(output, encode_model(_card(start, fitted_on, best), second.run()))
    shutil.rmtree(checkpoints)

    after = Trial(best[method], tried[method].score(best[method]))
    columns = {
        "Labels": [example.truths[0] for example in aside],
        f"Before: {measure} {before.score:.3f}": old.cuts(before.level),
        f"After: {measure} {after.score:.3f}": tried[method].cuts(after.level),
    }
    progress("trying", 1.0)
    return Training(
        measure,
        before,
        max(before, at_best, key=lambda trial: trial.score),
        after,
        tuple(images),
        tuple(kept_aside),
        first.steps + second.steps,
        fit.steps,
        comparison(aside, columns),
    )


document_options(train, {"train": TrainOptions})


def _check_output(output: Path) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder: name the model's file, such as mine.npz")
    folder = next(filter(Path.exists, output.absolute().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{output} cannot be written: {folder} is no folder that you may write in")


def _split(examples: Mapping[Path, "Example"]) -> tuple[dict[Path, "Example"], ...]:
    """Those to fit on, and those to keep aside. On a blank one, the coarsest level would win."""
    drawn = [image for image, each in examples.items() if not each.is_blank]
    if len(drawn) < 2:
        raise InputError(
            f"the labels show a boundary in {len(drawn)} of {len(examples)} images, and two are "
            "needed: check the labels, void and working_size"
        )
    aside = drawn[: min(max(1, round(ASIDE * len(drawn))), MOST_ASIDE)]
    rest = {image: each for image, each in examples.items() if image not in aside}
    return rest, {image: examples[image] for image in aside}


def _card(start: Model, fitted_on: str, levels: Mapping[Any, float]) -> ModelCard:
    return ModelCard(
        levels=dict(levels),
        fitted_on=fitted_on,
        started_from=(f"{start.card.fitted_on} ({start.digest})", *start.card.started_from),
        selection=start.card.selection,
    )


def _key(examples: Sequence["Example"], start: Model, options: TrainOptions) -> str:
    """A digest of all that decides a fit."""
    digest = hashlib.sha256(f"{ {**options, 'start': start.digest} }".encode())
    for example in examples:
        digest.update(example.rgb.tobytes() + example.truths.tobytes())
    return digest.hexdigest()[:16]
