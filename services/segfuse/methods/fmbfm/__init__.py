"""Method `fmbfm`: Helou and Mignotte's k-means ensemble, fused by the F-measure."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from segfuse.core.options import listed
from segfuse.methods.ensemble.colour import COLOUR_SPACES, ColourSpace
from segfuse.methods.method import (
    CommonOptions,
    Cost,
    Method,
    MinRegion,
    ensemble_cost,
    working_pixels,
)

SOFT_CONTOUR_RUNS = 6


def _in_one_order(names: Sequence[ColourSpace]) -> Sequence[ColourSpace]:
    return tuple(space for space in COLOUR_SPACES if space in names)


class FmbfmOptions(CommonOptions, total=False):
    """Helou and Mignotte's F-measure fusion. The defaults are the paper's."""

    alpha: Annotated[
        float,
        Field(0.86, ge=0, le=1),
        "Weight of boundary precision against recall. Near 1 merges regions, near 0 splits them.",
    ]
    tau: Annotated[
        float,
        Field(16.0, gt=0),
        "Decay of the members' weights. Small values silence members that disagree with the rest.",
    ]
    k_max: Annotated[
        int,
        Field(8, ge=2, le=32),
        "Bound on the clusters in each member, scaled down by how simple the image is.",
    ]
    colour_spaces: Annotated[
        Sequence[ColourSpace],
        Field(COLOUR_SPACES),
        listed(Annotated[tuple[ColourSpace, ...], Field(min_length=1)]),
        AfterValidator(_in_one_order),
        "Colour spaces of the ensemble, as a list or separated by commas. Each adds five members.",
    ]
    tolerance: Annotated[
        int, Field(2, ge=0, le=7), "Distance, in working pixels, within which two boundaries match."
    ]
    min_region: MinRegion
    criterion: Annotated[
        Literal["fmeasure", "voi", "nmf"],
        Field("fmeasure"),
        "What fuses the ensemble: the paper's F-measure, or another criterion of `fuse`.",
    ]
    soft_contours: Annotated[
        bool,
        Field(False),
        "Give as boundary strength the mean of six runs' boundaries, with k_max rising by one.",
    ]


def _cost(height: int, width: int, options: FmbfmOptions) -> Cost:
    pixels = working_pixels(height, width, options["working_size"])
    pixels *= len(options["colour_spaces"]) / len(COLOUR_SPACES) * max(1, options["k_max"] / 8)
    pixels *= SOFT_CONTOUR_RUNS if options["soft_contours"] else 1
    return ensemble_cost(pixels, options["min_region"])


FMBFM = Method(
    FmbfmOptions,
    fusion_only=frozenset({"alpha", "tau", "tolerance", "criterion"}),
    run=f"{__name__}.run:FmbfmRun",
    stages={"ensemble": 0.5, "fusion": 0.45, "refinement": 0.05},
    cost=_cost,
    require_cuda="segfuse._runtime.devices:require_cuda",
)
