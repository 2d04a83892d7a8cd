"""YOLO: a text file for each image, with a row for each object: its class, then x and y in 0..1."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import yaml

from segfuse.errors import InputError
from segfuse.io.annotations.folders import Folder, as_text, output_paths, stem_of
from segfuse.io.annotations.model import (
    AnnotatedImage,
    Annotation,
    Category,
    DataSet,
    as_score,
    data_set_of,
    numbered,
    reading,
    with_unreadable,
)
from segfuse.io.annotations.pictures import SUFFIXES, is_picture, upright_size
from segfuse.io.annotations.shapes import Original, Shape, as_polygon, record_of, rectangle

ROW = re.compile(r"\s*\d+(\.\d*(e\+0+\d)?)?([ \t]+[-+.\d][^\s]*){4}")
TEXT = re.compile(r"(?i)\.txt$")
NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
SPLITS = "train", "val", "valid", "test"
STAND_IN = 1024, 1024  # the size of an image that is not there
MOST_CLASSES = 2**16
MARGIN = 0.5  # how far outside 0..1 a coordinate may be


def is_labels(text: str) -> bool:
    """Also if its rows have commas: passed over, it would leave its image a vote for nothing."""
    return not text.strip() or any(map(ROW.match, re.sub("[,;]", " ", text).splitlines()))


def read(texts: Mapping[str, str], others: Sequence[str], folder: Folder) -> DataSet:
    """Of the folder's `others`, a picture that has no text is an image without objects."""
    names = _class_names(others, folder)
    classes = {name: Category(id_, Original("yolo", id_)) for id_, name in names.items()}
    images, errors = [], {}
    for path, text in texts.items():
        try:
            with reading(path):
                images.append(_image(path, text, names, classes, folder))
        except InputError as error:
            errors[_name(path)] = error
    labelled = set(map(_name, texts))
    for path in filter(is_picture, others):
        if stem_of(name := _name(path)) not in labelled:
            with reading(path), folder.open(path) as stream:
                images.append(AnnotatedImage(name, *upright_size(stream, folder.limits)))
    return with_unreadable(data_set_of("yolo", images, classes, Counter()), errors)


def flattened(paths: Sequence[str], folder: Folder) -> dict[str, str]:
    """The texts and the classes' names, by paths at which they need no folders around them."""
    texts = {f"{_name(path)}.txt": path for path in paths if TEXT.search(path)}
    listed = enumerate(path for path in _name_files(paths, folder) if path not in texts.values())
    return texts | {f"{number}-{posixpath.basename(path)}": path for number, path in listed}


def _name_files(others: Sequence[str], folder: Folder) -> list[str]:
    """From within the folder or, if it is or lies in `labels`, from above that."""
    within = sorted(others, key=lambda path: (path.count("/"), not path.endswith("ml")))
    lead = folder.parts[-2:]
    depth = len(lead) - lead.index("labels") if "labels" in lead else 0
    depth += depth == 1 and lead[0] in SPLITS  # Roboflow exports `train/labels`
    above = ("../" * up + name for up in range(depth + 1) for name in NAME_FILES)
    return [*(p for p in within if p.endswith((*NAME_FILES, ".yaml"))), *filter(folder.has, above)]


def _class_names(others: Sequence[str], folder: Folder) -> dict[int, str]:
    for path in _name_files(others, folder):
        with reading(path):
            text = as_text(folder.read(path))
            if not path.endswith("ml"):
                return dict(enumerate(line.strip() for line in text.rstrip().splitlines()))
            settings = yaml.load(text, yaml.BaseLoader)  # all text, so that `no` is a name
            if not isinstance(settings, dict) or "names" not in settings:
                continue
            if "kpt_shape" in settings:
                raise InputError("it is of keypoints, which cannot be fused")
            names = settings["names"]
            listed = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(id_): name.strip() for id_, name in listed}
    return {}


def _name(path: str) -> str:
    """Of a text or of a picture, each of which may lie in either folder."""
    parts = (part for part in path.split("/") if part not in ("labels", "images"))
    return TEXT.sub("", "/".join(parts))


def _picture(path: str, folder: Folder) -> str | None:
    """It lies beside the text, or in `images` as the text does in `labels`."""
    stem, lead = TEXT.sub("", path), folder.parts[-2:]
    before, has_labels, after = "/".join(["", *lead, stem]).rpartition("/labels/")
    stems = [f"{'../' * len(lead)}.{before}/images/{after}", stem] if has_labels else [stem]
    paths = (s + each for s in stems for suffix in SUFFIXES for each in (suffix, suffix.upper()))
    return next(filter(folder.has, paths), None)


def _image(
    path: str, text: str, names: Mapping[int, str], classes: dict[str, Category], folder: Folder
) -> AnnotatedImage:
    name, size = _name(path), STAND_IN
    if picture := _picture(path, folder):
        with reading(posixpath.basename(picture)), folder.open(picture) as stream:
            name, size = name + posixpath.splitext(picture)[1], upright_size(stream, folder.limits)
    objects = []
    for number, line in enumerate(text.splitlines(), 1):
        with reading(f"line {number}"):
            if line.strip():
                id_, shape, score = _row(line.split(), *size)
                if names and id_ not in names:
                    raise InputError(f"its class, {id_}, is not among the {len(names)} names")
                objects.append(Annotation(shape, names.get(id_, str(id_)), score))
                classes.setdefault(objects[-1].name, Category(id_))
    return AnnotatedImage(name, *size, objects, has_size=bool(picture))


def _row(fields: Sequence[str], height: int, width: int) -> tuple[int, Shape, float | None]:
    """Four numbers are a box. One number more than the pairs is a model's confidence."""
    if not ROW.match(" ".join(fields)) or not (id_ := float(fields[0])) < MOST_CLASSES or id_ % 1:
        raise InputError("expected a class's number, then a box or a polygon")
    score = None if len(fields) % 2 else as_score(float(fields[-1]))
    own = fields[1 : len(fields) - (score is not None)]
    polygon = as_polygon(own)
    if not np.abs(polygon - 0.5).max() <= 0.5 + MARGIN:
        raise InputError("its coordinates are not between 0 and 1: divide them by the image's size")
    if is_box := len(polygon) == 2:
        polygon = rectangle(*polygon[0] - polygon[1] / 2, *polygon[0] + polygon[1] / 2)
    original = Original("yolo", " ".join(own))
    shape = Shape(height, width, [polygon * [width, height]], (), original, is_box)
    return int(id_), shape, score


def encode(data_set: DataSet) -> dict[str, bytes]:
    """Scores are left out, since YOLO does not train on rows that have them."""
    own = [
        _own_id(each) if data_set.format == "yolo" else None for each in data_set.classes.values()
    ]
    ids = dict(zip(data_set.classes, numbered(own, first=0), strict=True))
    images = data_set.images.values()
    # YOLO takes no mix of boxes and polygons.
    as_boxes = all(each.corners is not None for image in images for each in image.objects)

    files = {}
    for image, path in zip(images, output_paths([i.name for i in images], ".txt"), strict=True):
        drawn = (each for each in image.objects if each.polygons)
        rows = (f"{ids[each.name]} {_coordinates(each, image, as_boxes)}\n" for each in drawn)
        files[path] = "".join(rows).encode()
    names = {id_: str(id_) for id_ in range(max(ids.values(), default=0))}
    names |= {id_: name for name, id_ in ids.items()}
    return files | {"data.yaml": yaml.safe_dump({"names": names}, allow_unicode=True).encode()}


def _own_id(category: Category) -> int | None:
    is_cocos = record_of(category.original, "coco") or (category.id or 0) >= MOST_CLASSES
    return None if is_cocos else category.id


def _coordinates(each: Annotation, image: AnnotatedImage, as_box: bool) -> str:
    if (own := each.record("yolo")) and (each.corners is not None) == as_box:
        return str(own)
    points = (each.polygons[0] / [image.width, image.height]).clip(0, 1)
    if as_box:
        points = np.array([points.mean(axis=0), np.ptp(points, axis=0)])
    return " ".join(f"{value:.6f}" for value in points.ravel().tolist())
