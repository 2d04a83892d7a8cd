"""`segfuse evaluate`: one label map, or a data set, against its ground truth."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import segfuse
from segfuse import InputError, Limits
from segfuse.core import parse_options
from segfuse.data_sets import are_data_sets
from segfuse.metrics import DataSetEvaluateOptions, EvaluateOptions
from segfuse_cli import console, flags
from segfuse_cli.batch.inputs import is_folder
from segfuse_cli.score_tables import show_data_set_scores, show_scores

SCORING_GROUP = Group.create_ordered("Scoring")


@flags.option_flags(
    SCORING_GROUP, {"one map": EvaluateOptions, "a data set": DataSetEvaluateOptions}
)
def evaluate(
    labels: Path,
    /,
    *,
    truth: Annotated[
        list[Path], Parameter(consume_multiple=(1, 10_000), negative="", metavar="FILE...")
    ],
    page: int | None = None,
    threads: flags.ThreadCount = None,
    as_json: flags.AsJson = False,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
    **given: object,
) -> None:
    """Score a label map, or a whole data set, against ground truth.

    Parameters
    ----------
    labels
        The label map to score. Or else a folder of them, or an annotation tool's export.
    truth
        One label map for each annotator, or a BSDS .mat file that holds them all. Or else a
        folder or an export.
    page
        Which map of LABELS to score, if the file holds several, counting from 0.
    threads
        Threads that score a folder of label maps.
    as_json
        Print one JSON object with every score, in place of the tables.
    """
    limits, names = Limits(max_pixels, max_bytes), list(map(str, [labels, *truth]))
    paths = [labels, *truth]
    are_coco = [path.suffix for path in paths] == [".json"] * 2 and not given  # of one image, too
    if are_coco or any(map(is_folder, paths)) or are_data_sets(paths):
        with console.usage_errors():
            if len(truth) > 1 or page is not None:
                raise InputError("a data set is scored against one truth, and has no --page")
            asked = parse_options(DataSetEvaluateOptions, given)
        sys.exit(_evaluate_data_set(labels, truth[0], asked, limits, threads, as_json))

    with console.usage_errors():
        options = parse_options(EvaluateOptions, given)
    with console.input_errors(), console.engine_notices():
        read = labels if page is None else segfuse.read_labels(labels, limits=limits, page=page)
        scores = segfuse.evaluate(read, truth, names=names, limits=limits, **options)
        if as_json:
            console.dump(json.dumps(scores.to_dict(), indent=2))
        else:
            show_scores(scores, is_detected=options["kind"] is None)


def _evaluate_data_set(
    results: Path,
    truth: Path,
    options: DataSetEvaluateOptions,
    limits: Limits,
    threads: int | None,
    as_json: bool,
) -> int:
    with console.input_errors(), console.engine_notices(), console.share_bar("Scoring") as progress:
        scores = segfuse.evaluate_data_set(
            results, truth, limits=limits, threads=threads, progress=progress, **options
        )
    console.warn_of_gaps(scores.skipped, scores.errors)
    if as_json:
        console.dump(json.dumps(scores.to_dict(), indent=2))
    else:
        show_data_set_scores(scores)
    return int(bool(scores.errors))
