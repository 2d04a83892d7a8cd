"""A caller's inputs as files and form fields, from which the server gets what the library would."""

import io
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeGuard

import numpy as np
import tifffile
from numpy.typing import NDArray

from segfuse import InputError, Mask
from segfuse.core import NO_LIMITS, LabelMap, Masks, as_labels
from segfuse.fusion import Map, checked_maps, name_of
from segfuse.image import Picture
from segfuse.io import ReadOptions, Source, encode_picture
from segfuse_client.errors import OptionError

Image = Source | NDArray[Any]
"""A file's path or bytes, the URL of a file that the server reads, or an array."""

Maps = Source | Map | Iterable[Source | Map]


SCHEMES = ("s3://", "file://")


class Upload(NamedTuple):
    field: str
    name: str
    content: Path | bytes | None
    """None if `name` is a URL, from which the server reads the file."""

    def part(self, opened: ExitStack) -> tuple[str, tuple[str | None, BinaryIO | str]]:
        """As httpx takes a part of a form."""
        name = self.name.encode(errors="replace").decode()
        if self.content is None:
            return f"{self.field}_url", (None, name)
        return self.field, (name, opened.enter_context(_open(self.content)))


def is_file(given: object) -> TypeGuard[Source]:
    return isinstance(given, str | os.PathLike | bytes | bytearray | memoryview)


def is_one_image(given: object) -> bool:
    """Iterating over an image's array would give its rows, each of which passes for an image."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return given.ndim < 3 or (given.ndim == 3 and given.shape[2] <= 4)
    return is_file(given)


def of_image(image: Image, options: Mapping[str, object]) -> list[Upload]:
    """An array goes as the picture that the engine would make of it: 8 bits, and its mask."""
    if is_file(image):
        return [_of_file("image", image, "image")]
    picture = Picture.of(image)  # type: ignore[arg-type]
    if reading := [name for name in ReadOptions.__annotations__ if options.get(name) is not None]:
        raise InputError(f"the option {reading[0]} is for files: index the array instead")
    return [Upload("image", "image", encode_picture(picture.rgb, picture.valid))]


def of_maps(maps: Maps, names: Sequence[str] | None) -> list[Upload]:
    """Each array is compressed before the next is asked for, so a generator's are never held."""
    given: Any = [maps] if is_file(maps) else maps
    if isinstance(given, np.ndarray) or not isinstance(given, Iterable) or _are_masks(given):
        given = checked_maps(given, names, NO_LIMITS)
    uploads = [_of_map(each, name_of(index, names)) for index, each in enumerate(given)]
    if not uploads:
        raise InputError("there are no maps: give two or more to fuse, or one stack of masks")
    if names is None:
        return _told_apart(uploads)
    if any(upload.content is None for upload in uploads):
        raise InputError("a map that the server reads is named by its URL: leave out names")
    if len(names) != len(uploads):
        raise InputError(f"there are {len(names)} names for {len(uploads)} maps: give one for each")
    return [upload._replace(name=name) for upload, name in zip(uploads, names, strict=True)]


def of_evaluation(labels: Image, truths: Image | Iterable[Image]) -> list[Upload]:
    is_one = truths.ndim != 3 if isinstance(truths, np.ndarray) else is_file(truths)
    given: Any = [truths] if is_one or not isinstance(truths, Iterable) else truths
    uploads = [_of_labels("truths", each, f"ground truth {n}") for n, each in enumerate(given, 1)]
    if not uploads:
        raise InputError("there is no ground truth: give at least one label map")
    return _told_apart([_of_labels("labels", labels, "the label map"), *uploads])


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


def _of_map(given: Any, name: str) -> Upload:
    if is_file(given):
        return _of_file("maps", given, name)
    checked = next(checked_maps([given], [name], NO_LIMITS))
    if isinstance(checked, Sequence):
        return Upload("maps", name, _rle(checked))
    return Upload(
        "maps", name, _tiff(checked.decode() if isinstance(checked, LabelMap) else checked)
    )


def _of_labels(field: str, given: Any, name: str) -> Upload:
    if is_file(given):
        return _of_file(field, given, name)
    try:
        return Upload(field, name, _tiff(as_labels(given)))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _are_masks(given: object) -> bool:
    return isinstance(given, Sequence) and len(given) > 0 and isinstance(given[0], Mask)


def _tiff(labels: NDArray[Any]) -> bytes:
    """In the array's own dtype, which a consensus keeps."""
    file = io.BytesIO()
    tifffile.imwrite(
        file, labels, photometric="minisblack", compression="zlib", compressionargs={"level": 1}
    )
    return file.getvalue()


def _rle(masks: Masks) -> bytes:
    entries = [{"size": [m.height, m.width], "counts": m.counts.tolist()} for m in masks]
    return json.dumps(entries, separators=(",", ":")).encode()


def _told_apart(uploads: Sequence[Upload]) -> list[Upload]:
    """`ann/1.png` and `bo/1.png` are named with their folders."""
    uses = Counter(upload.name for upload in uploads)
    return [
        upload._replace(name=f"{upload.content.absolute().parent.name}/{upload.name}")
        if uses[upload.name] > 1 and isinstance(upload.content, Path)
        else upload
        for upload in uploads
    ]
