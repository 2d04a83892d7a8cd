"""`working_size="full"`: the method `hierarchy` on every pixel of a scene, tile by tile.

Each step is a pure function whose result is plain arrays, so that any process can take any step:

1. `plan.plan_scene` settles all that must be the same in every tile.
2. `tile.segment_tile` finds one tile's pieces, and their graph.
3. `join.join` sews the graphs of a block's parts together, and merges their regions.
4. `result.SceneSegmentation` reads any cut's labels in any window.

`steps` keeps their results in a store, and `run` takes them in order on this machine's threads.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, TypedDict

from pydantic import AfterValidator, Field

from segfuse.core.hierarchy import AreaOptions, CutOptions
from segfuse.methods.method import Seed
from segfuse.methods.model import ModelOptions

FULL = "full"
STRIDE = 32  # of the edge network's coarsest scale: tiles that start on it see a pixel alike
LEVEL_SHARE = 0.1  # of a photo's default level: that one takes fields and roofs for a texture


class TileOptions(TypedDict, total=False):
    """What only a scene takes."""

    tile_size: Annotated[
        int,
        Field(1536, ge=128, le=4096, multiple_of=STRIDE),
        "Side of a tile at the working size full. Smaller ones take less memory, and more time.",
    ]
    zoom: Annotated[
        int,
        Field(1, ge=1, le=2),
        "With 2, a scene's edges are found at twice its size, for objects a few pixels wide.",
    ]


def _one_view(views: int) -> int:
    if views > 1:
        raise ValueError("a scene has one view: for more, give a number as working_size")
    return views


class SceneOptions(CutOptions, AreaOptions, TileOptions, ModelOptions, total=False):
    """One hierarchy of a whole scene at full resolution, made tile by tile."""

    working_size: Annotated[
        Literal["full"], Field(FULL), "With full, every pixel is analysed, in tiles."
    ]
    views: Annotated[int, Field(1, ge=1), AfterValidator(_one_view), "A scene has one view."]
    seed: Seed


def is_tiled(options: Mapping[str, object]) -> bool:
    """Whether some options, checked or not, ask for a scene."""
    return isinstance(size := options.get("working_size"), str) and size == FULL
