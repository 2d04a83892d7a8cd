"""From a result to its files: one table of outputs, for library, command and service alike."""

from segfuse.outputs.objects import (
    SELECTION_OUTPUTS,
    ObjectOptions,
    Selection,
    SelectionOutput,
    SourceImage,
    parse_objects,
)
from segfuse.outputs.pictures import overlay
from segfuse.outputs.refined import REFINED, Refined
from segfuse.outputs.review import encode_versions
from segfuse.outputs.saving import save
from segfuse.outputs.subject import PolygonOptions
from segfuse.outputs.table import (
    CONSENSUS_OUTPUTS,
    MEDIA_TYPES,
    SCENE_OUTPUTS,
    SEGMENTATION_OUTPUTS,
    Output,
    consensus_outputs,
    segmentation_outputs,
)

__all__ = [
    "CONSENSUS_OUTPUTS",
    "MEDIA_TYPES",
    "REFINED",
    "SCENE_OUTPUTS",
    "SEGMENTATION_OUTPUTS",
    "SELECTION_OUTPUTS",
    "ObjectOptions",
    "Output",
    "PolygonOptions",
    "Refined",
    "Selection",
    "SelectionOutput",
    "SourceImage",
    "consensus_outputs",
    "encode_versions",
    "overlay",
    "parse_objects",
    "save",
    "segmentation_outputs",
]
