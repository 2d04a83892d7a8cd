"""Segment images, fuse several segmentations into one, and score them.

`segment` divides an image into regions, `fuse` finds the consensus of label maps, and `evaluate`
scores a label map. The `read_` functions, `save` and `write_labels` take them from and to files.
`fuse_data_sets` and `evaluate_data_set` work on whole data sets, in annotation tools' formats.
"""

from typing import TYPE_CHECKING

from segfuse._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from segfuse._runtime.devices import Device
    from segfuse._runtime.progress import Progress
    from segfuse.core.hierarchy import Hierarchy
    from segfuse.core.limits import Limits
    from segfuse.core.masks import Mask
    from segfuse.core.region_graph import RegionGraph
    from segfuse.data_sets import DataSetConsensus, fuse_data_sets
    from segfuse.errors import InputError, LimitError, ModelError
    from segfuse.fusing import fuse
    from segfuse.fusion import Consensus, Dispute, FusedRegion
    from segfuse.io import read_image, read_labels, read_masks, read_truths, write_labels
    from segfuse.methods import Member, SceneSegmentation, Segmentation, segment
    from segfuse.metrics import ClassScores, DataSetScores, Scores, evaluate, evaluate_data_set
    from segfuse.outputs import save
    from segfuse.training import Training, train
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "ClassScores",
    "Consensus",
    "DataSetConsensus",
    "DataSetScores",
    "Device",
    "Dispute",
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
    "SceneSegmentation",
    "Scores",
    "Segmentation",
    "Training",
    "evaluate",
    "evaluate_data_set",
    "fuse",
    "fuse_data_sets",
    "read_image",
    "read_labels",
    "read_masks",
    "read_truths",
    "save",
    "segment",
    "train",
    "write_labels",
]
