"""From a result to its files: one table of outputs, for library, command and service alike."""

from segfuse.outputs.pictures import overlay
from segfuse.outputs.saving import save
from segfuse.outputs.table import (
    CONSENSUS_OUTPUTS,
    SEGMENTATION_OUTPUTS,
    Output,
    outputs_with,
    segmentation_outputs,
)

__all__ = [
    "CONSENSUS_OUTPUTS",
    "SEGMENTATION_OUTPUTS",
    "Output",
    "outputs_with",
    "overlay",
    "save",
    "segmentation_outputs",
]
