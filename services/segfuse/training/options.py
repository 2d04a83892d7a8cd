"""The options of training."""

from typing import Annotated, Literal, TypedDict

from pydantic import Field

from segfuse.core.label_map import Kind
from segfuse.io import ReadOptions
from segfuse.methods.method import WORKING_SIZE
from segfuse.methods.model import AnyModel

STEPS_PER_MINUTE = 400  # which two cores manage with time to spare


class FitOptions(TypedDict, total=False):
    """How the weights are fitted."""

    method: Annotated[
        Literal["hierarchy", "deep"],
        Field("hierarchy"),
        "What to fit the model for. One for deep serves hierarchy too.",
    ]
    minutes: Annotated[
        float,
        Field(5, gt=0, le=10_000),
        "The time budget, once the files are read. The fit takes fewer steps if it must.",
    ]
    steps: Annotated[
        int | None,
        Field(None, ge=1, le=10_000_000),
        f"Steps of the edge network's fit. By default {STEPS_PER_MINUTE} for each minute, "
        "or twice that on hardware with bfloat16.",
    ]
    batch: Annotated[int, Field(6, ge=2, le=256), "Crops in each step. A GPU takes 32 as quickly."]
    seed: Annotated[int, Field(0, ge=0, lt=2**32), "Seed of the random choices."]


class TrainOptions(FitOptions, ReadOptions, total=False):
    """Fit a model to your own images and labels."""

    start: Annotated[
        AnyModel, Field("open"), "The model to go on from: a shipped one's name, or a file."
    ]
    void: Annotated[int | None, Field(None), "The id of pixels that are not labelled."]
    kind: Annotated[
        Kind | None, Field(None), "What the labels' ids mean. By default found from the labels."
    ]
    score: Annotated[
        Literal["covering", "f1"] | None,
        Field(None),
        "What picks the level, and judges the fit. By default f1 for objects, else covering.",
    ]
    working_size: Annotated[int, Field(512, ge=16, le=2048), WORKING_SIZE]
