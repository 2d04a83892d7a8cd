"""The blob store, for uploads and results: a folder, a bucket, or Redis itself.

A blob's path is FOLDER/WRITER/NAME. The folder is the job's, and the writer is `inputs` or an
attempt's token. So no blob is overwritten, and one counts only once the job's record says so.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

import structlog
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, S3Store

from segfuse_shared.connection import Scripts, job_key
from segfuse_shared.locations import Location

INPUTS = "inputs"
BLOB_DEPTH = 3  # below the service's root, the job and the writer
CHUNK_BYTES = 2**18  # of a stream
REDIS_CHUNK_BYTES = 2**20
BYTES_PER_TIMEOUT = 10 * 2**20  # a longer blob gets more time
HEADROOM_SHARE, HEADROOM_BYTES = 0.2, 2**30  # the less of the two is left free on a disk
REST_SECONDS = 1  # after a failure, in which requests fail at once and so hold no threads

DISK_FULL = "the blob store's disk is full"
CAUSES = {
    "No space left|Disk quota|StorageFull|QuotaExceeded|Insufficient Storage": DISK_FULL,
    "TimedOut|timed out": "the blob store is too slow",
    "^no folder ": "the blob store's folder is missing",
    "NoSuchBucket": "the blob store's bucket does not exist",
    "403 Forbidden|401 Unauthorized|Permission denied|Read-only": "the blob store denies access",
}

log = structlog.get_logger()


class BlobStoreError(ConnectionError):
    """The blob store is slow, away or full. The message says which, and may be shown to anyone."""


class Blobs(Protocol):
    def put(self, path: str, data: bytes) -> None:
        """Store a blob durably."""

    def stream(self, path: str, span: range | None = None) -> Iterator[bytes]:
        """A blob's bytes, or those of a span in it, or `FileNotFoundError` at the first step."""


class ObjectBlobs:
    """Blobs outside Redis, which someone has to remove."""

    def __init__(self, location: Location, timeout: float) -> None:
        self._location, self._timeout = location, timeout
        self._failure, self._failed_at = "", -float("inf")

    def make_root(self, root: str) -> None:
        """Call it only while Redis knows of no blob, or lost blobs would pass for none."""

    def put(self, path: str, data: bytes) -> None:
        with self._watched():
            self._put(path, data)

    def stream(self, path: str, span: range | None = None) -> Iterator[bytes]:
        with self._watched(may_be_missing=True):
            if span:
                yield bytes(self._objects().get_range(path, start=span.start, end=span.stop))
            else:
                yield from map(bytes, self._objects().get(path).stream(CHUNK_BYTES))

    def remove(self, path: str) -> None:
        """A folder, or one blob."""
        with self._watched():
            if path.count("/") < BLOB_DEPTH:
                self._remove(path)
            else:
                with suppress(FileNotFoundError):
                    self._objects().delete(path)

    def folders(self, root: str) -> Iterator[str]:
        """Those of each job and each writer, in no order."""
        with self._watched():
            yield from self._folders(root)

    def disk_room(self) -> int | None:
        """The bytes that jobs may yet take, where that can be known."""
        return None

    def _objects(self, size: int = 0) -> ObjectStore:
        return bucket(self._location, self._timeout * (1 + size // BYTES_PER_TIMEOUT))

    def _put(self, path: str, data: bytes) -> None:
        # In one request: the parts of an interrupted upload would be hidden from every sweep.
        self._objects(len(data)).put(path, data, use_multipart=False)

    def _remove(self, folder: str) -> None:
        for page in self._objects().list(folder):
            self._objects().delete([blob["path"] for blob in page])

    def _folders(self, root: str) -> Iterator[str]:
        for page in self._objects().list(root, chunk_size=1000):
            yield from {"/".join(blob["path"].split("/")[:3]) for blob in page}

    @contextmanager
    def _watched(self, *, may_be_missing: bool = False) -> Iterator[None]:
        if time.monotonic() < self._failed_at + REST_SECONDS:
            raise BlobStoreError(self._failure)
        try:
            yield
        except (BaseError, OSError) as error:
            if may_be_missing and isinstance(error, FileNotFoundError) and not cause_of(error):
                raise
            cause = cause_of(error) or "the blob store does not answer"
            if cause != DISK_FULL:  # which still lets blobs be read and removed
                self._failure, self._failed_at = cause, time.monotonic()
            log.warning(cause, error=str(error).partition("\n")[0])
            raise BlobStoreError(cause) from None


class FolderBlobs(ObjectBlobs):
    """Plain files: obstore would not sync them, and would pass each call to another thread."""

    def make_root(self, root: str) -> None:
        with self._watched():
            (self._folder() / root).mkdir(exist_ok=True)
            _sync(self._folder())

    def disk_room(self) -> int:
        with self._watched():
            return room_in(self._folder())

    def stream(self, path: str, span: range | None = None) -> Iterator[bytes]:
        with self._watched(may_be_missing=True), (self._folder(path) / path).open("rb") as file:
            if span:
                file.seek(span.start)
                yield file.read(len(span))
            else:
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def _folder(self, path: str = "") -> Path:
        """Without the root of a blob's path, it is another folder or an empty mount."""
        folder = Path(self._location.path)
        if not (root := folder / path.partition("/")[0]).is_dir():
            raise NotADirectoryError(f"no folder {root}")
        return folder

    def _objects(self, size: int = 0) -> ObjectStore:
        return LocalStore(self._folder())

    def _put(self, path: str, data: bytes) -> None:
        file = self._folder(path) / path
        new = [file, *takewhile(lambda folder: not folder.exists(), file.parents)]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        for changed in (*new, new[-1].parent):
            _sync(changed)

    def _remove(self, folder: str) -> None:
        while (self._folder(folder) / folder).exists():
            with suppress(FileNotFoundError):  # another process is at it too
                shutil.rmtree(self._folder() / folder)

    def _folders(self, root: str) -> Iterator[str]:
        base = self._folder()
        for pattern in ("*", "*/*"):
            yield from (str(found.relative_to(base)) for found in (base / root).glob(pattern))


class RedisBlobs:
    """Blobs in a job's own hashes, which go when it goes. The folder is just the job's id.

    The field NAME holds a blob's first chunk, NAME# how many follow, and NAME#1 the next.
    """

    def __init__(self, redis: Any, run: Scripts) -> None:
        self._redis, self._run = redis, run

    def put(self, path: str, data: bytes) -> None:
        job_id, writer, name = path.split("/", 2)
        starts = range(REDIS_CHUNK_BYTES, len(data), REDIS_CHUNK_BYTES)
        for number, start in enumerate(starts, 1):
            chunk = data[start : start + REDIS_CHUNK_BYTES]
            self._run("put_blob", {f"{name}#{number}": chunk}, id=job_id, writer=writer)
        first = {name: data[:REDIS_CHUNK_BYTES], f"{name}#": b"%d" % len(starts)}
        self._run("put_blob", first, id=job_id, writer=writer)

    def stream(self, path: str, span: range | None = None) -> Iterator[bytes]:
        job_id, writer, name = path.split("/", 2)
        key = job_key(job_id, INPUTS if writer == INPUTS else "arrays")
        span = span or range(REDIS_CHUNK_BYTES * (1 + int(self._redis.hget(key, f"{name}#") or 0)))
        for start in range(
            span.start - span.start % REDIS_CHUNK_BYTES, span.stop, REDIS_CHUNK_BYTES
        ):
            chunk = self._redis.hget(key, f"{name}#{start // REDIS_CHUNK_BYTES}" if start else name)
            if chunk is None:
                raise FileNotFoundError(path)
            yield chunk[max(0, span.start - start) : span.stop - start]


def room_in(folder: Path | str) -> int:
    """The bytes that are free on its disk, less the headroom."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(int(disk.total * HEADROOM_SHARE), HEADROOM_BYTES)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_blobs(location: Location, timeout: float) -> ObjectBlobs:
    return (ObjectBlobs if location.bucket else FolderBlobs)(location, timeout)


@cache
def bucket(location: Location, timeout: float) -> S3Store:
    """Its endpoint, region and credentials come from the usual AWS_ variables."""
    limit, pause = timedelta(seconds=timeout), timedelta(seconds=0.05)
    return S3Store(
        location.bucket,
        prefix=location.path or None,
        client_options={
            "allow_http": True,  # which matters only if the operator names such an endpoint
            "connect_timeout": limit,
            "read_timeout": limit,
            "timeout": timedelta(days=1),  # a download goes at its client's pace
        },
        retry_config={"max_retries": 2, "retry_timeout": limit, "backoff": {"init_backoff": pause}},
    )


def cause_of(error: Exception) -> str | None:
    """obstore has one class for most failures, so only their text tells them apart."""
    return next((cause for signs, cause in CAUSES.items() if re.search(signs, str(error))), None)
