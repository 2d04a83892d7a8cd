"""Jobs that their caller has no handle on, and so could not stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Any, TypeVar

from segfuse import Progress
from segfuse_client.calls import Pending, resolved
from segfuse_client.connection import PROMPTLY
from segfuse_client.errors import JobCanceledError
from segfuse_client.job import Job
from segfuse_client.modes import Async, Mode, Sync, Work

Result = TypeVar("Result")
T = TypeVar("T")


async def complete(
    mode: Sync | Async,
    submit: Work[Job[Result, Mode]],
    use: Callable[[Job[Result, Mode]], Work[T]],
    *,
    keep: bool,
) -> T:
    """Makes a job, uses it and deletes it. Only one that has ended can be kept."""
    job = await mode.acquire(submit, _discard)
    try:
        return await use(job)
    finally:
        if not (keep and job.state.ended):
            await mode.shield(_discard(job))


async def finish(
    mode: Sync | Async,
    submit: Callable[[], Pending[Job[Result, Mode]]],
    progress: Progress | None = None,
    *,
    keep: bool = True,
) -> Result:
    """The result of the job that a call of the client submits."""
    return await complete(mode, resolved(submit()), lambda job: job._follow(progress), keep=keep)


async def _discard(job: Job[Any, Mode]) -> None:
    await resolved(job.discard())


class Outstanding:
    """The jobs of a batch. A thread cannot be canceled, but it wakes when its job is deleted."""

    def __init__(self, mode: Sync | Async) -> None:
        self._mode = mode
        self._jobs: set[Job[Any, Any]] = set()
        self._changed, self._holders, self._is_abandoned = Condition(), 0, False

    async def complete(
        self,
        submit: Callable[[], Work[Job[Result, Mode]]],
        use: Callable[[Job[Result, Mode]], Work[T]],
        *,
        keep: bool = False,
    ) -> T:
        async def hold(job: Job[Result, Mode]) -> T:
            with self._changed:
                self._check_running()
                self._jobs.add(job)
            try:
                return await use(job)
            finally:
                with self._changed:
                    self._jobs.discard(job)

        with self._counted():
            return await complete(self._mode, submit(), hold, keep=keep)

    async def abandon(self) -> None:
        """Delete the jobs. Wait a little for those still being made."""
        with self._changed:
            self._is_abandoned, jobs = True, list(self._jobs)
        for job in jobs:
            await _discard(job)
        await self._mode.compute(self._await_holders)

    def _await_holders(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._holders, PROMPTLY)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._changed:
            self._check_running()
            self._holders += 1
        try:
            yield
        finally:
            with self._changed:
                self._holders -= 1
                self._changed.notify_all()

    def _check_running(self) -> None:
        if self._is_abandoned:
            raise JobCanceledError("the batch was stopped")
