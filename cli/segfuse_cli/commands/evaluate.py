"""`segfuse evaluate`: one label map against its ground truths."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import segfuse
from segfuse import InputError, Limits, Scores
from segfuse.core import check_size
from segfuse_cli import console, flags


def evaluate(
    labels: Path,
    /,
    *,
    truth: Annotated[
        list[Path], Parameter(consume_multiple=(1, 10_000), negative="", metavar="FILE...")
    ],
    page: int | None = None,
    as_json: Annotated[bool, Parameter(name="--json", negative="")] = False,
    max_pixels: flags.MaxPixels = Limits.max_pixels,
    max_bytes: flags.MaxBytes = Limits.max_bytes,
) -> None:
    """Score a label map against ground truth, as the Berkeley benchmark does.

    Parameters
    ----------
    labels
        The label map to score.
    truth
        One label map for each annotator, or a BSDS .mat file that holds them all.
    page
        Which map of LABELS to score, if the file holds several, counting from 0.
    as_json
        Print one JSON object in place of the table.
    """
    try:
        with console.engine_notices():
            scores = _score(labels, page, truth, Limits(max_pixels, max_bytes))
    except InputError as error:
        console.warn(f"error: {error}")
        sys.exit(1)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    rows = (
        [title, getattr(scores, name), f"{better:6} is better"]
        for name, (title, better) in console.SCORE_TITLES.items()
    )
    console.show_table(rows, decimals=4)


def _score(path: Path, page: int | None, truth_paths: list[Path], limits: Limits) -> Scores:
    labels, truths = segfuse.read_labels(path, limits=limits, page=page), []
    for truth_path in truth_paths:
        for truth in segfuse.read_truths(truth_path, limits=limits):
            check_size(str(path), labels.shape, str(truth_path), truth.shape)
            truths.append(truth)
    return segfuse.evaluate(labels, truths)
