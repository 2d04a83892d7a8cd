"""The table of fusion criteria, and their options."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

import numpy as np
from pydantic import Field

from segfuse._runtime.devices import Device, is_cuda, require_cuda
from segfuse.core.arrays import Doubles
from segfuse.core.label_map import Kind
from segfuse.core.options import listed, parse_options
from segfuse.errors import InputError

Weight = Annotated[float, Field(ge=0, le=1e12)]


class CommonFuseOptions(TypedDict, total=False):
    """What every criterion of `segfuse.fuse` takes."""

    kind: Annotated[
        Kind | None,
        Field(None),
        "What the maps hold. Binary masks are classes. By default, what they look like.",
    ]
    quorum: Annotated[
        int | None,
        Field(None, ge=1),
        "How many maps must have a class at a pixel, or must have an object. By default, "
        "half of the weight.",
    ]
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
        "Do not tidy the result: keep the small pieces that no map has, and the plain vote.",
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
    """Where its function of a `FusionTask` and the options is."""

    votes: bool = False
    """Whether that gives a `Verdict` on classes or matched objects. Otherwise it gives regions."""

    slowness: float = 1
    """Its time, in runs of `voi` on the same maps."""

    expects: Kind | None = None
    """What someone who asks for it is likely to have."""


CriterionName = Literal["auto", "vote", "staple", "voi", "fmeasure", "nmf"]
DEFAULT_CRITERION: CriterionName = "auto"
CUDA_CRITERION: CriterionName = "fmeasure"  # the only one that can use a GPU
CRITERIA: Mapping[str, Criterion] = {
    "auto": Criterion(CommonFuseOptions, ""),  # one of the others: see `suited_criterion`
    "vote": Criterion(CommonFuseOptions, "segfuse.fusion.vote:fuse", True, expects="classes"),
    "staple": Criterion(CommonFuseOptions, "segfuse.fusion.staple:fuse", True, expects="classes"),
    "voi": Criterion(CommonFuseOptions, "segfuse.fusion.voi:fuse"),
    "fmeasure": Criterion(
        FmeasureFuseOptions, "segfuse.fusion.fmeasure.criterion:fuse", False, 4, "regions"
    ),
    "nmf": Criterion(NmfFuseOptions, "segfuse.fusion.nmf:fuse", False, 4, "regions"),
}
CRITERION_OPTIONS = {name: criterion.options for name, criterion in CRITERIA.items()}


def parse_criterion_options(criterion: str, values: Mapping[str, object]) -> FuseOptions:
    """The checked options of a criterion; an `InputError` if it or any of them is wrong."""
    if criterion not in CRITERIA:
        raise InputError(f"unknown criterion {criterion!r}: the criteria are {', '.join(CRITERIA)}")
    return parse_options(CRITERIA[criterion].options, values)


def check_criterion_device(criterion: str, device: Device) -> None:
    """An `InputError` if a criterion never runs on a device, a `ModelError` if it cannot here."""
    if not is_cuda(device):
        return
    if criterion != CUDA_CRITERION:
        raise InputError(
            f"{criterion} runs only on the CPU: the device cuda is for {CUDA_CRITERION}"
        )
    require_cuda()


def suited_criterion(kind: Kind) -> CriterionName:
    return "voi" if kind == "regions" else "vote"


def checked_weights(options: CommonFuseOptions, count: int) -> Doubles:
    """The weight of each of `count` maps, if the options fit that many."""
    weights = np.ones(count) if options["weights"] is None else np.array(options["weights"], float)
    if weights.size != count:
        raise InputError(f"there are {weights.size} weights for {count} maps: give one for each")
    if not weights.any():
        raise InputError("every weight is 0: give at least one map more")
    if (options["quorum"] or 0) > (voters := np.count_nonzero(weights)):
        raise InputError(f"quorum={options['quorum']}: only {voters} maps have a vote")
    return weights
