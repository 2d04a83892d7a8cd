"""The Celery task. Whatever goes wrong in it, the job's record is told or its lease runs out.

It learns of its pool through the app's configuration, which also reaches a spawned process.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import structlog
from billiard.exceptions import TimeLimitExceeded
from celery import current_app, shared_task, signals
from redis import RedisError
from structlog.contextvars import bound_contextvars

from segfuse import InputError, ModelError
from segfuse_shared.attempts import Attempt
from segfuse_shared.blobs import BlobStoreError
from segfuse_shared.broker import RUN_TASK
from segfuse_shared.jobs import Failure, Queue
from segfuse_shared.logs import configure_logging
from segfuse_shared.settings import Settings
from segfuse_shared.store import GoneError, LostBlobError, Store
from segfuse_worker.lease import Lease, LeaseLostError
from segfuse_worker.rounds import take_step
from segfuse_worker.runners import RUNNERS

SMALLER = "try a smaller image or working size"
DROPPED = "job dropped: canceled, deleted or taken over"
GONE = Failure(code="internal", message="the job that it needs is gone")

log = structlog.get_logger()


@dataclass(frozen=True)
class Pool:
    settings: Settings
    worker: str
    queue: Queue
    processes: int
    threads: int

    @property
    def time_limit(self) -> float:
        settings = self.settings
        return settings.scene_time_limit if self.queue is Queue.SCENE else settings.time_limit

    @property
    def most_drawings(self) -> int | None:
        """Of one key at once. Those of a scene are long, so they leave processes to other keys."""
        return max(1, self.processes // 2) if self.queue is Queue.SCENE else None

    def holder(self, task_id: str) -> str:
        """The name in which a task holds its job."""
        return f"{self.worker}/{task_id}"


@cache
def _store(settings: Settings, *, patient: bool) -> Store:
    return Store(settings, patient=patient)


def _set_up_process(**details: object) -> None:
    """A forked process has inherited this. A spawned one has not."""
    configure_logging(current_app.conf.pool.settings)
    cv2.setNumThreads(0)


def run(task: Any, *unused: object) -> None:
    """Run the job or task whose turn it is. A message of format 1 names a job: that is ignored."""
    pool: Pool = task.app.conf.pool
    store, holder = _store(pool.settings, patient=True), pool.holder(task.request.id)
    try:
        if attempt := Attempt.claim(store, pool.queue, holder, pool.most_drawings):
            with bound_contextvars(job_id=attempt.job.id):
                _run(attempt, holder, pool.threads)
    except RedisError as error:
        log.warning("job left to its lease: Redis does not answer", error=str(error))


def on_failure(task: Any, error: BaseException, task_id: str, *details: object) -> None:
    """Runs in the pool's parent, when a process has died or was killed at the time limit."""
    pool: Pool = task.app.conf.pool
    too_slow = Failure(
        code="time", message=f"it ran past the limit of {pool.time_limit:g} s: {SMALLER}"
    )
    with suppress(RedisError):
        _store(pool.settings, patient=False).release(
            pool.holder(task_id),
            too_slow if isinstance(error, TimeLimitExceeded) else "process_died",
        )


signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps our log format
signals.worker_process_init.connect(_set_up_process)
shared_task(name=RUN_TASK, bind=True, on_failure=on_failure)(run)


def _run(attempt: Attempt, holder: str, threads: int) -> None:
    started = time.monotonic()
    if attempt.task:
        log.info("task started", stage=attempt.job.stage, task=attempt.task.name)
    else:
        log.info("job started", kind=attempt.job.kind, attempt=attempt.job.attempts)
    try:
        with Lease(attempt) as lease:
            result = take_step(lease, RUNNERS[attempt.job.kind], threads)
    except (LeaseLostError, GoneError):
        log.info(DROPPED)
        attempt.fail(GONE)  # which ends a drawing whose job has expired, and nothing else
    except BlobStoreError as error:
        log.warning("job put off", cause=str(error))
        attempt.store.release(holder, "blob_store")
    except RedisError:
        raise
    except Exception as error:
        failure = _failure(error)
        is_ours = failure.code in ("internal", "model")  # for the operator to mend, not the client
        if attempt.fail(failure):
            log.error("job failed", code=failure.code, exc_info=is_ours)
        else:  # what it needed was removed before it learned that it had lost the job
            log.info(DROPPED)
    else:
        event = "job succeeded" if result else "task done" if lease.task else "job spread"
        log.info(event, seconds=round(time.monotonic() - started, 3))
        if result and result.spare_work:
            _do_if_idle(attempt, result.spare_work)


def _do_if_idle(attempt: Attempt, work: Callable[[], None]) -> None:
    try:
        if not attempt.store.has_backlog(attempt.job.queue):
            work()
    except Exception as error:  # the job has succeeded, and a MemoryError would stop the worker
        log.warning("spare work left undone", error=repr(error))


def _failure(error: Exception) -> Failure:
    if isinstance(error, InputError):
        return Failure(code="input", message=str(error))
    if isinstance(error, ModelError):
        return Failure(code="model", message=str(error))
    if isinstance(error, LostBlobError):
        return Failure(code="internal", message=str(error))
    if isinstance(error, MemoryError) or getattr(error, "code", None) == cv2.Error.StsNoMem:
        return Failure(code="memory", message=f"the worker ran out of memory: {SMALLER}")
    message = f"an unexpected {type(error).__name__}: the worker's log has the details"
    return Failure(code="internal", message=message)
