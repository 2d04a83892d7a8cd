"""COCO panoptic: a JSON file, and for each image a PNG whose colours are the segments' ids."""

import posixpath
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from segfuse.core.arrays import Ints
from segfuse.core.masks import Mask
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.io.annotations import coco
from segfuse.io.annotations.folders import Folder, as_json, output_paths, parts_of, stem_of
from segfuse.io.annotations.model import (
    AnnotatedImage,
    DataSet,
    Record,
    data_set_of,
    numbered,
    reading,
)
from segfuse.io.annotations.pictures import open_png
from segfuse.io.annotations.shapes import Original, Shape
from segfuse.io.encoders import encode_picture

MOST_IDS = 2**24


def read(document: Record, path: str, folder: Folder) -> DataSet:
    images = coco.images_in(document.get("images", []), folder.limits)
    names, classes = coco.class_names(document), coco.classes_in(document)
    for entry in document["annotations"]:
        key = coco.key_of(entry["image_id"])
        with reading(f"image {key}"):
            png = folder.read(_png_path(entry["file_name"], path, folder))
            width, height = open_png(png).size
            folder.limits.check_shape((height, width))
            image = images.get(key, AnnotatedImage(key, 1, 1, (), entry["image_id"], False))
            if image.has_size and (height, width) != (image.height, image.width):
                raise InputError(
                    f"it is {image.width} x {image.height} pixels, and its PNG {width} x {height}"
                )
            objects = []
            for segment in entry["segments_info"]:
                bitmap = partial(_decode, png, int(segment["id"]))
                original = Original("coco-panoptic", segment)
                shape = Shape(height, width, (), [bitmap], original)
                objects.append(coco.annotation(segment, shape, names, classes))
            images[key] = replace(image, height=height, width=width, objects=objects, has_size=True)
    return data_set_of(
        "coco-panoptic", images.values(), classes, Counter(), coco.header_of(document)
    )


def png_paths(document: Record, path: str, folder: Folder) -> list[str]:
    """Those that `read` reads."""
    return [_png_path(entry["file_name"], path, folder) for entry in document["annotations"]]


def _png_path(name: str, json_path: str, folder: Folder) -> str:
    beside, name = posixpath.dirname(json_path), "/".join(parts_of(name))
    for place in stem_of(json_path), beside:
        if folder.has(path := posixpath.join(place, name)):
            return path
    raise InputError(
        f"its PNG, {name}, is neither beside the JSON nor in a folder of the JSON's name"
    )


def _decode(png: bytes, id_: int) -> Mask:
    columns = _columns(png)
    changes = columns.bounds[:-1][np.diff(columns.labels == id_, prepend=False)]
    counts = np.diff(changes, prepend=0, append=columns.bounds[-1]).astype(np.int64)
    return Mask(columns.width, columns.height, counts)


@lru_cache(maxsize=2)  # an image's segments are decoded one after another
def _columns(png: bytes) -> Runs:
    """The ids' runs down each column, which is how a mask counts."""
    with reading("its PNG"):
        colours = np.asarray(open_png(png).convert("RGBX")).view("<i4")[..., 0]
    runs = Runs.encode(colours.T)
    return runs._replace(labels=runs.labels & MOST_IDS - 1)


def encode(data_set: DataSet) -> dict[str, bytes]:
    tables, stem = coco.tables_of(data_set), f"{data_set.rater}.panoptic"
    tables["categories"] = [{"isthing": 1} | each for each in tables["categories"]]
    class_ids = {each["name"]: each["id"] for each in tables["categories"]}
    images = data_set.images.values()
    paths = output_paths([image.name for image in images], ".png")
    files, entries = {}, []
    for image, listed, path in zip(images, tables["images"], paths, strict=True):
        ids, segments = _painted(image, class_ids)
        rgb = np.dstack([(ids >> shift).astype(np.uint8) for shift in (0, 8, 16)])
        files[f"{stem}/{path}"] = encode_picture(rgb)
        entries.append({"image_id": listed["id"], "file_name": path, "segments_info": segments})
    return {f"{stem}.json": as_json(tables | {"annotations": entries})} | files


def _painted(image: AnnotatedImage, class_ids: dict[str, int]) -> tuple[Ints, list[Record]]:
    """A pixel has one id, so small objects lie on large ones. One that is hidden is left out."""
    records = [each.record("coco-panoptic") or {} for each in image.objects]
    own = numbered([each.get("id") or None for each in records])
    if not all(isinstance(id_, int) and 0 < id_ < MOST_IDS for id_ in own):
        own = list(range(1, len(own) + 1))
    masks = [each.mask for each in image.objects]
    ids = np.zeros((image.height, image.width), np.int32)
    windows = [ids[y : y + height, x : x + width] for x, y, width, height in (m.box for m in masks)]
    for index in sorted(range(len(masks)), key=lambda index: -masks[index].area):
        windows[index][masks[index].cropped()] = own[index]

    segments = []
    for each, mask, record, id_, window in zip(
        image.objects, masks, records, own, windows, strict=True
    ):
        shown = Mask.placed(window == id_, *mask.box[:2], *ids.shape)
        if shown.area:
            geometry = {"id": id_, "area": shown.area, "bbox": shown.box}
            segments.append(record | coco.own_fields(each, class_ids) | geometry)
    return ids, segments
