"""From an image to its regions. A method's kernels load only when it runs."""

from segfuse.methods.ensemble.archive import (
    encode_members,
    member_columns,
    members_from_columns,
)
from segfuse.methods.method import Run
from segfuse.methods.model import (
    DEFAULT_MODEL,
    SHIPPED_MODELS,
    Model,
    ModelCard,
    ModelOptions,
    load_model,
)
from segfuse.methods.pipeline import complete, segment, start, warm_up
from segfuse.methods.segmentation import Member, Origin, Segmentation
from segfuse.methods.selection.outline import coco_mask
from segfuse.methods.selection.prompt import PromptOptions
from segfuse.methods.selection.selector import Selector
from segfuse.methods.storage import decode_segmentations, encode_segmentations
from segfuse.methods.superpixels import COMPACTNESS
from segfuse.methods.table import (
    DEFAULT_METHOD,
    METHOD_OPTIONS,
    METHODS,
    MethodName,
    SegmentOptions,
    check_device,
    missing,
    parse_method_options,
)
from segfuse.methods.tiling import SceneOptions, TileOptions, is_tiled
from segfuse.methods.tiling.result import SceneSegmentation
from segfuse.methods.tiling.tasks import SceneCut, SceneTasks

__all__ = [
    "COMPACTNESS",
    "DEFAULT_METHOD",
    "DEFAULT_MODEL",
    "METHODS",
    "METHOD_OPTIONS",
    "SHIPPED_MODELS",
    "Member",
    "MethodName",
    "Model",
    "ModelCard",
    "ModelOptions",
    "Origin",
    "PromptOptions",
    "Run",
    "SceneCut",
    "SceneOptions",
    "SceneSegmentation",
    "SceneTasks",
    "SegmentOptions",
    "Segmentation",
    "Selector",
    "TileOptions",
    "check_device",
    "coco_mask",
    "complete",
    "decode_segmentations",
    "encode_members",
    "encode_segmentations",
    "is_tiled",
    "load_model",
    "member_columns",
    "members_from_columns",
    "missing",
    "parse_method_options",
    "segment",
    "start",
    "warm_up",
]
