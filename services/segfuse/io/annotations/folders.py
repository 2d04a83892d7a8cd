"""The files around an annotation file, on disk or in a zip, and names that are safe as paths."""

import json
import os
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from numpy.typing import NDArray

from segfuse.core.limits import Limits
from segfuse.errors import InputError
from segfuse.io.annotations.model import reading

LONGEST_NAME = 200  # bytes, which leaves room for a suffix
BOUNDED_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED  # zipfile unpacks others without limit
IS_UTF8 = 0x800  # among the flags of a zip's member
SUFFIX = re.compile(
    r"(?i)(?<=[^/\\])\.(jpe?g|jp2|png|bmp|tiff?|webp|avif|gif|hei[cf]|p[bgp]m|dcm|npy|json|xml|zip)$"
)


class Folder:
    """Files by their paths from one folder. This one has none, as for a file given as bytes."""

    parts: tuple[str, ...] = ()
    """The names of the folders that lead to it."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def has(self, path: str) -> bool:
        return False

    def open(self, path: str) -> AbstractContextManager[BinaryIO]:
        raise FileNotFoundError(path)

    def read(self, path: str) -> bytes:
        raise FileNotFoundError(path)


class DiskFolder(Folder):
    def __init__(self, root: Path, limits: Limits) -> None:
        super().__init__(limits)
        self.root = root.resolve()
        self.parts = self.root.parts[1:]

    def paths(self) -> list[str]:
        files = (each for each in self.root.rglob("*") if not each.is_dir())
        return _shown(each.relative_to(self.root).as_posix() for each in files)

    def has(self, path: str) -> bool:
        return (self.root / path).is_file()

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        try:
            with (self.root / path).open("rb") as stream:
                yield stream
        except OSError as error:
            raise InputError(f"cannot read the file ({error.strerror or error})") from None

    def read(self, path: str) -> bytes:
        with self.open(path) as stream:
            self.limits.check_bytes(os.fstat(stream.fileno()).st_size)
            return stream.read()


class ZipFolder(Folder):
    """All that is unpacked from it counts as one file against the limit."""

    def __init__(self, archive: zipfile.ZipFile, limits: Limits) -> None:
        super().__init__(limits)
        self.archive, self.unpacked = archive, 0
        members = {_path_of(each): each for each in archive.infolist()}
        files = {posixpath.normpath(p): each for p, each in members.items() if not p.endswith("/")}
        if any(each.compress_type not in BOUNDED_METHODS for each in files.values()):
            raise InputError("its compression is not deflate: zip it again, in the usual way")
        shown = _shown(files)
        # Zipping a folder puts its name before every path.
        top, slash, _ = posixpath.commonprefix(shown).partition("/")
        prefix = top + slash if slash else ""
        self.members = {path.removeprefix(prefix): files[path] for path in shown}

    def paths(self) -> list[str]:
        return list(self.members)

    def has(self, path: str) -> bool:
        return posixpath.normpath(path) in self.members

    def open(self, path: str) -> AbstractContextManager[BinaryIO]:
        return cast(BinaryIO, self.archive.open(self.members[posixpath.normpath(path)]))

    def read(self, path: str) -> bytes:
        size = self.members[posixpath.normpath(path)].file_size
        self.unpacked += size
        with reading("unpacked"):
            self.limits.check_bytes(self.unpacked)
        with self.open(path) as stream:
            return stream.read(size)


def _path_of(member: zipfile.ZipInfo) -> str:
    """PowerShell writes backslashes, and macOS writes UTF-8 without saying so."""
    path = member.filename.replace("\\", "/")
    with suppress(UnicodeError):
        return path if member.flag_bits & IS_UTF8 else path.encode("cp437").decode()
    return path


def _shown(paths: Iterable[str]) -> list[str]:
    """In order, and without hidden files."""
    return sorted(path for path in paths if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", path))


def as_text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start:,} is not UTF-8: save the file as UTF-8") from None


def as_json(document: object, indent: int | None = None) -> bytes:
    """Arrays are written flat."""
    separators = (",", ": " if indent else ":")
    return json.dumps(document, indent=indent, separators=separators, default=_plain).encode()


def _plain(array: NDArray[Any]) -> Any:
    return array.ravel().tolist() if array.ndim else array.item()


def parts_of(name: str) -> list[str]:
    """The folders and the file in a name from any system, without those that lead up."""
    return [part for part in re.split(r"[/\\]", name) if part.strip(". ")] or ["image"]


def stem_of(name: str) -> str:
    """A name without its suffix. The end of `scan.v2` is no suffix."""
    return SUFFIX.sub("", name)


def safe_name(name: str) -> str:
    """A name that any system takes for that of one file."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)
    return name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")


def output_paths(names: Iterable[str], suffix: str) -> list[str]:
    """A path for each image that stays in its folder, and is its own even where case is ignored."""
    paths: dict[str, str] = {}
    for name in names:
        stem = "/".join(map(safe_name, parts_of(stem_of(name))))
        path = stem + suffix
        while path.casefold() in paths:
            stem = f"{stem}-{len(paths) + 1}"
            path = stem + suffix
        paths[path.casefold()] = path
    return list(paths.values())
