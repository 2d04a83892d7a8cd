"""Which labels belong to which image, in a folder of both."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.inputs import MAP_SUFFIXES
from segfuse.inputs.data_sets import are_data_sets, each_data_set
from segfuse.io import SUFFIXES, AnnotatedImage, split_suffix

LABEL_FOLDERS = ("labels", "masks", "groundTruth", "annotations")
NAMED = 5  # faults in one message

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
    if not (found or are_data_sets([folder])):
        raise InputError(f"{folder} has no labels/ beside images/: make it, or give labels")
    return found[0] if found else folder


def _images(folder: Path, labels: Sequence[Path]) -> dict[Key, Path]:
    inner = [path.resolve() for path in labels if path.resolve() != folder.resolve()]
    inner = [path for path in inner if path.is_relative_to(folder.resolve())]
    images: dict[Key, Path] = {}
    for key, file in _files(folder, SUFFIXES):
        is_label = any(map((file.parent.resolve() / file.name).is_relative_to, inner))
        if not is_label and images.setdefault(key, file) != file:
            raise InputError(f"{images[key]} and {file} have one name: keep one of them")
    if not images:
        raise InputError(f"{folder} has no images")
    return images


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
    faults, taken = [], dict[tuple[Path, Key], Path]()
    for key, file in _files(folder, MAP_SUFFIXES):
        *folders, stem = key
        stems = [stem[: mark.start()] for mark in re.finditer(r"[._ -]|$", stem)]  # a_mask is a's
        keys = ((*folders[n:], each) for each in stems[::-1] for n in range(len(key)))
        if (image := next((each for each in keys if each in images), None)) is None:
            faults.append(f"{file} has no image")
        elif (other := taken.setdefault((file.parent, image), file)) != file:
            faults.append(
                f"{other} and {file} are both for {images[image]} "
                "(give each annotator a folder, with one map for each image)"
            )
        else:
            found[image].append(Labels(str(file), file))
    return faults


def _in_export(
    path: Path, images: Mapping[Key, Path], limits: Limits
) -> Iterator[tuple[Key, Labels]]:
    """An export may cover more images than the folder has, and know them by other folders."""
    namesakes = defaultdict(list)
    for key in images:
        namesakes[key[-1]].append(key)
    for data_set in each_data_set([path], limits):
        for name, image in data_set.images.items():
            *folders, last = PurePosixPath(name).parts or ("",)
            stem = last if last in namesakes else split_suffix(last)[0]
            keys = namesakes.get(stem, [])
            for key in keys:
                if len(keys) == 1 or (*folders, stem)[-len(key) :] == key:
                    yield key, Labels(f"{data_set.rater}, {name}", image)
