"""The table of fusion criteria, and their options."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from pydantic import Field

from segfuse.core.label_map import Kind
from segfuse.core.options import listed, parse_options
from segfuse.errors import InputError

Weight = Annotated[float, Field(ge=0, le=1e12)]


class CommonFuseOptions(TypedDict, total=False):
    """What every criterion of `segfuse.fuse` takes."""

    weights: Annotated[
        Collection[float] | None,
        Field(None),
        listed(tuple[Weight, ...] | None),
        "One weight for each map, as a list or separated by commas. By default all are equal.",
    ]
    void: Annotated[
        int | None,
        Field(None, ge=-(2**63), lt=2**63),
        "The id with which a map abstains, such as 255. Where all do, the result has it too.",
    ]
    keep_specks: Annotated[
        bool,
        Field(False),
        "Keep the small pieces that fusion leaves where boundaries cross, though no map has them.",
    ]


class FmeasureFuseOptions(CommonFuseOptions, total=False):
    """The best mean F-measure of the boundaries."""

    alpha: Annotated[
        float,
        Field(0.5, ge=0, le=1),
        "Weight of boundary precision against recall. Near 1 merges regions, near 0 splits them.",
    ]
    tau: Annotated[
        float,
        Field(16.0, gt=0),
        "Decay of the maps' weights. Small values silence maps that disagree with the rest.",
    ]
    tolerance: Annotated[
        int, Field(2, ge=0, le=7), "Distance, in pixels, within which two boundaries match."
    ]


class NmfFuseOptions(CommonFuseOptions, total=False):
    """A factorisation of how often the maps put two pixels together."""

    clusters: Annotated[
        int | None,
        Field(None, ge=1, le=4096),
        "Clusters in the factorisation. By default, as many as the criterion voi finds.",
    ]
    smoothness: Annotated[
        float,
        Field(0.1, ge=0, le=100),
        "Weight of the factorisation's term that draws touching atoms into one cluster.",
    ]
    seed: Annotated[
        int,
        Field(0, ge=0, lt=2**32),
        "Seed of the k-means that starts a factorisation with a given number of clusters.",
    ]


class FuseOptions(FmeasureFuseOptions, NmfFuseOptions, total=False):
    """The keywords of all criteria together, for type checkers and editors."""


class Criterion(NamedTuple):
    options: Any
    """The `TypedDict` that declares them."""

    fuse: str
    """Where its function from a `FusionTask` and the options to a `LabelMap` is."""

    slowness: float = 1
    """Its time, in runs of `voi` on the same maps."""

    kind: Kind | None = None
    """What it takes the maps for, whatever they say."""


CriterionName = Literal["voi", "fmeasure", "nmf", "vote"]
DEFAULT_CRITERION: CriterionName = "voi"
CRITERIA: Mapping[str, Criterion] = {
    "voi": Criterion(CommonFuseOptions, "segfuse.fusion.voi:fuse"),
    "fmeasure": Criterion(FmeasureFuseOptions, "segfuse.fusion.fmeasure.criterion:fuse", 4),
    "nmf": Criterion(NmfFuseOptions, "segfuse.fusion.nmf:fuse", 4),
    "vote": Criterion(CommonFuseOptions, "segfuse.fusion.vote:fuse", kind="classes"),
}
CRITERION_OPTIONS = {name: criterion.options for name, criterion in CRITERIA.items()}


def parse_criterion_options(criterion: str, values: Mapping[str, object]) -> FuseOptions:
    """The checked options of a criterion; an `InputError` if it or any of them is wrong."""
    if criterion not in CRITERIA:
        raise InputError(f"unknown criterion {criterion!r}: the criteria are {', '.join(CRITERIA)}")
    return parse_options(CRITERIA[criterion].options, values)
