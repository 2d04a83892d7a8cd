"""File formats: reading images, label maps and masks, and encoding label maps."""

from segfuse.io.colours import PALETTE
from segfuse.io.decoders import SUFFIXES
from segfuse.io.decoders.mat import read_variables
from segfuse.io.encoders import encode_csv, encode_picture
from segfuse.io.files import write_atomically
from segfuse.io.images import ReadOptions, read_image, read_picture
from segfuse.io.label_readers import LABEL_SUFFIXES, read_labels, read_truths
from segfuse.io.label_writers import encode_png, encode_runs, write_labels
from segfuse.io.map_files import MAP_SUFFIXES, MapFiles, MapReadOptions
from segfuse.io.masks import read_masks
from segfuse.io.source import Source, opened

__all__ = [
    "LABEL_SUFFIXES",
    "MAP_SUFFIXES",
    "PALETTE",
    "SUFFIXES",
    "MapFiles",
    "MapReadOptions",
    "ReadOptions",
    "Source",
    "encode_csv",
    "encode_picture",
    "encode_png",
    "encode_runs",
    "opened",
    "read_image",
    "read_labels",
    "read_masks",
    "read_picture",
    "read_truths",
    "read_variables",
    "write_atomically",
    "write_labels",
]
