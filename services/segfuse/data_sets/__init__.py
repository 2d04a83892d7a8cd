"""From several raters' annotated data sets to their consensus. Importing this loads no kernel.

A `Plan` divides the work into chunks of images. `survey_chunk` and `fuse_chunk` are pure functions
from a chunk to plain data, so they may run anywhere. `DataSetConsensus` pools what they give.
"""

from segfuse.data_sets.consensus import DataSetConsensus
from segfuse.data_sets.options import DataSetOptions, ObjectOptions
from segfuse.data_sets.pipeline import fuse_data_sets
from segfuse.data_sets.plan import Plan, fuse_chunk
from segfuse.data_sets.records import FusedImage, FusedObject, decode_images, encode_images
from segfuse.data_sets.reliability import survey_chunk
from segfuse.data_sets.task import Chunk
from segfuse.inputs.data_sets import are_data_sets, each_data_set

__all__ = [
    "Chunk",
    "DataSetConsensus",
    "DataSetOptions",
    "FusedImage",
    "FusedObject",
    "ObjectOptions",
    "Plan",
    "are_data_sets",
    "decode_images",
    "each_data_set",
    "encode_images",
    "fuse_chunk",
    "fuse_data_sets",
    "survey_chunk",
]
