"""Opening a path or bytes, so that whatever goes wrong names the file."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from typing_extensions import TypeIs

from segfuse.core.limits import Limits
from segfuse.errors import InputError

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
"""A file's path, or its content."""


def is_source(given: object) -> TypeIs[Source]:
    return isinstance(given, str | os.PathLike | bytes | bytearray | memoryview)


@contextmanager
def opened(source: Source, name: str | None, limits: Limits) -> Iterator[BinaryIO]:
    """The file as a stream. Any failure to read it becomes an `InputError` with its name."""
    if not is_source(source):
        raise InputError(f"cannot read from type {type(source).__name__}: pass a path or bytes")
    with blaming(name_of(source, name)), stream_of(source) as stream:
        size = stream.seek(0, os.SEEK_END)
        if size == 0:
            raise InputError("the file is empty")
        limits.check_bytes(size)
        stream.seek(0)
        yield stream


def name_of(source: object, name: str | None) -> str:
    """What messages call a file."""
    return name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "the input")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turns any failure to read a file into an `InputError` with its name."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except (MemoryError, ConnectionError, TimeoutError):  # no fault of the file's
        raise
    except Exception as error:  # decoders report damage with exceptions of every kind
        raise InputError(f"{name}: the file is damaged or cut short ({error})") from error


def stream_of(source: Source) -> BinaryIO:
    if not isinstance(source, str | os.PathLike):
        return io.BytesIO(source)
    try:
        return Path(source).open("rb")
    except OSError as error:
        raise InputError(f"cannot open the file ({error.strerror})") from None
