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
    name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "the input")
    try:
        with _stream(source) as stream:
            size = stream.seek(0, os.SEEK_END)
            if size == 0:
                raise InputError("the file is empty")
            limits.check_bytes(size)
            stream.seek(0)
            yield stream
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # decoders report damage with exceptions of every kind
        raise InputError(f"{name}: the file is damaged or cut short ({error})") from error


def _stream(source: Source) -> BinaryIO:
    if not isinstance(source, str | os.PathLike):
        return io.BytesIO(source)
    try:
        return Path(source).open("rb")
    except OSError as error:
        raise InputError(f"cannot open the file ({error.strerror})") from None
