"""Which labels belong to which image, in a folder of both."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.inputs import MAP_SUFFIXES
from segfuse.inputs.data_sets import are_data_sets, each_data_set
from segfuse.io import SUFFIXES, AnnotatedImage, split_suffix
from segfuse.io.annotations.folders import parts_of
from segfuse.io.annotations.yolo import SPLITS

LABEL_FOLDERS = ("labels", "masks", "groundTruth", "annotations")
ROLE = re.compile(r"(?i)^(image|img|mask|label|gt|seg)s?([._ -]|(?=\d))")
LABEL_ENDING = re.compile(r"(?i)[._ -](mask|label|gt|seg)s?$")  # of a map beside its image
NAMED = 5  # faults in one message

Item = TypeVar("Item")
Key = tuple[str, ...]
"""A file's folders and its name, without the suffix."""


class Labels(NamedTuple):
    """One annotator's work on one image."""

    name: str
    source: Path | AnnotatedImage


class Sample(NamedTuple):
    image: Path
    labels: list[Labels]


def find_samples(folder: Path, labels: Sequence[Path], limits: Limits) -> list[Sample]:
    """Pair the files by name. An `InputError` names those that are left over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder: name the one that holds images/ and labels/")
    labels = labels or [_label_folder(folder)]
    images = _images(folder / "images" if (folder / "images").is_dir() else folder, labels)
    found: dict[Key, list[Labels]] = defaultdict(list)
    faults = []
    for path in labels:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        if path.is_file() or are_data_sets([path]):
            for key, each in _in_export(path, images, limits):
                found[key].append(each)
        else:
            faults += _add_maps(path, images, found)
    faults += [f"{images[key]} has no labels" for key in images if key not in found]
    refuse(faults)
    return [Sample(image, found[key]) for key, image in images.items()]


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = [f"and {len(faults) - NAMED} more"] * (len(faults) > NAMED)
        raise InputError("; ".join([*faults[:NAMED], *more]))


def _label_folder(folder: Path) -> Path:
    found = [folder / name for name in LABEL_FOLDERS if (folder / name).is_dir()]
    if len(found) > 1:
        raise InputError(f"both {found[0]} and {found[1]} may be the labels: give labels")
    if not (found or are_data_sets([folder]) or any(map(_is_named_as_labels, folder.rglob("*")))):
        raise InputError(f"{folder} has no labels/ beside images/: make it, or give labels")
    return found[0] if found else folder


def _images(folder: Path, labels: Sequence[Path]) -> dict[Key, Path]:
    """Of the pictures in a folder, those that are no labels."""
    root, sources = folder.resolve(), [path.resolve() for path in labels]
    inner = [path for path in sources if root in path.parents]
    is_mixed = any(map(root.is_relative_to, sources))
    images: dict[Key, Path] = {}
    for key, file in _files(folder, SUFFIXES):
        is_label = any(map(_place(file).is_relative_to, inner))
        is_label |= is_mixed and _is_named_as_labels(file)
        if not is_label and images.setdefault(key, file) != file:
            raise InputError(f"{images[key]} and {file} have one name: keep one of them")
    if not images:
        raise InputError(f"{folder} has no images")
    return images


def _place(file: Path) -> Path:
    """Where it lies, and not where it may link to."""
    return file.parent.resolve() / file.name


def _is_named_as_labels(file: Path) -> bool:
    return bool(LABEL_ENDING.search(split_suffix(file)[0]))


def _files(folder: Path, suffixes: Collection[str]) -> Iterator[tuple[Key, Path]]:
    for file in sorted(folder.iterdir()):
        stem, suffix = split_suffix(file)
        if file.name.startswith((".", "__MACOSX")):
            continue
        if file.is_dir():
            yield from (((file.name, *key), inner) for key, inner in _files(file, suffixes))
        elif suffix in suffixes:
            yield (stem,), file


def _add_maps(
    folder: Path, images: Mapping[Key, Path], found: dict[Key, list[Labels]]
) -> list[str]:
    """Each subfolder may be an annotator's. Returns the faults."""
    faults, taken = [], dict[tuple[Key, Key], Path]()
    known, pictures = _aliases(images), set(map(_place, images.values()))
    for (*folders, stem), file in _files(folder, MAP_SUFFIXES):
        if _place(file) in pictures:
            continue
        stems = [*_beginnings(stem), *_beginnings(ROLE.sub("", stem))]
        keys = ((*folders[n:], each) for each in stems for n in range(len(folders) + 1))
        annotator = tuple(name for name in folders if name not in SPLITS)
        if (image := next((known[each] for each in keys if each in known), None)) is None:
            faults.append(f"{file} has no image")
        elif (other := taken.setdefault((annotator, image), file)) != file:
            faults.append(
                f"{other} and {file} are both for {images[image]} "
                "(give each annotator a folder, with one map for each image)"
            )
        else:
            found[image].append(Labels(str(file), file))
    return faults


def _aliases(images: Collection[Key]) -> dict[Key, Key]:
    """Each image by its name, and by that without `img_` or a last word that all have."""
    endings = {key[-1].removeprefix(_beginnings(key[-1])[:2][-1]) for key in images}
    ending = min(endings) if len(endings) == 1 and not min(endings)[1:].isdigit() else ""
    short = {(*key[:-1], ROLE.sub("", key[-1].removesuffix(ending))): key for key in images}
    return (short if len(short) == len(images) else {}) | {key: key for key in images}


def _beginnings(stem: str) -> list[str]:
    """The name, and then with ever fewer words."""
    return [stem[: mark.start()] for mark in re.finditer(r"[._ -]|$", stem)][::-1]


def _in_export(
    path: Path, images: Mapping[Key, Path], limits: Limits
) -> Iterator[tuple[Key, Labels]]:
    """An export may cover more images than the folder has, and know them by other folders."""
    namesakes = defaultdict(list)
    for key in images:
        namesakes[key[-1]].append(key)
    for data_set in each_data_set([path], limits):
        claims = defaultdict(list)
        for name in data_set.images:
            last = parts_of(name)[-1]
            keys = namesakes.get(last) or namesakes.get(split_suffix(last)[0], [])
            for key in _sole_best({key: _likeness(name, images[key]) for key in keys}):
                claims[key].append(name)
        for key, names in claims.items():
            for name in _sole_best({name: _likeness(name, images[key]) for name in names}):
                yield key, Labels(f"{data_set.rater}, {name}", data_set.images[name])


def _likeness(name: str, image: Path) -> int:
    """How many folders an export's name for an image has in common with its path."""
    return len({*parts_of(name)[:-1]} & {*image.absolute().parent.parts})


def _sole_best(scores: Mapping[Item, int]) -> list[Item]:
    """It is empty in case of a tie."""
    best = [each for each, score in scores.items() if score == max(scores.values())]
    return best if len(best) == 1 else []
