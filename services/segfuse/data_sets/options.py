"""The options of `fuse_data_sets`."""

from collections.abc import Collection
from typing import Annotated, TypedDict

from pydantic import Field

from segfuse.core.options import listed
from segfuse.fusion.criteria import Weight
from segfuse.io.annotations import Format


class ObjectOptions(TypedDict, total=False):
    """Those that label maps do not have."""

    min_score: Annotated[
        float | None,
        Field(None),
        "Leave out the fused objects whose score is lower. An input with no score counts as 1.",
    ]
    iou_threshold: Annotated[
        float,
        Field(0.25, gt=0, le=1),
        "The least IoU at which two drawings of one class are of the same object.",
    ]
    reliability: Annotated[
        bool,
        Field(True),
        "Give more say in an outline to the raters who agree best over the data set.",
    ]
    format: Annotated[
        Format | None,
        Field(None),
        "The format of the result. By default, that of the inputs.",
    ]


class DataSetOptions(ObjectOptions, total=False):
    """What `segfuse.fuse_data_sets` takes."""

    quorum: Annotated[
        int | None,
        Field(None, ge=1),
        "How many raters must have drawn an object. By default, half of the weight, or one if "
        "all inputs are models' results.",
    ]
    weights: Annotated[
        Collection[float] | None,
        Field(None),
        listed(tuple[Weight, ...] | None),
        "One weight for each rater, as a list or separated by commas. By default all are equal.",
    ]
