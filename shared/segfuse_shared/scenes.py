"""What a scene's job takes, and what it has to show. None of it needs a kernel."""

import math
from collections.abc import Mapping
from typing import Any

from segfuse import LimitError
from segfuse_shared.sizes import RECORD_BYTES, Size

PICTURES = PREVIEW, OVERVIEW = "preview.png", "overview.png"
OVERVIEW_SIDE = 2048

MOST_TILES = 50_000  # Redis lists them in one script, in which it serves nobody else
PIXELS_PER_COST = 200_000
MEMORY_PER_TILE = 1_000
# If the scene is noise. A tile's graph is kept only until it is joined.
BYTES_PER_PIXEL, GRAPH_BYTES_PER_PIXEL = 0.3, 3
OUTPUT_BYTES_PER_PIXEL = 0.2  # polygons, compressed


def scene_size(height: int, width: int, options: Mapping[str, Any]) -> Size:
    zoom = options["zoom"]
    side = options["tile_size"] // zoom
    tiles, pixels = math.ceil(height / side) * math.ceil(width / side), height * width
    if tiles > MOST_TILES:
        raise LimitError(
            f"{tiles:,} tiles are past a job's limit of {MOST_TILES:,}: give a larger tile_size"
        )
    unjoined = min(pixels, 2 * side * width)
    stored = (pixels * BYTES_PER_PIXEL + unjoined * GRAPH_BYTES_PER_PIXEL) * zoom**2
    memory = RECORD_BYTES + tiles * MEMORY_PER_TILE
    return Size(pixels, 0, pixels / PIXELS_PER_COST, int(stored), memory)


def overview_step(height: int, width: int) -> int:
    """The side of the square of a scene that is one pixel of its overview."""
    return math.ceil(max(height, width) / OVERVIEW_SIDE)
