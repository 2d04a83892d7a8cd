"""A running job's line to Redis."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any, NamedTuple, Self

import structlog
from numpy.typing import NDArray
from redis import RedisError

from segfuse_shared import sizes, stage_times
from segfuse_shared.arrays import pack
from segfuse_shared.attempts import Attempt
from segfuse_shared.files import AttemptFiles
from segfuse_shared.jobs import DRAWING
from segfuse_shared.results import Part, pack_part

NEWS_SECONDS = 0.08  # progress and members wait this long, to go in one write
RENEW_SECONDS = 0.5  # at most, and so the longest that a cancel goes unnoticed
STOP_SECONDS = 1.5  # for the engine to reach its next report, once the job is no longer ours

log = structlog.get_logger()


class LeaseLostError(Exception):
    """The job was canceled, deleted or given to another worker."""


class JobResult(NamedTuple):
    result: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]
    """Each can be fetched by itself."""
    files: Mapping[str, bytes] = {}
    """The same, but stored as they are."""
    spare_work: Callable[[], None] | None = None
    """To do once the job has ended, unless another job waits."""


class Lease:
    """Keeps an attempt's lease, and stores its progress and ensemble as they come.

    A thread does the writing, so that the engine never waits for Redis. The engine takes `report`
    as its progress callback, and the lease itself as the keeper of its parts.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.store, self.attempt, self.job = attempt.store, attempt, attempt.job
        self.task = attempt.task.name if attempt.task else ""
        """Its name, if this is one task among others."""
        self.files = AttemptFiles(attempt)
        self.parts: dict[str, Part] = {}
        self._unsaved: list[str] = []
        self._news = self._told = (self.job.stage, self.job.progress)
        self._seconds: dict[str, float] = defaultdict(float, self.job.spent or {})
        self._reported_at = time.monotonic()
        self._lost = False
        self._done = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._keeper.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._keeper.join()

    def check(self) -> None:
        if self._lost:
            raise LeaseLostError

    def report(self, stage: str, done: float) -> None:
        self.check()
        if not self.task:  # Redis counts a round's progress
            self._clock()
            self._news = stage, max(done, self._news[1])

    def get(self, part: str) -> Part | None:
        return self.parts.get(part)

    def __setitem__(self, part: str, members: Part) -> None:
        self.parts[part] = members
        self._unsaved.append(part)

    def succeed(self, outcome: JobResult) -> None:
        self.report("storing", 0.0)
        packed = {name: pack(array) for name, array in outcome.arrays.items()}
        extent = sizes.measure(outcome.arrays, chain(*self.parts.values()))
        parts = self._pack_unsaved()
        self._clock()  # even with the lease lost we go on, for the store to trash our blobs
        if self.job.started_at:
            self._seconds["queued"] = (self.job.started_at - self.job.created_at).total_seconds()
        counts = {} if self.job.kind == DRAWING else stage_times.to_counts(self._seconds)
        if not self.attempt.succeed(
            outcome.result,
            packed | dict(outcome.files),
            extent=extent,
            parts=parts,
            files=self.files.changes,
            counts=counts,
        ):
            raise LeaseLostError

    def advance(self, onward: Mapping[str, Any] | None) -> None:
        """End with a round of tasks, or as a task that is done."""
        if not self.attempt.advance(self._pack_unsaved(), self.files.changes, onward):
            raise LeaseLostError

    def stage_seconds(self) -> Mapping[str, float]:
        self._clock()
        return self._seconds

    def _clock(self) -> None:
        now = time.monotonic()
        self._seconds[self._news[0]] += now - self._reported_at
        self._reported_at = now

    def _pack_unsaved(self) -> dict[str, bytes]:
        return {part: pack_part(self.parts[part]) for part in list(self._unsaved)}

    def _keep(self) -> None:
        period = min(RENEW_SECONDS, self.store.settings.lease / 5)
        renewed_at = time.monotonic()
        while not self._done.wait(NEWS_SECONDS):
            if self._news == self._told and time.monotonic() - renewed_at < period:
                continue
            renewed_at = time.monotonic()
            if not self._renew():
                self._stop_engine()
                return

    def _renew(self) -> bool:
        news = self._news
        try:
            parts = self._pack_unsaved()
            kept = self.attempt.renew(None if news == self._told else news, parts)
        except (RedisError, MemoryError) as error:
            log.warning("lease not renewed", job_id=self.job.id, error=repr(error))
            return True
        self._told = news
        del self._unsaved[: len(parts)]  # only now, so that `succeed` never leaves one out
        return kept

    def _stop_engine(self) -> None:
        self._lost = True
        if not self._done.wait(STOP_SECONDS):
            # Nothing interrupts a kernel. The pool replaces this process at once.
            log.info("ending a process that still works on a lost job", job_id=self.job.id)
            os._exit(1)
