"""From a file, a folder or a zip to its data sets. A file's content decides its format."""

import json
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.errors import InputError
from segfuse.io.annotations import coco, cvat, label_studio, labelme, panoptic, yolo
from segfuse.io.annotations.folders import DiskFolder, Folder, ZipFolder, as_text, stem_of
from segfuse.io.annotations.markup import parse_xml
from segfuse.io.annotations.model import Category, DataSet, data_set_of, reading, with_unreadable
from segfuse.io.source import Source, name_of, opened

ANNOTATION_SUFFIXES = frozenset({".json", ".xml", ".txt", ".zip"})
KNOWN = "COCO, SAM's RLE, LabelMe, CVAT for images, Label Studio or YOLO"
OUR_OTHERS = "consensus.report.json", ".label-studio.xml"  # which lie beside what we write
START_BYTES = 4096
ZIP_START = b"PK\x03\x04"


def read_data_sets(
    source: Source, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[DataSet]:
    """The annotations in a file, a folder or a zip: a data set for each annotator there.

    Shapes are not rasterised until their masks are used.
    """
    name = name_of(source, name)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        with reading(name):
            found = _in_folder(DiskFolder(Path(source), limits))
    else:
        with opened(source, name, limits) as stream:
            found = data_sets_in(stream, source, limits)
    raters = [f"{name}: {each.rater}" if len(found) > 1 else name for each in found]
    return [
        replace(each, rater=rater, folder=each.folder and name)
        for each, rater in zip(found, raters, strict=True)
    ]


def looks_annotated(start: bytes) -> bool:
    """Whether a file that starts so is text for these readers."""
    text = start.decode(json.detect_encoding(start), "replace")
    return bool(re.match(r"\s*[\[{<]", text) or yolo.ROW.match(text))


def check_annotated(data: bytes) -> None:
    """By its start alone."""
    if not looks_annotated(data[:START_BYTES]):
        raise InputError(f"expected {KNOWN}")


def data_sets_in(stream: BinaryIO, source: Source, limits: Limits) -> list[DataSet]:
    """If the source is a path, the files that belong with this one are looked for beside it."""
    start = stream.read(START_BYTES)
    stream.seek(0)
    if start.startswith(ZIP_START):
        return _in_folder(ZipFolder(zipfile.ZipFile(stream), limits))
    check_annotated(start)
    path, folder = "image", Folder(limits)
    if isinstance(source, str | os.PathLike):
        path, folder = Path(source).name, DiskFolder(Path(source).parent, limits)
    text = as_text(stream.read())
    if yolo.ROW.match(text):
        return [yolo.read({path: text}, [], folder)]
    if not (found := _in_document(text, path, "image", folder)):
        raise InputError(f"expected {KNOWN}")
    return found


def _in_document(text: str, path: str, image_name: str, folder: Folder) -> list[DataSet]:
    """No data set if it is some other JSON or XML."""
    if re.match(r"\s*<", text):
        root = parse_xml(text)
        return [cvat.read(root, folder.limits)] if root.tag == "annotations" else []
    try:
        document = json.loads(text)
    except ValueError as error:
        raise InputError(f"not JSON ({error})") from None
    if _has(document, "shapes") and _has(document, "imagePath", "imageHeight"):
        return [labelme.read(document, path, folder.limits)]
    first = _first(document)
    is_task = _has(first, "data") and _has(first, "annotations", "predictions")
    if (is_task or _has(first, "annotation_id")) and not _has(first, "segmentation", "images"):
        tasks = document if isinstance(document, list) else [document]
        return label_studio.read(tasks, folder.limits)
    if _has(document, "annotations") and _has(_first(document["annotations"]), "segments_info"):
        return [panoptic.read(document, path, folder)]
    is_coco = _has(document, "annotations") or _has(first, "segmentation", "counts", "image_id")
    return [coco.read(document, image_name, folder.limits)] if is_coco or document == [] else []


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and any(key in value for key in keys)


def _in_folder(folder: DiskFolder | ZipFolder) -> list[DataSet]:
    paths = folder.paths()
    found: dict[str, list[DataSet]] = {}
    errors = {}
    for path in (path for path in paths if path.lower().endswith((".json", ".xml"))):
        with reading(path):
            data = folder.read(path)
        try:
            with reading(path):
                found[path] = _in_document(as_text(data), path, stem_of(path), folder)
        except InputError as error:
            errors[stem_of(path)] = error
    found |= {path: [] for path in paths if path.lower().endswith(".zip")}  # counted as unread
    data_sets = _joined(found) if any(found.values()) else []
    if errors and [each.format for each in data_sets] != ["labelme"]:
        raise next(iter(errors.values()))  # the file may be of any number of images
    return [with_unreadable(each, errors) for each in data_sets] or [_yolo_in(paths, folder)]


def _yolo_in(paths: Sequence[str], folder: Folder) -> DataSet:
    texts = {}
    for path in (path for path in paths if yolo.TEXT.search(path)):
        with reading(path):
            texts[path] = as_text(folder.read(path))
    rows = {path: text for path, text in texts.items() if yolo.is_labels(text)}
    if not rows:
        raise InputError(f"it has no file of {KNOWN}")
    data_set = yolo.read(rows, [path for path in paths if path not in rows], folder)
    data_set.skipped.update(
        "other file" for p in texts.keys() - rows if not p.endswith(yolo.NAME_FILES)
    )
    return data_set


def _joined(found: dict[str, list[DataSet]]) -> list[DataSet]:
    """Files of different images are one rater's, and files of the same images several raters'."""
    examples = {each[0].format: path for path, each in found.items() if each}
    if len(examples) > 1:
        listed = " and ".join(f"{path} is {format}" for format, path in examples.items())
        raise InputError(f"it has several formats, as {listed}: give each by itself")
    by_rater = defaultdict(list)
    for path, data_sets in found.items():
        for each in data_sets:
            by_rater[each.rater].append((path, each))

    joined = []
    for rater, parts in by_rater.items():
        uses = Counter(name for _, each in parts for name in each.images)
        if max(uses.values(), default=1) == 1:
            joined.append(_sum([each for _, each in parts]))
        elif "labelme" not in examples or len(uses) == 1:
            joined += (replace(e, rater=f"{p} {rater}".strip(), folder=".") for p, e in parts)
        else:
            name = uses.most_common(1)[0][0]
            first, second, *_ = (path for path, each in parts if name in each.images)
            raise InputError(f"{first} and {second} are both of {name}: mend their imagePath")
    others = (path for path, each in found.items() if not each and not path.endswith(OUR_OTHERS))
    joined[0].skipped.update("other file" for _ in others)
    return joined


def _sum(parts: Sequence[DataSet]) -> DataSet:
    classes: dict[str, Category] = {}
    skipped: Counter[str] = Counter()
    for each in parts:
        classes |= {name: c for name, c in each.classes.items() if name not in classes}
        skipped += each.skipped
    images = [image for each in parts for image in each.images.values()]
    first = parts[0]
    return data_set_of(first.format, images, classes, skipped, first.original, first.rater)
