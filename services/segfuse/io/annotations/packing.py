"""Annotations and photos as zips, which is how folders travel."""

import base64
import io
import json
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from PIL import Image

from segfuse.core.limits import NO_LIMITS
from segfuse.errors import InputError, LimitError
from segfuse.io.annotations import panoptic, yolo
from segfuse.io.annotations.folders import DiskFolder, ZipFolder, as_text, parts_of
from segfuse.io.annotations.matching import counterparts
from segfuse.io.annotations.model import DataSet, reading
from segfuse.io.annotations.pictures import is_picture
from segfuse.io.annotations.readers import ZIP_START, read_data_sets
from segfuse.io.source import opened

ENTRY_START = b"PK\x01\x02"
MOST_FILES = 200_000  # in a zip, whose list of them is read whole
LARGE_BYTES = 2**20  # from which a file is worth deflating
NO_PHOTO = b"only its size"  # the comment on a blank picture
FOLDER = "files/"  # a reader strips the folder that all paths share, and this spares their own


def is_zip(data: bytes) -> bool:
    return data.startswith(ZIP_START)


def zip_of(files: Iterable[tuple[str, bytes]]) -> bytes:
    """The same files always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, content in files:
            member = zipfile.ZipInfo(path.encode(errors="replace").decode())
            member.external_attr = 0o644 << 16
            member.comment = NO_PHOTO if isinstance(content, _Blank) else b""
            method = zipfile.ZIP_STORED if is_picture(path) else zipfile.ZIP_DEFLATED
            archive.writestr(member, content, method, compresslevel=1)
    return stream.getvalue()


def zip_of_folder(root: Path, is_wanted: Callable[[str], bool]) -> bytes:
    folder = DiskFolder(root, NO_LIMITS)
    return zip_of(_read(folder, {path: path for path in folder.paths() if is_wanted(path)}))


def zip_of_files(files: Sequence[Path]) -> bytes:
    """Each by its path from the folder that holds them all."""
    root = Path(os.path.commonpath([each.absolute().parent for each in files]))
    paths = (each.absolute().relative_to(root).as_posix() for each in files)
    return zip_of(_read(DiskFolder(root, NO_LIMITS), {path: path for path in paths}))


def packed(path: Path) -> bytes:
    """One file that reads as this export does, together with the files around it."""
    if path.is_dir():
        folder = DiskFolder(path, NO_LIMITS)
        own = folder.paths()
    else:
        with opened(path, None, NO_LIMITS) as stream:
            data = stream.read()
        if is_zip(data) or not (path.suffix == ".txt" or b'"segments_info"' in data):
            is_sent_whole = is_zip(data) or len(data) < LARGE_BYTES
            return data if is_sent_whole else zip_of([("image.json", data)])
        folder, own = DiskFolder(path.parent, NO_LIMITS), [path.name]

    first, *_ = read_data_sets(path, limits=NO_LIMITS)
    if first.format == "yolo":
        return zip_of([*_read(folder, yolo.flattened(own, folder)), *_blanks(first)])
    wanted = [each for each in own if each.lower().endswith((".json", ".xml"))]
    for each in list(wanted) if first.format == "coco-panoptic" else ():
        if '"segments_info"' in (text := as_text(folder.read(each))):
            wanted += panoptic.png_paths(json.loads(text), each, folder)
    return zip_of(_read(folder, {each: each for each in wanted}))


def _read(folder: DiskFolder, paths: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """From each path in the zip, and that in the folder."""
    for within, path in paths.items():
        with reading(str(folder.root / path)):
            yield FOLDER + within, folder.read(path)


class _Blank(bytes):
    """A picture that has only the size of a photo, which is all that YOLO needs of it."""


def _blanks(data_set: DataSet) -> Iterator[tuple[str, bytes]]:
    @cache
    def blank(width: int, height: int) -> _Blank:
        Image.new("1", (width, height)).save(stream := io.BytesIO(), "PNG")
        return _Blank(stream.getvalue())

    sized = (each for each in data_set.images.values() if each.has_size)
    return ((FOLDER + each.name, blank(each.width, each.height)) for each in sized)


def unpacked_sizes(data: bytes) -> dict[str, int]:
    """Of each file in a zip. No more is ever unpacked than it declares."""
    return {path: member.file_size for path, member in _folder(data).members.items()}


def unzipped(data: bytes, *, as_folder: bool = False) -> Iterator[tuple[str, bytes]]:
    """Each file, by a path that stays within a folder. Check `unpacked_sizes` first.

    `as_folder` leaves out what people's zips have besides: hidden files, and a folder around all.
    """
    folder = _folder(data)
    members = folder.members if as_folder else {e.filename: e for e in folder.archive.infolist()}
    for path, member in members.items():
        safe = (re.sub(r"[:\0]", "_", part) for part in parts_of(path))
        with folder.archive.open(member) as stream:
            yield "/".join(safe), stream.read(member.file_size)


def photos_in(data: bytes, name: str, images: Sequence[str]) -> dict[str, Callable[[], bytes]]:
    """What reads each of these images' photos from a zip, or from one picture of this name."""
    if not is_zip(data):
        return {image: lambda: data for image in counterparts(images, [name])}
    folder = _folder(data)
    photos: dict[str, Callable[[], bytes]] = {}
    for path, member in folder.members.items():
        if is_picture(path) and member.comment != NO_PHOTO:
            photos[path] = partial(folder.read, path)
    if not photos:
        for path in (each for each in folder.paths() if each.endswith(".json")):
            with suppress(InputError), reading(path):  # its reader has named a bad one
                photos |= _embedded(folder, path)
    return {image: photos[path] for image, path in counterparts(images, list(photos)).items()}


def _embedded(folder: ZipFolder, path: str) -> dict[str, Callable[[], bytes]]:
    """The photo that LabelMe by default saves within its file."""
    content = folder.read(path)
    if b'"imageData"' not in content or not (document := json.loads(content))["imageData"]:
        return {}
    name = posixpath.join(posixpath.dirname(path), parts_of(document["imagePath"])[-1])
    return {name: lambda: base64.b64decode(json.loads(folder.read(path))["imageData"])}


def _folder(data: bytes) -> ZipFolder:
    if data.count(ENTRY_START) > MOST_FILES:
        raise LimitError(f"a zip may hold at most {MOST_FILES:,} files: divide the data set")
    return ZipFolder(zipfile.ZipFile(io.BytesIO(data)), NO_LIMITS)
