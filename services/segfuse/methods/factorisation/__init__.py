"""Methods `nmf` and `fastcon`: Ghosh, Pfeiffer and Mulligan's consensus of a few base maps."""

from typing import Annotated

from pydantic import Field

from segfuse.methods.method import (
    CommonOptions,
    Cost,
    Method,
    MinRegion,
    ensemble_cost,
    working_pixels,
)

STAGES = {"ensemble": 0.5, "fusion": 0.45, "refinement": 0.05}


class FastconOptions(CommonOptions, total=False):
    """Ghosh, Pfeiffer and Mulligan's quick consensus of four colour quantisations."""

    clusters: Annotated[
        int | None,
        Field(None, ge=1, le=64),
        "Clusters in the factorisation; each may give several regions. By default, automatic.",
    ]
    min_region: MinRegion


class NmfOptions(FastconOptions, total=False):
    """Ghosh, Pfeiffer and Mulligan's consensus of six k-means maps, by matrix factorisation."""

    blur: Annotated[
        float,
        Field(1.0, gt=0, le=16),
        "Standard deviation, in working pixels, of the Gaussian blur before the base maps.",
    ]
    smoothness: Annotated[
        float,
        Field(0.1, ge=0, le=100),
        "Weight of the factorisation's term that draws touching superpixels into one cluster.",
    ]


def _cost(height: int, width: int, options: FastconOptions) -> Cost:
    pixels = working_pixels(height, width, options["working_size"])
    return ensemble_cost(pixels, options["min_region"])


NMF = Method(
    NmfOptions,
    fusion_only=frozenset({"clusters", "min_region", "smoothness"}),
    run=f"{__name__}.nmf:NmfRun",
    stages=STAGES,
    cost=_cost,
)
FASTCON = Method(
    FastconOptions,
    fusion_only=frozenset({"clusters", "min_region"}),
    run=f"{__name__}.fastcon:FastconRun",
    stages=STAGES,
    cost=_cost,
)
