"""Segment images, fuse several segmentations into one, and score them.

`segment` divides an image into regions, `fuse` finds the consensus of label maps, and `evaluate`
scores a label map. The `read_` functions, `save` and `write_labels` take them from and to files.
"""

from segfuse._runtime.progress import Progress
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.limits import Limits
from segfuse.core.masks import Mask
from segfuse.core.region_graph import RegionGraph
from segfuse.errors import InputError, LimitError, ModelError
from segfuse.fusing import fuse
from segfuse.fusion import Consensus, FusedRegion
from segfuse.io import read_image, read_labels, read_masks, read_truths, write_labels
from segfuse.methods import Member, Segmentation, segment
from segfuse.metrics import ClassScores, Scores, evaluate
from segfuse.outputs import save

__all__ = [
    "ClassScores",
    "Consensus",
    "FusedRegion",
    "Hierarchy",
    "InputError",
    "LimitError",
    "Limits",
    "Mask",
    "Member",
    "ModelError",
    "Progress",
    "RegionGraph",
    "Scores",
    "Segmentation",
    "evaluate",
    "fuse",
    "read_image",
    "read_labels",
    "read_masks",
    "read_truths",
    "save",
    "segment",
    "write_labels",
]
