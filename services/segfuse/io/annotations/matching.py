"""Finding the same image and the same class in several raters' data sets."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from segfuse.errors import InputError
from segfuse.io.annotations.folders import parts_of, stem_of
from segfuse.io.annotations.model import AnnotatedImage, DataSet
from segfuse.io.annotations.shapes import Shape, family

Value = TypeVar("Value")


def aligned(data_sets: Sequence[DataSet]) -> list[DataSet]:
    """The data sets with one key for each image, and with the names and sizes that some lack.

    Images are matched by the ends of their names: by the stem alone, unless that is ambiguous
    within some data set.
    """
    data_sets = [_with_class_names(each, data_sets) for each in data_sets]
    spellings = _spellings(sorted({name for each in data_sets for name in each.classes}))
    data_sets = [_renamed(each, spellings) for each in data_sets]
    data_sets = [_with_image_names(each, data_sets) for each in data_sets]
    keys = _keys([[image.name for image in each.images.values()] for each in data_sets])
    sizes: dict[str, AnnotatedImage] = {}
    for image in (image for each in data_sets for image in each.images.values()):
        known = sizes.setdefault(keys[image.name], image)
        if not known.has_size and (image.has_size or image.objects):
            height, width = max(known.height, image.height), max(known.width, image.width)
            sizes[keys[image.name]] = (
                image if image.has_size else replace(known, height=height, width=width)
            )

    found, raters = [], Counter[str]()
    for each in data_sets:
        images = {
            keys[image.name]: _resized(image, sizes[keys[image.name]], each.format == "yolo")
            for image in each.images.values()
        }
        if each.format == "coco-results":  # it lists no image in which the model found nothing
            images = {key: replace(image, objects=()) for key, image in sizes.items()} | images
        raters[each.rater] += 1
        rater = each.rater if raters[each.rater] == 1 else f"{each.rater} ({raters[each.rater]})"
        found.append(replace(each, rater=rater, images=images))
    return found


def blank(data_sets: Sequence[DataSet], rater: str = "consensus") -> DataSet:
    """All the images and classes of aligned data sets, with no objects, in the commonest format."""
    formats = Counter(each.format for each in data_sets)
    ranked = sorted(
        data_sets,
        key=lambda each: (each.format == "coco-results", -formats[each.format], each.rater),
    )
    images = _first_of([each.images for each in ranked])
    return replace(
        ranked[0],
        rater=rater,
        images={key: replace(images[key], objects=()) for key in sorted(images)},
        classes=_first_of([each.classes for each in ranked]),
        skipped=Counter(),
        has_polygons=2 * sum(each.has_polygons for each in ranked) >= len(ranked),
    )


def counterparts(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """For each image's name, the other name that is of the same image, if one is."""
    keys = _keys([names, others])
    by_key = {keys[each]: each for each in others}
    return {name: by_key[keys[name]] for name in names if keys[name] in by_key}


def _first_of(tables: Sequence[Mapping[str, Value]]) -> dict[str, Value]:
    merged: dict[str, Value] = {}
    for table in tables:
        merged |= {key: value for key, value in table.items() if key not in merged}
    return merged


def _keys(names_by_rater: Sequence[Sequence[str]]) -> dict[str, str]:
    """For each name, its image's key: the fullest of the names that raters have for it."""
    namesakes: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for rater, names in enumerate(names_by_rater):
        for name in names:
            namesakes[_ends(name)[0]].append((rater, name))

    # Once a rater has `day1/7` and `day2/7`, one's `day1/8` is not another's `day2/8`.
    telling = {name for group in namesakes.values() for name in _telling_folders(group)}
    keys: dict[str, str] = {}
    for group in namesakes.values():
        ends = {name: _ends(name) for _, name in group}
        folders = {name: _folder(name) for name in ends if telling and _folder(name) in telling}
        for level in range(max(map(len, ends.values()))):
            end = {name: each[min(level, len(each) - 1)] for name, each in ends.items()}
            places = {(end[name], folder) for name, folder in folders.items()}
            is_mixed = len(dict(places)) < len(places)
            if not is_mixed and len({(rater, end[name]) for rater, name in group}) == len(group):
                break
        fullest = {end[name]: name for name in sorted(end, key=lambda n: (len(ends[n][1]), n))}
        keys |= {name: fullest[each] for name, each in end.items()}
    return keys


def _telling_folders(namesakes: Sequence[tuple[int, str]]) -> set[str]:
    """Those by which alone some rater's images of one stem differ."""
    folders = defaultdict(set)
    for rater, name in namesakes if len(dict(namesakes)) < len(namesakes) else ():
        folders[rater].add(_folder(name))
    return {each for own in folders.values() if len(own) > 1 for each in own if each}


def _folder(name: str) -> str:
    return "/".join(parts_of(name)[:-1])


def _ends(name: str) -> list[str]:
    """The stem, the file's name, the same two with one more folder, and so on to the whole."""
    parts = parts_of(unicodedata.normalize("NFC", name))  # macOS keeps accents apart
    ends = ["/".join(parts[first:]) for first in reversed(range(len(parts)))]
    return [each for end in ends for each in (stem_of(end), end)] + [name]


def _resized(image: AnnotatedImage, sized: AnnotatedImage, is_relative: bool) -> AnnotatedImage:
    if image.has_size or image is sized:
        return image
    height, width = sized.height, sized.width
    scale = np.array([width / image.width, height / image.height]) if is_relative else 1
    objects = []
    for each in image.objects:
        assert isinstance(each.shape, Shape)  # pixels would have given the size
        polygons = [polygon * scale for polygon in each.shape.polygons]
        shape = replace(each.shape, height=height, width=width, polygons=polygons)
        objects.append(replace(each, shape=shape))
    name = sized.name if is_relative else image.name  # YOLO's lacks the suffix
    return replace(
        image, name=name, height=height, width=width, objects=objects, has_size=sized.has_size
    )


def _with_image_names(data_set: DataSet, others: Sequence[DataSet]) -> DataSet:
    """A result list has only ids, for which other COCO files have the names."""
    if data_set.format != "coco-results":
        return data_set
    images = [image for each in _kin(data_set, others) for image in each.images.values()]
    listed = [(image.id, image.name) for image in images if image.original]
    names = _names_by_id(listed, data_set.images.keys(), f"{data_set.rater} has only image ids")
    renamed = [replace(each, name=names.get(key, key)) for key, each in data_set.images.items()]
    return replace(data_set, images={each.name: each for each in renamed})


def _with_class_names(data_set: DataSet, others: Sequence[DataSet]) -> DataSet:
    """Classes that have only ids take their names from other files of the same format."""
    bare = {n for n, each in data_set.classes.items() if n == str(each.id) and not each.original}
    why = f"{data_set.rater} has only class ids"
    classes = [entry for each in _kin(data_set, others) for entry in each.classes.items()]
    names = _names_by_id([(each.id, n) for n, each in classes if each.original], bare, why)
    if not names:
        has_words = any(not name.isdigit() for each in others for name in each.classes)
        if bare and has_words and all(name.isdigit() for name, _ in classes):
            cure = "put its data.yaml beside it" if data_set.format == "yolo" else "add categories"
            raise InputError(f"{why}, and the other inputs have names: {cure}")
    return _renamed(data_set, names)


def _spellings(names: Sequence[str]) -> dict[str, str]:
    """One spelling for names that differ only in outer spaces or in how accents are stored."""
    plain = {name: unicodedata.normalize("NFC", name).strip() for name in names}
    uses = Counter(plain.values())
    return {name: each for name, each in plain.items() if name != each and uses[each] > 1}


def _renamed(data_set: DataSet, names: Mapping[str, str]) -> DataSet:
    if names.keys().isdisjoint(data_set.classes):
        return data_set
    images = {
        key: replace(
            image,
            objects=[replace(each, name=names.get(each.name, each.name)) for each in image.objects],
        )
        for key, image in data_set.images.items()
    }
    renamed = {names.get(name, name): each for name, each in data_set.classes.items()}
    return replace(data_set, images=images, classes=renamed)


def _kin(data_set: DataSet, others: Sequence[DataSet]) -> list[DataSet]:
    return [each for each in others if family(each.format) == family(data_set.format)]


def _names_by_id(
    listed: Sequence[tuple[object, str]], wanted: Container[str], why: str
) -> dict[str, str]:
    names: dict[str, str] = {}
    for id_, name in sorted((str(id_), name) for id_, name in listed if str(id_) in wanted):
        if parts_of(names.setdefault(id_, name))[-1] != parts_of(name)[-1]:
            raise InputError(
                f"{why}, and other inputs call {id_} both {names[id_]!r} and {name!r}: "
                "add the names to it"
            )
    return names
