"""From a data set to the files of any format."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.io.annotations import coco, cvat, label_studio_tasks, labelme, panoptic, yolo
from segfuse.io.annotations.folders import parts_of, safe_name, stem_of
from segfuse.io.annotations.model import (
    AnnotatedImage,
    Annotation,
    Category,
    DataSet,
    reading,
    size_cure,
)
from segfuse.io.annotations.outlines import Fill, bridged, fill_opencv, fill_pillow, trace
from segfuse.io.annotations.shapes import Format, Shape, family


class Writer(NamedTuple):
    encode: Callable[[DataSet], dict[str, bytes]]
    takes_polygons: bool = True
    takes_pixels: bool = True
    takes_pieces: bool = True
    """Whether an object can be several polygons."""
    fills: Sequence[Fill] = ()
    """The tool's own rasteriser, if that is not pycocotools."""


WRITERS: dict[Format, Writer] = {
    "coco": Writer(coco.encode),
    "coco-results": Writer(coco.encode_results, takes_polygons=False),
    "coco-panoptic": Writer(panoptic.encode, takes_polygons=False),
    "labelme": Writer(labelme.encode, fills=[fill_pillow]),
    "cvat": Writer(cvat.encode),
    "label-studio": Writer(label_studio_tasks.encode, takes_pieces=False),
    "yolo": Writer(yolo.encode, takes_pixels=False, takes_pieces=False, fills=[fill_opencv]),
}
FORMATS = tuple(WRITERS)


def encode_data_set(data_set: DataSet, format: Format | None = None) -> dict[str, bytes]:
    """The files by paths that stay within a folder. The format is by default the data set's."""
    format = format or data_set.format
    if format not in WRITERS:
        raise InputError(f"there is no format {format!r}: take one of {', '.join(FORMATS)}")
    images = {key: traced(image, data_set, format) for key, image in data_set.images.items()}
    used = {each.name for image in images.values() for each in image.objects}
    classes = dict.fromkeys(sorted(used - data_set.classes.keys()), Category())
    stem = safe_name(stem_of(parts_of(data_set.rater)[-1]))
    whole = replace(data_set, rater=stem, images=images, classes={**data_set.classes, **classes})
    return WRITERS[format].encode(whole)


def traced(
    image: AnnotatedImage, data_set: DataSet, format: Format | None = None
) -> AnnotatedImage:
    """The image with its shapes as the format takes them. This is the slow part of writing."""
    format = format or data_set.format
    with reading(f"image {image.name}"):
        if image.objects and not image.has_size and family(format) != family(data_set.format):
            cure = size_cure(data_set.format)
            raise InputError(f"{format} needs its size, which no input gives: {cure}")
        shapes = [(each, _shape(each, data_set, format)) for each in image.objects]
    objects = [each if new is each.shape else replace(each, shape=new) for each, new in shapes]
    return replace(image, objects=objects)


def _shape(each: Annotation, data_set: DataSet, format: Format) -> Shape | Mask:
    writer, shape = WRITERS[format], each.shape
    if not writer.takes_polygons:
        is_own = each.record("coco") and (data_set.format == format or not each.polygons)
        return each.mask if each.polygons and not is_own else shape
    if each.record(format):
        return shape
    if isinstance(shape, Mask):
        is_kept = writer.takes_pixels and (each.is_crowd or not data_set.has_polygons)
    elif not each.polygons:
        is_kept = writer.takes_pixels
    elif shape.is_box:
        is_kept = True
    else:  # the formats that take one polygon also want it within the image
        corner = shape.width + 0.5, shape.height + 0.5
        is_within = each.polygons[0].min() >= -0.5 and (each.polygons[0] <= corner).all()
        is_kept = writer.takes_pieces or (len(each.polygons) == 1 and bool(is_within))
    if is_kept or not (mask := shape if isinstance(shape, Mask) else each.mask).area:
        return shape
    polygons = trace(mask, writer.fills)
    return Shape(mask.height, mask.width, polygons if writer.takes_pieces else [bridged(polygons)])
