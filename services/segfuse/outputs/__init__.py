"""From a result to its files: one table of outputs, for library, command and service alike."""

from segfuse.outputs.pictures import overlay
from segfuse.outputs.saving import save
from segfuse.outputs.table import (
    CONSENSUS_OUTPUTS,
    SEGMENTATION_OUTPUTS,
    Output,
    consensus_outputs,
    segmentation_outputs,
)

__all__ = [
    "CONSENSUS_OUTPUTS",
    "SEGMENTATION_OUTPUTS",
    "Output",
    "consensus_outputs",
    "overlay",
    "save",
    "segmentation_outputs",
]
