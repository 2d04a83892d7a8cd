"""COCO's instances and result lists, and the lists of RLE masks that SAM gives."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from segfuse.core.arrays import Longs
from segfuse.core.limits import Limits
from segfuse.core.masks import Mask, check_counts
from segfuse.errors import InputError
from segfuse.io import rle
from segfuse.io.annotations.folders import as_json
from segfuse.io.annotations.model import (
    TOO_FEW_POINTS,
    UNNAMED,
    AnnotatedImage,
    Annotation,
    Category,
    DataSet,
    Record,
    as_score,
    as_size,
    data_set_of,
    numbered,
    reading,
)
from segfuse.io.annotations.shapes import (
    Format,
    Original,
    Shape,
    as_polygon,
    measure,
    record_of,
    rectangle,
)

TABLES = ("images", "categories", "annotations")
OWN_FIELDS = ("image_id", "category_id", "score", "attributes", "iscrowd", "size", "counts")


def read(document: Any, image_name: str, limits: Limits) -> DataSet:
    """`image_name` is for masks that do not say which image they are of."""
    if isinstance(document, list):
        document = {"annotations": document}
    elif "counts" in document or "segmentation" in document:
        document = {"annotations": [document]}
    listed = document.get("images", [])
    if isinstance(own := document.get("image"), dict):  # SA-1B has a file for each image
        listed = [own | {"id": own.get("image_id")}]
    images, names = images_in(listed, limits), class_names(document)
    classes = classes_in(document)

    entries = defaultdict(list)
    skipped: Counter[str] = Counter()
    for index, entry in enumerate(document.get("annotations", [])):
        with reading(f"mask {index}"):
            id_ = entry.get("image_id", next(iter(images)) if len(images) == 1 and listed else None)
            if listed and key_of(id_) not in images:
                skipped["annotation of an unlisted image"] += 1
                continue
            if key_of(id_) not in images:
                name = image_name if id_ is None else key_of(id_)
                images[key_of(id_)] = AnnotatedImage(name, 1, 1, id=_plain(id_), has_size=False)
            entries[key_of(id_)].append((index, entry))

    for key, image in images.items():
        image = image if image.has_size else _sized(image, entries[key], limits)
        objects = []
        for index, entry in entries.pop(key, []):
            with reading(f"mask {index}"):
                if shape := _shape(entry, image):
                    objects.append(annotation(entry, shape, names, classes))
                    skipped.update(["keypoints"] * any(entry.get("keypoints") or ()))
                else:
                    skipped[_kind(entry)] += 1
        images[key] = replace(image, objects=tuple(objects))
    format: Format = "coco" if listed or "images" in document else "coco-results"
    return data_set_of(format, images.values(), classes, skipped, header_of(document))


def header_of(document: Record) -> Original:
    return Original("coco", {k: v for k, v in document.items() if k not in (*TABLES, "image")})


def images_in(records: Sequence[Record], limits: Limits) -> dict[str, AnnotatedImage]:
    """The images by the keys of their ids."""
    images = {}
    for index, record in enumerate(records):
        with reading(f"image {index}"):
            id_, has_size = _plain(record["id"]), bool(record.get("height") or record.get("width"))
            if str(id_) in images:
                raise InputError(f"its id, {id_}, is another image's too")
            # LVIS has only the address.
            name = record.get("file_name") or record.get("coco_url", "").split("/")[-1] or id_
            size = as_size(record["height"], record["width"], limits) if has_size else (1, 1)
            original = Original("coco", record)
            images[str(id_)] = AnnotatedImage(str(name), *size, (), id_, has_size, original)
    return images


def class_names(document: Record) -> dict[int, str]:
    with reading("a category"):
        categories = document.get("categories", [])
        return {int(each["id"]): str(each.get("name") or each["id"]) for each in categories}


def classes_in(document: Record) -> dict[str, Category]:
    names, classes = class_names(document), dict[str, Category]()
    for each in document.get("categories", []):
        classes.setdefault(
            names[int(each["id"])], Category(int(each["id"]), Original("coco", each))
        )
    return classes


def annotation(
    entry: Record, shape: Shape, names: Mapping[int, str], classes: dict[str, Category]
) -> Annotation:
    """The entry's object. A class that the file does not list is added to `classes`."""
    name = UNNAMED
    if (id_ := entry.get("category_id")) is not None:
        if not re.fullmatch(r"-?[0-9]{1,9}", key_of(id_)):
            raise InputError("its category_id is not a whole number")
        name = names.get(int(id_)) or str(int(id_))
        classes.setdefault(name, Category(int(id_)))
    score = as_score(entry.get("score", entry.get("predicted_iou")))
    attributes = given if isinstance(given := entry.get("attributes"), dict) else {}
    return Annotation(shape, name, score, attributes, bool(int(entry.get("iscrowd") or 0)))


def key_of(id_: object) -> str:
    """An id as text, since a file may have it as 7, as "7" and as 7.0."""
    return str(_plain(id_))


def _plain(id_: Any) -> Any:
    return int(id_) if isinstance(id_, float) and id_.is_integer() else id_


def _sized(
    image: AnnotatedImage, entries: Sequence[tuple[int, Record]], limits: Limits
) -> AnnotatedImage:
    """With the size of its first RLE mask, or else one that holds its shapes."""
    corner = np.ones(2)
    for index, entry in entries:
        with reading(f"mask {index}"):
            if encoded := _encoded(entry):
                height, width = as_size(*_size(encoded), limits)
                return replace(image, height=height, width=width, has_size=True)
            for polygon in shape.polygons if (shape := _shape(entry, image)) else ():
                corner = np.maximum(corner, np.ceil(polygon.max(axis=0)))
    with reading(f"image {image.name}"):
        height, width = as_size(float(corner[1]), float(corner[0]), limits)
    return replace(image, height=height, width=width)


def _encoded(entry: Record) -> Record | None:
    encoded = entry.get("segmentation", entry if "counts" in entry else None)
    return encoded if isinstance(encoded, dict) and encoded else None


def _size(encoded: Record) -> tuple[int, int]:
    size = _whole_numbers(encoded["size"], "size")
    if len(size) != 2 or size.min() < 1:
        raise InputError("its size is not [height, width]")
    return int(size[0]), int(size[1])


def _shape(entry: Record, image: AnnotatedImage) -> Shape | None:
    size = image.height, image.width
    record = {key: value for key, value in entry.items() if key not in OWN_FIELDS}
    original = Original("coco", record)
    if encoded := _encoded(entry):
        height, width = _size(encoded)
        if (height, width) != size:
            raise InputError(
                f"it is {width} x {height} pixels, and its image is {size[1]} x {size[0]}"
            )
        record["segmentation"] = {"size": [height, width], "counts": encoded["counts"]}
        return Shape(*size, (), [partial(_decode, encoded["counts"], *size)], original)
    if listed := entry.get("segmentation"):
        listed = listed if isinstance(listed[0], list) else [listed]
        if listed[0] and isinstance(listed[0][0], bool):
            raise InputError("its segmentation is pixels: run SAM with output_mode='coco_rle'")
        # As arrays, they take a quarter of the memory.
        polygons = record["segmentation"] = [as_polygon(each) for each in listed]
        if any(map(len, polygons)):
            polygons = [each for each in polygons if len(each) > 2]
            return Shape(*size, polygons, (), original) if polygons else None
    if entry.get("bbox"):
        x, y, width, height = record["bbox"] = [_number(each) for each in entry["bbox"]]
        return Shape(*size, [rectangle(x, y, x + width, y + height)], (), original, is_box=True)
    return None


def _number(value: Any) -> Any:
    """Some converters write numbers as text."""
    return float(value) if isinstance(value, str) else value


def _kind(entry: Record) -> str:
    if entry.get("segmentation"):
        return TOO_FEW_POINTS
    return next((key for key in ("keypoints", "caption") if key in entry), "entry with no shape")


def _decode(given: Any, height: int, width: int) -> Mask:
    counts = rle.decompress(given) if isinstance(given, str) else _whole_numbers(given, "counts")
    check_counts(counts, height, width)
    return Mask(height, width, counts)


def _whole_numbers(values: object, field: str) -> Longs:
    if not isinstance(values, list) or not all(
        isinstance(value, int | float) and abs(value) < 2**63 and value % 1 == 0 for value in values
    ):
        raise InputError(f"its {field} must be a list of whole numbers")
    return np.array(values, np.int64)


def encode(data_set: DataSet) -> dict[str, bytes]:
    tables = tables_of(data_set)
    entries = list(_entries(data_set, tables))
    ids = numbered([each.get("id") or None for each in entries])  # to pycocotools, 0 is no match
    entries = [each | {"id": id_} for each, id_ in zip(entries, ids, strict=True)]
    return {f"{data_set.rater}.coco.json": as_json(tables | {"annotations": entries})}


def encode_results(data_set: DataSet) -> dict[str, bytes]:
    entries = [{"score": 1.0} | each for each in _entries(data_set, tables_of(data_set))]
    return {f"{data_set.rater}.coco.json": as_json(entries)}


def tables_of(data_set: DataSet) -> Record:
    """The file but for its annotations. Images and categories keep their ids where they can."""
    images, classes = data_set.images.values(), data_set.classes
    shift = data_set.format == "yolo"  # it counts from 0, which COCO's tools take for background
    class_ids = [None if each.id is None else each.id + shift for each in classes.values()]
    header = record_of(data_set.original, "coco") or {}
    return {"info": {}, "licenses": [], **header} | {
        "images": [
            (record_of(image.original, "coco") or {})
            | {"id": id_, "file_name": image.name}
            | ({"height": image.height, "width": image.width} if image.has_size else {})
            for image, id_ in zip(images, numbered([each.id for each in images]), strict=True)
        ],
        "categories": [
            (record_of(classes[name].original, "coco") or {"supercategory": ""})
            | {"id": id_, "name": name}
            for name, id_ in zip(classes, numbered(class_ids), strict=True)
        ],
    }


def own_fields(each: Annotation, class_ids: Mapping[str, int]) -> Record:
    fields: Record = {"category_id": class_ids[each.name], "iscrowd": int(each.is_crowd)}
    if each.score is not None:
        fields["score"] = float(each.score)
    return fields | ({"attributes": dict(each.attributes)} if each.attributes else {})


def _entries(data_set: DataSet, tables: Record) -> Iterator[Record]:
    class_ids = {each["name"]: each["id"] for each in tables["categories"]}
    for image, listed in zip(data_set.images.values(), tables["images"], strict=True):
        for each in image.objects:
            entry = {"image_id": listed["id"]} | own_fields(each, class_ids)
            yield entry | _geometry(each)


def _geometry(each: Annotation) -> Record:
    record: Record = each.record("coco") or {}
    if {"area", "bbox"} <= record.keys():
        return record
    if len(each.polygons) == 1:  # most are, and need not be decoded to be measured
        polygon = each.polygons[0].round(2)
        area, box = measure(polygon, each.shape.height, each.shape.width)
        return {"segmentation": [polygon], "area": area, "bbox": box} | record
    mask = each.mask
    segmentation = [polygon.round(2) for polygon in each.polygons] or {
        "size": [mask.height, mask.width],
        # A crowd's counts are numbers in COCO's own files, and some tools count on that.
        "counts": mask.counts if each.is_crowd else rle.compress(mask.counts),
    }
    return {"segmentation": segmentation, "area": mask.area, "bbox": mask.box} | record
