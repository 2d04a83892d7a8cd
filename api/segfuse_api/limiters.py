"""Bounds on what requests may hold at once, so that threads and memory are left for the rest."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import BoundedSemaphore

from werkzeug.exceptions import ServiceUnavailable

from segfuse_shared.settings import Settings

SMALL_PIXELS = 4_000_000
SMALL_BYTES = 8 * 2**20
TURN_SECONDS = 30


class Limiter:
    """A number of places."""

    def __init__(self, places: int, busy_with: str, patience: float = 0) -> None:
        self._places = BoundedSemaphore(places)
        self._busy_with, self._patience = busy_with, patience

    def try_enter(self) -> Callable[[], None] | None:
        """Take a place and return the way to leave it, or None if there is none."""
        return self._places.release if self._places.acquire(timeout=self._patience) else None

    def enter(self) -> Callable[[], None]:
        if leave := self.try_enter():
            return leave
        raise ServiceUnavailable(f"too many {self._busy_with}: try again soon", retry_after=2)

    @contextmanager
    def held(self) -> Iterator[None]:
        leave = self.enter()
        try:
            yield
        finally:
            leave()


class Limiters:
    def __init__(self, settings: Settings) -> None:
        # These two bound threads, which a slow or patient client holds for long.
        self.waiting = Limiter(settings.max_waiters, "clients are waiting for jobs")
        self.transfer = Limiter(settings.max_transfers, "uploads and downloads are under way")
        # These bound memory, which is only held while the API itself computes.
        self._small = Limiter(4, "images are being read or drawn", TURN_SECONDS)
        self._large_reading = Limiter(1, "large images are being read", TURN_SECONDS)
        self._large_drawing = Limiter(1, "large images are being drawn", TURN_SECONDS)

    def reading(self, *, large: bool) -> AbstractContextManager[None]:
        return (self._large_reading if large else self._small).held()

    def drawing(self, *, large: bool) -> AbstractContextManager[None]:
        return (self._large_drawing if large else self._small).held()
