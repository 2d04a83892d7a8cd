"""Bounds on what requests may hold at once, so that threads and memory are left for the rest."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Condition

from werkzeug.exceptions import ServiceUnavailable

from segfuse_api.spools import SceneSpools
from segfuse_shared.settings import Settings

SMALL_PIXELS = 4_000_000
SMALL_BYTES = 8 * 2**20
TURN_SECONDS = 30
SCENE_SECONDS = 1800  # a scene that is refused has to be sent again


class Limiter:
    """A number of places, for which keys take turns.

    A key may hold an equal share of them, and more as long as it leaves as many free as it holds.
    """

    def __init__(self, places: int, keys: int, busy_with: str, patience: float = 0) -> None:
        self._places, self._share = places, max(1, places // keys)
        self._busy_with, self._patience = busy_with, patience
        self._held: Counter[str] = Counter()
        self._entered_at: dict[str, float] = {}
        self._waiting: list[tuple[str, object]] = []
        self._changed = Condition()

    def try_enter(self, owner: str) -> Callable[[], None] | None:
        """Take a place and return the way to leave it, or None if there is none."""
        ticket = owner, object()
        with self._changed:
            self._waiting.append(ticket)
            has_place = self._changed.wait_for(lambda: self._next() is ticket, self._patience)
            self._waiting.remove(ticket)
            if has_place:
                self._held[owner] += 1
                self._entered_at[owner] = time.monotonic()
            self._changed.notify_all()
        return (lambda: self._leave(owner)) if has_place else None

    def enter(self, owner: str) -> Callable[[], None]:
        if leave := self.try_enter(owner):
            return leave
        raise ServiceUnavailable(f"too many {self._busy_with}: try again soon", retry_after=2)

    @contextmanager
    def held(self, owner: str) -> Iterator[None]:
        leave = self.enter(owner)
        try:
            yield
        finally:
            leave()

    def _next(self) -> tuple[str, object] | None:
        """The first in line of the key that was served longest ago."""
        free = self._places - self._held.total()
        most = max(self._share, free - 1) if free else 0
        may_enter = (ticket for ticket in self._waiting if self._held[ticket[0]] < most)
        return min(may_enter, key=lambda ticket: self._entered_at.get(ticket[0], 0), default=None)

    def _leave(self, owner: str) -> None:
        with self._changed:
            self._held[owner] -= 1
            self._changed.notify_all()


class Limiters:
    def __init__(self, settings: Settings) -> None:
        keys = settings.key_count
        # These two bound threads, which a slow or patient client holds for long.
        self.waiting = Limiter(settings.max_waiters, keys, "clients are waiting for jobs")
        self.transfer = Limiter(settings.max_transfers, keys, "uploads and downloads are under way")
        # These bound memory. A place is soon free again, so one key may hold them all.
        self.drawing = Limiter(3, 1, "outputs are being drawn", TURN_SECONDS)
        self.storing_scene = Limiter(4, keys, "scenes are being stored", SCENE_SECONDS)
        self._reading = _by_size(3, "files are being read")
        self._storing = _by_size(8, "files are being stored")
        self.scene_spools = SceneSpools()  # bounds the disk

    def reading(self, owner: str, *, large: bool) -> AbstractContextManager[None]:
        return self._reading[large].held(owner)

    def storing(self, owner: str, size: int) -> AbstractContextManager[None]:
        return self._storing[size > SMALL_BYTES].held(owner)


def _by_size(small_places: int, busy_with: str) -> tuple[Limiter, Limiter]:
    return (
        Limiter(small_places, 1, busy_with, TURN_SECONDS),
        Limiter(1, 1, f"large {busy_with}", TURN_SECONDS),
    )
