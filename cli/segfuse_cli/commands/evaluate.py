"""`segfuse evaluate`: one label map against its ground truths."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

import segfuse
from segfuse import InputError, Limits
from segfuse.core import parse_options
from segfuse.metrics import EvaluateOptions
from segfuse_cli import console, flags
from segfuse_cli.score_tables import show_scores

SCORING_GROUP = Group.create_ordered("Scoring")


@flags.option_flags(SCORING_GROUP, {"evaluate": EvaluateOptions})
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
    **given: object,
) -> None:
    """Score a label map against ground truth.

    Parameters
    ----------
    labels
        The label map to score.
    truth
        One label map for each annotator, or a BSDS .mat file that holds them all.
    page
        Which map of LABELS to score, if the file holds several, counting from 0.
    as_json
        Print one JSON object with every score, in place of the tables.
    """
    with console.usage_errors():
        options = parse_options(EvaluateOptions, given)
    limits, names = Limits(max_pixels, max_bytes), list(map(str, [labels, *truth]))
    try:
        with console.engine_notices():
            read = labels if page is None else segfuse.read_labels(labels, limits=limits, page=page)
            scores = segfuse.evaluate(read, truth, names=names, limits=limits, **options)
            if as_json:
                print(json.dumps(scores.to_dict(), indent=2))
            else:
                show_scores(scores, is_detected=options["kind"] is None)
    except InputError as error:
        console.warn(f"error: {error}")
        sys.exit(1)
