"""LabelMe: a JSON file for each image. Shapes of one label and group_id are one object."""

import base64
import io
import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from segfuse.core.limits import Limits
from segfuse.core.masks import Mask
from segfuse.errors import InputError
from segfuse.io.annotations.folders import as_json, output_paths, parts_of, stem_of
from segfuse.io.annotations.model import (
    TOO_FEW_POINTS,
    UNNAMED,
    AnnotatedImage,
    Annotation,
    DataSet,
    Record,
    as_score,
    as_size,
    data_set_of,
    group_ids,
    reading,
)
from segfuse.io.annotations.pictures import open_png, upright_size
from segfuse.io.annotations.shapes import (
    Original,
    Polygon,
    Shape,
    as_polygon,
    ellipse,
    record_of,
    rectangle,
)
from segfuse.io.encoders import encode_picture

VERSION = "5.4.0"  # the first with masks
AREAS = ("polygon", "rectangle", "oriented_rectangle", "rotation", "circle", "mask")


def read(document: Record, path: str, limits: Limits) -> DataSet:
    size = document.get("imageHeight"), document.get("imageWidth")
    if not all(size) and document.get("imageData"):
        size = upright_size(io.BytesIO(base64.b64decode(document["imageData"])), limits)
    has_size = all(size) or bool(document["shapes"])
    height, width = as_size(*size, limits) if has_size else (1, 1)

    skipped: Counter[str] = Counter()
    groups = defaultdict(list)
    for index, shape in enumerate(document["shapes"]):
        with reading(f"shape {index}"):
            kind = shape.get("shape_type") or "polygon"
            if kind not in AREAS or (kind == "polygon" and len(shape["points"]) < 3):
                skipped[TOO_FEW_POINTS if kind == "polygon" else str(kind)] += 1
                continue
            key = index if shape.get("group_id") is None else (shape["label"], shape["group_id"])
            groups[key].append(shape | {"points": as_polygon(shape["points"]), "shape_type": kind})
    objects = []
    for parts in groups.values():
        with reading(f"a shape of {parts[0].get('label')!r}"):
            objects.append(_annotation(parts, height, width))

    # imagePath leads from wherever the file was saved, so only its last part says anything.
    own_name = parts_of(document.get("imagePath") or stem_of(path))[-1]
    name = posixpath.join(posixpath.dirname(path), own_name)
    original = Original("labelme", document | {"shapes": [], "imageData": None})
    image = AnnotatedImage(name, height, width, objects, None, has_size, original)
    return data_set_of("labelme", [image], {}, skipped)


def _annotation(parts: Sequence[Record], height: int, width: int) -> Annotation:
    polygons = [_polygon(each) for each in parts if each["shape_type"] != "mask"]
    masks = [each for each in parts if each["shape_type"] == "mask"]
    bitmaps = [partial(_decode, each["mask"], each["points"], height, width) for each in masks]
    is_box = [(each["shape_type"], len(each["points"])) for each in parts] == [("rectangle", 2)]
    shape = Shape(height, width, polygons, bitmaps, Original("labelme", parts), is_box)
    name, attributes = parts[0]["label"], _attributes(parts)
    is_crowd = bool(attributes.pop("iscrowd", False))
    score = as_score(parts[0].get("score"))
    return Annotation(
        shape, UNNAMED if name in ("", None) else str(name), score, attributes, is_crowd
    )


def _polygon(shape: Record) -> Polygon:
    points = shape["points"]
    if shape["shape_type"] == "circle":
        radius = math.dist(*points)
        return ellipse(points[0, 0], points[0, 1], radius, radius)
    return rectangle(*points.ravel()) if len(points) == 2 else points


def _attributes(parts: Sequence[Record]) -> Record:
    attributes: Record = {}
    for each in reversed(parts):
        attributes |= (each.get("attributes") or {}) | (each.get("flags") or {})
        attributes |= {"description": each["description"]} if each.get("description") else {}
    return attributes


def _decode(text: str, corners: Polygon, height: int, width: int) -> Mask:
    with reading("a mask"):
        picture = open_png(base64.b64decode(text))
        if picture.width * picture.height > (height + 2) * (width + 2):
            raise InputError("it is larger than its image")
        x, y = corners.min(axis=0).astype(int).tolist()
        return Mask.placed(np.asarray(picture.convert("L")) > 0, x, y, height, width)


def encode(data_set: DataSet) -> dict[str, bytes]:
    images = data_set.images.values()
    paths = output_paths([image.name for image in images], ".json")
    return {path: as_json(_document(image), 2) for path, image in zip(paths, images, strict=True)}


def _document(image: AnnotatedImage) -> Record:
    drawn = [each.record("labelme") or _new_shapes(each) for each in image.objects]
    own = [parts[0].get("group_id") if parts else None for parts in drawn]
    groups = group_ids(image.objects, [id_ if isinstance(id_, int) else None for id_ in own])
    shapes = []
    for each, parts, group in zip(image.objects, drawn, groups, strict=True):
        fields: Record = {"label": each.name}
        fields |= {} if each.score is None else {"score": float(each.score)}
        attributes = {**each.attributes} | ({"iscrowd": True} if each.is_crowd else {})
        if attributes != _attributes(parts):
            fields |= _attribute_fields(attributes)
        if group is not None:
            fields["group_id"] = group
        elif len(parts) > 1:  # their own group is not a number
            fields["group_id"] = parts[0]["group_id"]
        shapes += [part | fields | {"points": part["points"].tolist()} for part in parts]

    new = {"version": VERSION, "flags": {}, "shapes": [], "imagePath": parts_of(image.name)[-1]}
    height, width = (image.height, image.width) if image.has_size else (None, None)
    sized = {"shapes": shapes, "imageData": None, "imageHeight": height, "imageWidth": width}
    return new | (record_of(image.original, "labelme") or {}) | sized


def _attribute_fields(attributes: Record) -> Record:
    """LabelMe has flags and a description. It keeps any other field, but does not show it."""
    description = str(attributes.pop("description", ""))
    flags = {name: value for name, value in attributes.items() if isinstance(value, bool)}
    others = {name: value for name, value in attributes.items() if name not in flags}
    return {"description": description, "flags": flags, "attributes": others}


def _new_shapes(each: Annotation) -> list[Record]:
    common: Record = {"label": each.name, "group_id": None, "description": "", "flags": {}}
    if each.corners is not None:
        return [common | {"points": each.corners.round(2), "shape_type": "rectangle"}]
    if each.polygons:
        return [common | {"points": p.round(2), "shape_type": "polygon"} for p in each.polygons]
    mask = each.mask
    if not mask.area:
        return []
    x, y, width, height = mask.box
    png = base64.b64encode(encode_picture(mask.cropped().astype(np.uint8))).decode()
    corners = as_polygon([x, y, x + width - 1, y + height - 1])
    return [common | {"points": corners, "shape_type": "mask", "mask": png}]
