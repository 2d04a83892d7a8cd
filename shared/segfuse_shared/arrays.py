"""Arrays and files as stored bytes, and the fetching of a result's arrays one by one."""

import io
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from threading import Lock
from types import SimpleNamespace
from typing import Any

import zstandard
from numpy.lib import format as npy
from numpy.typing import NDArray

from segfuse_shared.blobs import CHUNK_BYTES
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store

CACHE_BYTES = 32 * 2**20
CACHED_BYTES = 2 * 2**20  # the most of one blob
CACHED_BLOBS = 1024


def pack(*arrays: NDArray[Any]) -> bytes:
    """`.npy` files, one after another, in a Zstandard frame."""
    packed = io.BytesIO()
    with zstandard.ZstdCompressor(level=1).stream_writer(packed, closefd=False) as stream:
        for array in arrays:
            npy.write_array(stream, array, allow_pickle=False)
    return packed.getvalue()


def unpack(data: bytes, count: int) -> list[NDArray[Any]]:
    with zstandard.ZstdDecompressor().stream_reader(data) as stream:
        return [npy.read_array(stream) for _ in range(count)]


def pack_file(data: bytes) -> bytes:
    """A `.npy` or a text would take many times the room that is reserved for it."""
    return zstandard.compress(data, level=1)


def unpack_whole(packed: bytes) -> bytes:
    """What `pack_file` was given."""
    return zstandard.decompress(packed)


def unpack_file(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """In short chunks, however far the file shrank."""
    size = CHUNK_BYTES
    pieces = (chunk[at : at + size] for chunk in chunks for at in range(0, len(chunk), size))
    source: Any = SimpleNamespace(read=lambda most: next(pieces, b""))
    return zstandard.ZstdDecompressor().read_to_iter(source, read_size=size, write_size=size)


class _Recent:
    """The small blobs that were last used. A result never changes, so none goes stale."""

    def __init__(self) -> None:
        self._blobs: OrderedDict[tuple[str, str], bytes] = OrderedDict()
        self._bytes, self._lock = 0, Lock()

    def fetch(self, store: Store, job: Job, name: str) -> bytes:
        key = job.id, name
        with self._lock:
            if key in self._blobs:
                self._blobs.move_to_end(key)
                return self._blobs[key]
        data = store.result(job, name)
        with self._lock:
            if len(data) <= CACHED_BYTES and key not in self._blobs:
                self._blobs[key] = data
                self._bytes += len(data)
            while self._bytes > CACHE_BYTES or len(self._blobs) > CACHED_BLOBS:
                self._bytes -= len(self._blobs.popitem(last=False)[1])
        return data


_recent = _Recent()


def stored_array(store: Store, job: Job, name: str) -> NDArray[Any]:
    """One of the arrays with which a job succeeded. It is the caller's own copy."""
    return unpack(_recent.fetch(store, job, name), 1)[0]
