"""From several label maps to their consensus. Importing this loads no kernel."""

from segfuse.fusion.consensus import Consensus, FusedRegion
from segfuse.fusion.criteria import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    CriterionName,
    FuseOptions,
    checked_weights,
    parse_criterion_options,
)
from segfuse.fusion.review import Dispute
from segfuse.fusion.storage import arrays_of, decode_consensus, restore

__all__ = [
    "CRITERIA",
    "CRITERION_OPTIONS",
    "DEFAULT_CRITERION",
    "Consensus",
    "CriterionName",
    "Dispute",
    "FuseOptions",
    "FusedRegion",
    "arrays_of",
    "checked_weights",
    "decode_consensus",
    "parse_criterion_options",
    "restore",
]
