"""From several raters' annotated data sets to their consensus. Importing this loads no kernel.

A `Plan` divides the work into chunks of images. `survey_chunk` and `fuse_chunk` are pure functions
from a chunk to plain data, so they may run anywhere. `DataSetConsensus` pools what they give.
"""

from typing import TYPE_CHECKING

from segfuse._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from segfuse.data_sets.consensus import RANKING, RATERS, REPORT, DataSetConsensus
    from segfuse.data_sets.options import DataSetOptions, ObjectOptions
    from segfuse.data_sets.pipeline import fuse_data_sets
    from segfuse.data_sets.plan import CHUNK_IMAGES, Plan, fuse_chunk
    from segfuse.data_sets.records import FusedImage, FusedObject
    from segfuse.data_sets.reliability import survey_chunk
    from segfuse.data_sets.review import (
        Decisions,
        image_called,
        image_of,
        outlined,
        report_of,
        settle,
    )
    from segfuse.data_sets.storage import decode_chunk, decode_images, encode_chunk, encode_images
    from segfuse.data_sets.task import Chunk
    from segfuse.inputs.data_sets import are_data_sets, each_data_set
    from segfuse.io.annotations import packing
    from segfuse.io.annotations.pictures import is_picture
    from segfuse.io.annotations.readers import check_annotated
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "CHUNK_IMAGES",
    "RANKING",
    "RATERS",
    "REPORT",
    "Chunk",
    "DataSetConsensus",
    "DataSetOptions",
    "Decisions",
    "FusedImage",
    "FusedObject",
    "ObjectOptions",
    "Plan",
    "are_data_sets",
    "check_annotated",
    "decode_chunk",
    "decode_images",
    "each_data_set",
    "encode_chunk",
    "encode_images",
    "fuse_chunk",
    "fuse_data_sets",
    "image_called",
    "image_of",
    "is_picture",
    "outlined",
    "packing",
    "report_of",
    "settle",
    "survey_chunk",
]
