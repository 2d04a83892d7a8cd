"""Method `hierarchy`: an edge network, the basins of its edge map, and a learned merge of them."""

import math
from typing import Annotated

from pydantic import Field

from segfuse.core.hierarchy import AreaOptions, CutOptions
from segfuse.methods.hierarchy.views import VIEWS
from segfuse.methods.method import WORKING_SIZE, CommonOptions, Cost, Method, working_pixels
from segfuse.methods.model import ModelOptions
from segfuse.methods.superpixels import SuperpixelOptions

WIDEST = 2  # aspect ratio past which an image keeps its working area, not its working length
MOST_VIEW_PIXELS = 2048 * 2048  # so that no view takes more memory than the greatest working size
VIEW_BYTES = 2000  # of a stored view, and one more for each working pixel


class HierarchyOptions(
    CutOptions, AreaOptions, SuperpixelOptions, ModelOptions, CommonOptions, total=False
):
    """Nested regions at every level of detail, from an edge network and a learned merge."""

    working_size: Annotated[int, Field(512, ge=16, le=2048), WORKING_SIZE]
    views: Annotated[
        int,
        Field(1, ge=1, le=len(VIEWS)),
        "How many mirrored and scaled views to segment and fuse. More are slower, and better.",
    ]


def working_side(height: int, width: int, options: HierarchyOptions) -> int:
    """The longest side at which an image is analysed."""
    short, long = sorted((height, width))
    return round(options["working_size"] * math.sqrt(max(1, long / short / WIDEST)))


def capped_scale(scale: float, pixels: float) -> float:
    """What a view's scale comes to, for a working image of so many pixels."""
    return min(scale, max(1, math.sqrt(MOST_VIEW_PIXELS / pixels)))


def hierarchy_cost(height: int, width: int, options: HierarchyOptions, slowness: int = 1) -> Cost:
    pixels = working_pixels(height, width, working_side(height, width, options))
    work, others = slowness * pixels / (512 * 384), options.get("views", 1) - 1
    return Cost(others * work, work, pixels / 2 + others * (pixels + VIEW_BYTES), 1.5 * pixels)


HIERARCHY = Method(
    HierarchyOptions,
    fusion_only=frozenset(
        CutOptions.__annotations__ | AreaOptions.__annotations__ | SuperpixelOptions.__annotations__
    ),
    run=f"{__name__}.run:HierarchyRun",
    # The ensemble is the further views: none of a default run, and most of a long one.
    stages={"ensemble": 0.5, "edges": 0.25, "merging": 0.15, "refinement": 0.1},
    cost=hierarchy_cost,
    makes_hierarchy=True,
)
