"""A caller's inputs as files and form fields, from which the server gets what the library would."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse import InputError
from segfuse.image import Picture
from segfuse.inputs import Map, name_of, separate_maps
from segfuse.io import ReadOptions, Source, encode_picture, is_source
from segfuse_client.errors import OptionError
from segfuse_client.map_files import compressed, encode_map

Image = Source | NDArray[Any]
"""A file's path or bytes, the URL of a file that the server reads, or an array."""

Maps = Map | Iterable[Map]


SCHEMES = ("s3://", "file://")


class Upload(NamedTuple):
    field: str
    name: str
    content: Path | bytes | None
    """None if `name` is a URL, from which the server reads the file."""
    smaller: bytes | None = None
    """What to send in its place."""

    def part(self, opened: ExitStack) -> tuple[str, tuple[str | None, BinaryIO | str]]:
        """As httpx takes a part of a form."""
        name = self.name.encode(errors="replace").decode()
        if self.content is None:
            return f"{self.field}_url", (None, name)
        return self.field, (name, opened.enter_context(_open(self.smaller or self.content)))


def is_one_image(given: object) -> bool:
    """Iterating over an image's array would give its rows, each of which passes for an image."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return given.ndim < 3 or (given.ndim == 3 and given.shape[2] <= 4)
    return is_source(given)


def of_image(image: Image, options: Mapping[str, object]) -> list[Upload]:
    """An array goes as the picture that the engine would make of it: 8 bits, and its mask."""
    if is_source(image):
        return [_of_file("image", image, "image")]
    picture = Picture.of(image)
    if reading := [name for name in ReadOptions.__annotations__ if options.get(name) is not None]:
        raise InputError(f"the option {reading[0]} is for files: index the array instead")
    return [Upload("image", "image", encode_picture(picture.rgb, picture.valid))]


def of_fusion(
    maps: Maps, names: Sequence[str] | None, image: Image | None, kind: Any
) -> list[Upload]:
    """Each array is compressed before the next is asked for, so a generator's are never held."""
    given = enumerate(separate_maps(maps, kind))
    uploads = [_of_map("maps", each, name_of(index, names), kind) for index, each in given]
    if not uploads:
        raise InputError("there are no maps: give two or more to fuse, or one stack of masks")
    picture = [] if image is None else of_image(image, {})
    if names is None:
        return _told_apart(uploads) + picture
    if any(upload.content is None for upload in uploads):
        raise InputError("a map that the server reads is named by its URL: leave out names")
    if len(names) != len(uploads):
        raise InputError(f"there are {len(names)} names for {len(uploads)} maps: give one for each")
    return [each._replace(name=name) for each, name in zip(uploads, names, strict=True)] + picture


def of_evaluation(labels: Image, truths: Image | Iterable[Image], kind: Any) -> list[Upload]:
    axes = getattr(labels, "ndim", 2)
    is_one = truths.ndim != axes + 1 if isinstance(truths, np.ndarray) else is_source(truths)
    given: Any = [truths] if is_one or not isinstance(truths, Iterable) else truths
    uploads = [
        _of_map("truths", each, f"ground truth {n}", kind) for n, each in enumerate(given, 1)
    ]
    if not uploads:
        raise InputError("there is no ground truth: give at least one label map")
    return _told_apart([_of_map("labels", labels, "the label map", kind), *uploads])


def form_fields(options: Mapping[str, object]) -> dict[str, str]:
    """Options as text. One that is None is not given."""
    fields = {name: _text(value) for name, value in options.items() if value is not None}
    if blank := [name for name, text in fields.items() if not text]:
        raise OptionError(f"the option {blank[0]} is empty: give it a value, or leave it out")
    return fields


def _text(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()  # a float32 prints as another number than it is
    if isinstance(value, Sequence | Set) and not isinstance(value, str):
        return ",".join(map(_text, value))
    return str(value)


def _open(content: Path | bytes) -> BinaryIO:
    if isinstance(content, bytes):
        return io.BytesIO(content)
    if content.is_fifo():  # it could not be sent a second time
        raise InputError(f"{content}: it is a pipe: pass its bytes")
    try:
        return content.open("rb")
    except OSError as error:
        raise InputError(f"{content}: cannot open the file ({error.strerror})") from None


def _of_file(field: str, source: Source, name: str) -> Upload:
    if isinstance(source, str) and source.startswith(SCHEMES):
        return Upload(field, source, None)
    if isinstance(source, str | os.PathLike):
        return Upload(field, Path(source).name, Path(source))
    return Upload(field, name, bytes(source))


def _of_map(field: str, given: Any, name: str, kind: Any) -> Upload:
    if not is_source(given):
        return Upload(field, name, encode_map(given, name, kind))
    upload = _of_file(field, given, name)
    smaller = compressed(upload.content) if isinstance(upload.content, Path) else None
    return upload._replace(smaller=smaller)


def _told_apart(uploads: Sequence[Upload]) -> list[Upload]:
    """`ann/1.png` and `bo/1.png` are named with their folders."""
    uses = Counter(upload.name for upload in uploads)
    return [
        upload._replace(name=f"{upload.content.absolute().parent.name}/{upload.name}")
        if uses[upload.name] > 1 and isinstance(upload.content, Path)
        else upload
        for upload in uploads
    ]
