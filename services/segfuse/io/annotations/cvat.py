"""CVAT for images 1.1. Shapes of one label and group_id are one object."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from segfuse.core.limits import Limits
from segfuse.core.masks import Mask, check_counts
from segfuse.errors import InputError
from segfuse.io.annotations.markup import as_xml
from segfuse.io.annotations.model import (
    TOO_FEW_POINTS,
    UNNAMED,
    AnnotatedImage,
    Annotation,
    Category,
    DataSet,
    Record,
    as_size,
    data_set_of,
    group_ids,
    numbered,
    reading,
)
from segfuse.io.annotations.shapes import (
    Original,
    Polygon,
    Shape,
    as_polygon,
    ellipse,
    record_of,
    rectangle,
    rotated,
)

AREAS = ("polygon", "box", "ellipse", "mask")
SIDES = "xtl", "ytl", "xbr", "ybr"
BOOLEANS = {"true": True, "false": False}


def read(root: Element, limits: Limits) -> DataSet:
    skipped = Counter(each.tag for each in root.findall("track"))
    uses = Counter(each.get("name") for each in root.findall("image"))
    images = []
    for element in root.findall("image"):
        name = element.get("name") or f"frame_{element.get('id', ''):0>6}"
        if uses[name] > 1:  # in a project, names are unique only within a subset
            name = f"{element.get('subset') or element.get('task_id', '')}/{name}".lstrip("/")
        with reading(f"image {name}"):
            images.append(_image(element, name, skipped, limits))
    classes = {
        label.findtext("name") or UNNAMED: Category(None, Original("cvat", label))
        for label in root.findall("meta/*/labels/label")
        if not label.findtext("parent")  # a point of a skeleton
    }
    return data_set_of("cvat", images, classes, skipped, Original("cvat", root.find("meta")))


def _image(element: Element, name: str, skipped: Counter[str], limits: Limits) -> AnnotatedImage:
    has_size = "width" in element.attrib or len(element) > 0
    size = as_size(element.get("height"), element.get("width"), limits) if has_size else (1, 1)
    groups = defaultdict(list)
    for index, shape in enumerate(element):
        if shape.tag not in AREAS:
            skipped[shape.tag] += 1
        elif shape.get("outside") == "1":  # where a track has left the picture
            skipped["track"] += 1
        elif shape.tag == "polygon" and shape.attrib["points"].count(",") < 3:
            skipped[TOO_FEW_POINTS] += 1
        else:
            groups[(shape.get("label"), _group(shape)) if _group(shape) else index].append(shape)
    objects = [_annotation(parts, *size) for parts in groups.values()]
    return AnnotatedImage(name, *size, objects, None, has_size, Original("cvat", element.attrib))


def _group(shape: Element) -> int | None:
    return int(shape.get("group_id") or 0) or None


def _annotation(parts: Sequence[Element], height: int, width: int) -> Annotation:
    # A box in a group with an outline is its bounding box, as in what CVAT imports from COCO.
    drawn = [each for each in parts if each.tag != "box"] or parts
    polygons = [_polygon(each) for each in drawn if each.tag != "mask"]
    bitmaps = [partial(_decode, each.attrib, height, width) for each in drawn if each.tag == "mask"]
    is_box = [each.tag for each in parts] == ["box"] and not float(parts[0].get("rotation") or 0)
    shape = Shape(height, width, polygons, bitmaps, Original("cvat", parts), is_box)
    attributes = _attributes(parts)
    is_crowd = attributes.get("is_crowd") is True and attributes.pop("is_crowd")
    has_score = re.fullmatch(r"0?\.\d+|1\.0*|0|[\d.]+e-\d+", str(attributes.get("score")))
    score = float(attributes.pop("score")) if has_score else None
    return Annotation(shape, parts[0].get("label") or UNNAMED, score, attributes, is_crowd)


def _polygon(shape: Element) -> Polygon:
    if shape.tag == "polygon":
        return as_polygon(re.split("[,;]", shape.attrib["points"].strip("; ")))
    if shape.tag == "box":
        polygon = rectangle(*(float(shape.attrib[key]) for key in SIDES))
    else:
        polygon = ellipse(*(float(shape.attrib[key]) for key in ("cx", "cy", "rx", "ry")))
    return rotated(polygon, float(shape.get("rotation") or 0), polygon.mean(axis=0))


def _attributes(parts: Sequence[Element]) -> Record:
    attributes: Record = {}
    for shape in reversed(parts):
        for each in shape.findall("attribute"):
            attributes[each.attrib["name"]] = BOOLEANS.get(each.text or "", each.text or "")
        attributes |= {"occluded": True} if shape.get("occluded") == "1" else {}
    return attributes


def _decode(fields: dict[str, str], height: int, width: int) -> Mask:
    """The runs go along the rows of the mask's box."""
    with reading("a mask"):
        x, y, columns, rows = (int(float(fields[k])) for k in ("left", "top", "width", "height"))
        counts = np.array(fields["rle"].split(","), np.int64)
        if columns * rows > (height + 2) * (width + 2):
            raise InputError("it is larger than its image")
        check_counts(counts, rows, columns)
        return Mask.placed(Mask(columns, rows, counts).decode().T, x, y, height, width)


def encode(data_set: DataSet) -> dict[str, bytes]:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    root.append(_meta(data_set))
    images = data_set.images.values()
    records = [record_of(image.original, "cvat") or {} for image in images]
    # Each rater's task counts its frames from 0, and an importer joins the images of one id.
    own = [int(id_) if (id_ := each.get("id", "")).isdecimal() else None for each in records]
    for image, record, id_ in zip(images, records, numbered(own, first=0), strict=True):
        fields = {"id": "", "name": image.name} | record | {"id": str(id_)}
        fields |= {"width": str(image.width), "height": str(image.height)} if image.has_size else {}
        element = SubElement(root, "image", fields)
        drawn = [each.record("cvat") or _new_shapes(each) for each in image.objects]
        groups = group_ids(image.objects, [_group(parts[0]) if parts else None for parts in drawn])
        for each, parts, group in zip(image.objects, drawn, groups, strict=True):
            element.extend(_described(parts, each, group))
    return {f"{data_set.rater}.cvat.xml": as_xml(root)}


def _meta(data_set: DataSet) -> Element:
    """The file's own, with all the labels and attributes that are now in use."""
    meta = copy.deepcopy(record_of(data_set.original, "cvat"))
    if meta is None or meta.find("*/labels") is None:
        task = SubElement(meta := Element("meta"), "task")
        _add_fields(task, name=data_set.rater, size=len(data_set.images), mode="annotation")
        SubElement(task, "labels")
    labels = meta.find("*/labels")
    by_name = {each.findtext("name"): each for each in labels if not each.findtext("parent")}
    used: dict[str, Record] = defaultdict(dict)
    for each in (each for image in data_set.images.values() for each in image.objects):
        used[each.name] |= _all_attributes(each)

    for name, category in data_set.classes.items():
        if (label := by_name.get(name)) is None:
            label = copy.deepcopy(record_of(category.original, "cvat"))
            if label is None:
                _add_fields(label := Element("label"), name=name, type="any")
            labels.append(label)
        declared = {each.text for each in label.findall("attributes/attribute/name")}
        for key in sorted(used[name].keys() - declared - {"occluded"}):
            if (specs := label.find("attributes")) is None:
                specs = SubElement(label, "attributes")
            kind, default = (
                ("checkbox", "false") if isinstance(used[name][key], bool) else ("text", "")
            )
            spec = SubElement(specs, "attribute")
            _add_fields(spec, name=key, mutable=False, input_type=kind)
            _add_fields(spec, default_value=default, values=default)
    return meta


def _add_fields(parent: Element, **fields: object) -> None:
    for tag, value in fields.items():
        SubElement(parent, tag).text = str(value)


def _all_attributes(each: Annotation) -> Record:
    attributes = {**each.attributes} | ({"is_crowd": True} if each.is_crowd else {})
    return attributes | ({} if each.score is None else {"score": str(float(each.score))})


def _described(parts: Sequence[Element], each: Annotation, group: int | None) -> list[Element]:
    wanted, shapes = _all_attributes(each), []
    is_unchanged = wanted == _attributes(parts)
    for part in parts:
        attributes = _attributes([part]) if is_unchanged else dict(wanted)
        fields = {"label": each.name, "occluded": "1" if attributes.pop("occluded", 0) else "0"}
        fields |= {"group_id": str(group)} if group else {}
        shapes.append(Element(part.tag, part.attrib | fields))
        for name, value in attributes.items():
            SubElement(shapes[-1], "attribute", name=name).text = _text(value)
    return shapes


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _new_shapes(each: Annotation) -> list[Element]:
    common = {"label": each.name, "occluded": "0", "z_order": "0"}
    if each.corners is not None:
        sides = (f"{side:.2f}" for side in each.corners.ravel())
        return [Element("box", common | dict(zip(SIDES, sides, strict=True)))]
    if each.polygons:
        texts = (";".join(f"{x:.2f},{y:.2f}" for x, y in p.tolist()) for p in each.polygons)
        return [Element("polygon", common, points=text) for text in texts]
    mask = each.mask
    if not mask.area:
        return []
    box = dict(zip(("left", "top", "width", "height"), map(str, mask.box), strict=True))
    counts = Mask.of(mask.cropped().T).counts
    return [Element("mask", common | box, rle=", ".join(map(str, counts.tolist())))]
