"""From several label maps to their consensus. Importing this loads no kernel."""

from segfuse.fusion.consensus import Consensus, FusedRegion
from segfuse.fusion.criteria import (
    CRITERIA,
    CRITERION_OPTIONS,
    CUDA_CRITERION,
    DEFAULT_CRITERION,
    CriterionName,
    FuseOptions,
    check_criterion_device,
    checked_weights,
    parse_criterion_options,
)
from segfuse.fusion.review import Dispute
from segfuse.fusion.storage import arrays_of, decode_consensus, restore

__all__ = [
    "CRITERIA",
    "CRITERION_OPTIONS",
    "CUDA_CRITERION",
    "DEFAULT_CRITERION",
    "Consensus",
    "CriterionName",
    "Dispute",
    "FuseOptions",
    "FusedRegion",
    "arrays_of",
    "check_criterion_device",
    "checked_weights",
    "decode_consensus",
    "parse_criterion_options",
    "restore",
]
