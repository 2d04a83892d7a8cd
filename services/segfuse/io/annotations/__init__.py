"""Annotated data sets in the annotation tools' own formats, one module for each, on one model."""

from typing import TYPE_CHECKING

from segfuse._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from segfuse.io.annotations.matching import aligned, blank
    from segfuse.io.annotations.model import AnnotatedImage, Annotation, Category, DataSet
    from segfuse.io.annotations.readers import ANNOTATION_SUFFIXES, read_data_sets
    from segfuse.io.annotations.shapes import Format, Shape
    from segfuse.io.annotations.writers import FORMATS, encode_data_set, traced
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "ANNOTATION_SUFFIXES",
    "FORMATS",
    "AnnotatedImage",
    "Annotation",
    "Category",
    "DataSet",
    "Format",
    "Shape",
    "aligned",
    "blank",
    "encode_data_set",
    "read_data_sets",
    "traced",
]
