"""`segfuse.evaluate_data_set`: count each image, and pool the counts."""

import os
from pathlib import Path
from typing import Any, Protocol, Unpack

from segfuse._runtime.progress import Progress, ignore_progress
from segfuse._runtime.threads import Threads
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError
from segfuse.inputs.data_sets import DataSetSource, are_data_sets, each_data_set
from segfuse.io.annotations import DataSet, aligned
from segfuse.metrics.data_sets.scores import DataSetScores
from segfuse.metrics.options import DataSetEvaluateOptions


class Scorer(Protocol):
    names: list[str]
    reads_files: bool

    def count(self, name: str) -> Any: ...

    def pool(self, images: list[Any]) -> dict[str, Any]: ...


def evaluate_data_set(
    results: DataSetSource,
    truth: DataSetSource,
    *,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[DataSetEvaluateOptions],
) -> DataSetScores:
    """Score a whole data set against its ground truth, pooled over the images.

    Annotation files get COCO's average precision of masks [1]_, as pycocotools computes it,
    panoptic quality [2]_, mIoU and Dice. Folders of label maps get what suits their kind.

    Parameters
    ----------
    results, truth : path-like or bytes
        Two of the exports that `fuse_data_sets` takes, or two folders of label maps. Images and
        classes are matched by name, and those of a COCO result list by the truth's ids.
    limits : Limits, optional
        The largest file and the largest image to read.
    threads : int, optional
        How many threads score label maps; by default one per core.
    progress : callable, optional
        Called on this thread with the stage and the share that is done. May raise to cancel.
    **options
        Under Other Parameters.

    Returns
    -------
    DataSetScores
        Over the truth's images. One that cannot be scored is named in `errors`, and left out.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If an input cannot be read, no image can be scored, or an option is wrong.
    LimitError
        If an annotation file is past `limits`.

    References
    ----------
    .. [1] T.-Y. Lin et al., "Microsoft COCO: common objects in context", ECCV 2014.
    .. [2] A. Kirillov, K. He, R. Girshick, C. Rother and P. Dollar, "Panoptic segmentation",
           CVPR 2019.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> segfuse.write_labels("mine/a.png", np.array([[0, 1, 1, 2]]))
    >>> segfuse.write_labels("true/a.png", np.array([[0, 0, 1, 2]]))
    >>> segfuse.evaluate_data_set("mine", "true", kind="classes").iou
    0.75
    """
    checked, progress = parse_options(DataSetEvaluateOptions, options), progress or ignore_progress
    progress("reading", 0.0)
    scorer, facts = _scorer(results, truth, checked, limits)

    def attempt(name: str) -> Any:
        try:
            return scorer.count(name)
        except InputError as error:
            return error

    counts, errors = [], {}
    # Scoring objects holds the GIL, so that threads would only wait for each other.
    with Threads(threads if scorer.reads_files else 1) as pool:
        for name, outcome in zip(scorer.names, pool.map(attempt, scorer.names), strict=True):
            if isinstance(outcome, InputError):
                errors[name] = str(outcome)
            else:
                counts.append(outcome)
            progress("scoring", (len(counts) + len(errors)) / len(scorer.names))
    if not counts:
        raise InputError("no image can be scored: {}: {}".format(*next(iter(errors.items()))))
    return DataSetScores(image_count=len(counts), errors=errors, **facts, **scorer.pool(counts))


document_options(evaluate_data_set, {"evaluate_data_set": DataSetEvaluateOptions})


def _scorer(
    results: DataSetSource, truth: DataSetSource, options: DataSetEvaluateOptions, limits: Limits
) -> tuple[Scorer, dict[str, Any]]:
    """With the fields of the scores that are known at the start."""
    # Imported here, since they load Numba.
    from segfuse.metrics.data_sets.maps import MapScorer
    from segfuse.metrics.data_sets.objects import ObjectScorer

    paths = [Path(each) for each in (results, truth) if isinstance(each, str | os.PathLike)]
    if len(paths) == 2 and all(map(Path.is_dir, paths)) and not are_data_sets(paths):
        maps = MapScorer(paths[0], paths[1], options, limits)
        return maps, {"kind": maps.kind}

    if options["kind"] not in (None, "instances") or options["void"] is not None:
        raise InputError("kind and void are for label maps, and these are annotation files")
    found, true = aligned([_one_rater(results, limits), _one_rater(truth, limits)])
    missing = tuple(name for name in true.images if name not in found.images)
    has_any = any(found.images[name].objects for name in true.images.keys() - missing)
    if not true.images or (not has_any and found.images.keys() - true.images.keys()):
        raise InputError(f"{found.rater} is of other images than {true.rater}")
    skipped = {each.rater: dict(each.skipped) for each in (found, true) if each.skipped}
    facts = {"kind": "instances", "missing": missing, "skipped": skipped}
    return ObjectScorer(found, true, options), facts


def _one_rater(source: DataSetSource, limits: Limits) -> DataSet:
    first, *others = each_data_set([source], limits)
    if others:
        raise InputError(
            f"{first.rater} and {others[0].rater} are in one file: fuse them, and score the result"
        )
    return first
