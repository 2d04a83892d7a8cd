"""Method `hierarchy`: an edge network, the basins of its edge map, and a learned merge of them."""

import math
from typing import Annotated

from pydantic import Field

from segfuse.core.hierarchy import AreaOptions, CutOptions
from segfuse.methods.method import WORKING_SIZE, CommonOptions, Cost, Method, working_pixels
from segfuse.methods.model import ModelOptions
from segfuse.methods.superpixels import SuperpixelOptions

WIDEST = 2  # aspect ratio past which an image keeps its working area, not its working length


class HierarchyOptions(
    CutOptions, AreaOptions, SuperpixelOptions, ModelOptions, CommonOptions, total=False
):
    """Nested regions at every level of detail, from an edge network and a learned merge."""

    working_size: Annotated[int, Field(512, ge=16, le=2048), WORKING_SIZE]


def working_side(height: int, width: int, options: HierarchyOptions) -> int:
    """The longest side at which an image is analysed."""
    short, long = sorted((height, width))
    return round(options["working_size"] * math.sqrt(max(1, long / short / WIDEST)))


def hierarchy_cost(height: int, width: int, options: HierarchyOptions, slowness: int = 1) -> Cost:
    pixels = working_pixels(height, width, working_side(height, width, options))
    return Cost(0, slowness * pixels / (512 * 384), 2 * pixels)


HIERARCHY = Method(
    HierarchyOptions,
    fusion_only=frozenset(
        CutOptions.__annotations__ | AreaOptions.__annotations__ | SuperpixelOptions.__annotations__
    ),
    run=f"{__name__}.run:HierarchyRun",
    stages={"ensemble": 0.1, "edges": 0.5, "merging": 0.25, "refinement": 0.15},
    cost=hierarchy_cost,
    makes_hierarchy=True,
)
