"""From what people give to `fuse` and `evaluate`, to label maps on one grid with one meaning."""

from segfuse.inputs.booleans import separate_maps
from segfuse.inputs.coarse_masks import read_array, read_coarse_mask
from segfuse.inputs.gathering import Gathered, gather
from segfuse.inputs.grids import on_one_grid, shape_of
from segfuse.inputs.shades import is_shaded
from segfuse.inputs.sources import (
    MAP_SUFFIXES,
    Input,
    Map,
    MapReadOptions,
    each_input,
    name_of,
)

__all__ = [
    "MAP_SUFFIXES",
    "Gathered",
    "Input",
    "Map",
    "MapReadOptions",
    "each_input",
    "gather",
    "is_shaded",
    "name_of",
    "on_one_grid",
    "read_array",
    "read_coarse_mask",
    "separate_maps",
    "shape_of",
]
