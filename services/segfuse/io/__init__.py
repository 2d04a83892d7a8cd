"""File formats: reading images, label maps and masks, and encoding label maps."""

from typing import TYPE_CHECKING

from segfuse._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from segfuse.io.annotations import (
        ANNOTATION_SUFFIXES,
        FORMATS,
        AnnotatedImage,
        Annotation,
        Category,
        DataSet,
        Format,
        aligned,
        blank,
        encode_data_set,
        read_data_sets,
        traced,
    )
    from segfuse.io.colours import PALETTE
    from segfuse.io.decoders import SUFFIXES
    from segfuse.io.decoders.mat import read_variables
    from segfuse.io.encoders import encode_array, encode_csv, encode_jpeg, encode_picture
    from segfuse.io.files import replacing, split_suffix, write_atomically
    from segfuse.io.gis import require_extra
    from segfuse.io.images import ReadOptions, as_picture, read_geometry, read_image, read_picture
    from segfuse.io.label_readers import read_labels, read_truths
    from segfuse.io.label_writers import (
        encode_png,
        encode_runs,
        encode_tiff,
        fits_png,
        write_labels,
    )
    from segfuse.io.maps import LABEL_SUFFIXES
    from segfuse.io.masks import read_masks
    from segfuse.io.scenes import open_scene
    from segfuse.io.source import Source, blaming, is_source, opened
    from segfuse.io.volumes.volume import gzipped
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "ANNOTATION_SUFFIXES",
    "FORMATS",
    "LABEL_SUFFIXES",
    "PALETTE",
    "SUFFIXES",
    "AnnotatedImage",
    "Annotation",
    "Category",
    "DataSet",
    "Format",
    "ReadOptions",
    "Source",
    "aligned",
    "as_picture",
    "blaming",
    "blank",
    "encode_array",
    "encode_csv",
    "encode_data_set",
    "encode_jpeg",
    "encode_picture",
    "encode_png",
    "encode_runs",
    "encode_tiff",
    "fits_png",
    "gzipped",
    "is_source",
    "open_scene",
    "opened",
    "read_data_sets",
    "read_geometry",
    "read_image",
    "read_labels",
    "read_masks",
    "read_picture",
    "read_truths",
    "read_variables",
    "replacing",
    "require_extra",
    "split_suffix",
    "traced",
    "write_atomically",
    "write_labels",
]
