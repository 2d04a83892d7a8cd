"""Files that are too long to hold in memory, such as a scene and its outputs, as several blobs.

A piece is stored in one request, as any blob is. So a file of any length fits any blob store, and
an interrupted upload leaves nothing that a sweep cannot see.
"""

import io
import os
from collections.abc import Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from itertools import chain, count, takewhile
from typing import IO, Any, BinaryIO

import zstandard

from segfuse_shared.arrays import unpack_file
from segfuse_shared.files import Files
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store

PIECE_BYTES = 8 * 2**20
READ_AHEAD_BYTES = 2**20  # a row of a TIFF's tiles then takes a request or two, and not one each


class Pieces(Sequence[bytes]):
    """Those of a seekable file. Each is read when it is wanted."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, range(0, file.seek(0, os.SEEK_END), PIECE_BYTES)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: Any) -> Any:
        self._file.seek(self._starts[number])
        return self._file.read(PIECE_BYTES)


class _ReadFailure(BaseException):
    """Carries the store's error past decoders, which blame any `Exception` on the file."""


class _InputReader(io.RawIOBase):
    def __init__(self, store: Store, job: Job) -> None:
        self._store, self._job, self._size, self._at = store, job, job.inputs[0].size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        piece, start = divmod(self._at, PIECE_BYTES)
        length = min(len(buffer), PIECE_BYTES - start, self._size - self._at)
        if length <= 0:
            return 0
        try:
            buffer[:length] = self._store.input(self._job, piece, range(start, start + length))
        except Exception as error:
            raise _ReadFailure(error) from None
        self._at += length
        return length


def open_input(store: Store, job: Job) -> BinaryIO:
    """The one input of a job whose files were its `Pieces`. Only what is read is fetched.

    Read it within `reading_inputs`.
    """
    return io.BufferedReader(_InputReader(store, job), READ_AHEAD_BYTES)


@contextmanager
def reading_inputs() -> Iterator[None]:
    """Raises what the store did, if it has failed a stream of `open_input`."""
    try:
        yield
    except _ReadFailure as failure:
        raise failure.args[0] from None


def put_file(files: MutableMapping[str, bytes], name: str, file: IO[bytes]) -> int:
    """Store all of a seekable file, compressed. Returns its length."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    packed = zstandard.ZstdCompressor(level=1).stream_reader(file, size)
    for piece, data in zip(_names(name), iter(lambda: packed.read(PIECE_BYTES), b""), strict=False):
        files[piece] = data
    return size


def stream_file(files: Files, name: str) -> Iterator[bytes]:
    """What `put_file` stored, in short chunks. A failure to begin is raised here."""
    first, *others = [name, *takewhile(files.__contains__, _names(name, 1))]
    return unpack_file(chain(files.stream(first), chain.from_iterable(map(files.stream, others))))


def _names(name: str, start: int = 0) -> Iterator[str]:
    return (f"{name}.{number}" if number else name for number in count(start))
