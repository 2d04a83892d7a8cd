"""The room that scenes take in the temporary folder, between their upload and their job.

That disk is often the one of Redis and of the blob store too, so they must never fill it.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any

from werkzeug.exceptions import ServiceUnavailable

from segfuse_shared.blobs import room_in

SPOOL_BYTES = 2**19  # a longer body waits on disk, so that slow clients hold no memory
NO_ROOM = (
    "the disk of the API's temporary folder lacks room for this scene, which needs twice its size: "
    "try again later, or have the operator set TMPDIR to a larger one"
)


@dataclass(eq=False)
class _Request:
    owner: str
    size: int
    """As it was announced, or as it has turned out."""
    written: int = 0


class _Spool(SpooledTemporaryFile[bytes]):
    def __init__(self, before_write: Callable[[int], None]) -> None:
        super().__init__(SPOOL_BYTES)
        self._before_write = before_write

    def write(self, data: Any) -> int:
        self._before_write(len(data))
        return super().write(data)


class SceneSpools:
    """A key's scenes must leave as much free as they take: for other keys, or for their copies."""

    def __init__(self) -> None:
        self._requests: set[_Request] = set()
        self._lock = Lock()

    @contextmanager
    def opener(self, owner: str, length: int) -> Iterator[Callable[..., IO[bytes]]]:
        """Opens the files of a request of this length, which is 0 if it is not known."""
        request = _Request(owner, 0)
        with self._lock:
            self._requests.add(request)
        try:
            self._enlarge(request, length)
            with ExitStack() as files:
                yield lambda **_: files.enter_context(_Spool(lambda n: self._write(request, n)))
        finally:
            with self._lock:
                self._requests.remove(request)

    def _write(self, request: _Request, length: int) -> None:
        if request.written + length > request.size:
            self._enlarge(request, request.written + length)
        elif length > room_in(gettempdir()):  # another process has taken it
            raise ServiceUnavailable(NO_ROOM, retry_after=30)
        request.written += length

    def _enlarge(self, request: _Request, size: int) -> None:
        with self._lock:
            more = size - request.size
            coming = more + sum(each.size - each.written for each in self._requests)
            own = more + sum(each.size for each in self._requests if each.owner == request.owner)
            if room_in(gettempdir()) - coming < own:
                raise ServiceUnavailable(NO_ROOM, retry_after=30)
            request.size = size
