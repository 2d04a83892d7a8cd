"""The options of `evaluate` and `evaluate_data_set`."""

from collections.abc import Collection
from typing import Annotated, TypedDict

from pydantic import Field

from segfuse.core.label_map import Kind
from segfuse.core.options import listed

Step = Annotated[float, Field(ge=1e-12, le=1e12)]


class CommonEvaluateOptions(TypedDict, total=False):
    """For one label map and for a data set."""

    kind: Annotated[
        Kind | None,
        Field(None),
        "What the ids mean: regions, classes, instances or probabilities. By default, detected.",
    ]
    void: Annotated[
        int | None,
        Field(None, ge=-(2**63), lt=2**63),
        "The id of pixels to leave out of every score, such as 255. By default, a file's no-data.",
    ]
    iou_threshold: Annotated[
        float,
        Field(0.5, gt=0, le=1),
        "The least IoU at which two instances match.",
    ]


class EvaluateOptions(CommonEvaluateOptions, total=False):
    """What `segfuse.evaluate` takes."""

    spacing: Annotated[
        Collection[float] | None,
        Field(None),
        listed(tuple[Step, ...] | None),
        "A pixel's size along each axis, as y,x or z,y,x. By default, the files' or else 1.",
    ]
    tolerance: Annotated[
        float | None,
        Field(None, ge=0),
        "Distance, in the units of spacing, within which surfaces agree for surface Dice."
        " By default, a pixel's longest side.",
    ]


class DataSetEvaluateOptions(CommonEvaluateOptions, total=False):
    """What `segfuse.evaluate_data_set` takes."""

    min_score: Annotated[
        float | None,
        Field(None),
        "For annotation files: leave out the objects of a lower score, from all scores but AP.",
    ]
