"""From several label maps to their consensus. Kernels load only when something is fused."""

from segfuse.fusion.consensus import Consensus, FusedRegion, reported_label_map
from segfuse.fusion.criteria import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    CriterionName,
    FuseOptions,
    parse_criterion_options,
)
from segfuse.fusion.inputs import Map, checked_maps, checked_weights, name_of, shape_of
from segfuse.fusion.pipeline import fuse

__all__ = [
    "CRITERIA",
    "CRITERION_OPTIONS",
    "DEFAULT_CRITERION",
    "Consensus",
    "CriterionName",
    "FuseOptions",
    "FusedRegion",
    "Map",
    "checked_maps",
    "checked_weights",
    "fuse",
    "name_of",
    "parse_criterion_options",
    "reported_label_map",
    "shape_of",
]
