"""Spreading a job over the workers, in rounds of tasks.

A job's runner may end with a `Round` in place of a result. Its process is then free, and each task
goes to whichever worker asks next, with a lease and attempts of its own. Steps share no memory:
they pass on what they make in the lease's files, or as parts of an ensemble.
"""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from segfuse_shared.pieces import reading_inputs
from segfuse_worker.lease import JobResult, Lease

T = TypeVar("T")
Step = Callable[[Lease, int], "JobResult | Round | None"]
"""Takes the lease, and how many threads it may use."""
S = TypeVar("S", bound=Step)

IDLE_SECONDS = 10  # for which a process keeps what it has made for a job's tasks

_steps: dict[str, Step] = {}
_made: dict[tuple[str, object], Any] = {}
_forgetting = threading.Timer(0, _made.clear)


class Round(NamedTuple):
    """Tasks that any workers may do at once, and what follows them."""

    stage: str
    step: Callable[[Lease, int], None]
    """Does the task whose name is `lease.task`."""
    tasks: Iterable[str]
    """Their names, in the order in which to start them."""
    then: Callable[[Lease, int], "JobResult | Round"]
    until: float
    """The job's progress once they are done."""
    parents: Mapping[str, str] = {}
    """For some tasks, the one that must wait for it."""


def step(function: S) -> S:
    """Let a round name this function, so that any worker finds it."""
    _steps[_name(function)] = function
    return function


def per_job(make: Callable[[Lease], T]) -> Callable[[Lease], T]:
    """Keep a function's value for as long as this process goes on with tasks of the same job."""

    @wraps(make)
    def made(lease: Lease) -> T:
        value: T | None = _made.get((lease.job.id, make))
        if value is None:
            value = _made[lease.job.id, make] = make(lease)
        return value

    return made


def take_step(lease: Lease, runner: Step, threads: int) -> JobResult | None:
    """Do the attempt's task or, without one, start its job. Gives any result that ended the job."""
    global _forgetting
    _forgetting.cancel()
    if any(job_id != lease.job.id for job_id, _ in list(_made)):
        _made.clear()
    task, goes_on = lease.attempt.task, False
    try:
        with reading_inputs():
            outcome = (_steps[task.step] if task else runner)(lease, threads)
        if isinstance(outcome, JobResult):
            lease.succeed(outcome)
        else:
            lease.advance(outcome and _encoded(outcome, lease))
            goes_on = True
    finally:
        if not goes_on:
            _made.clear()
    if _made:
        _forgetting = threading.Timer(IDLE_SECONDS, _made.clear)
        _forgetting.daemon = True
        _forgetting.start()
    return outcome if isinstance(outcome, JobResult) else None


def _encoded(onward: Round, lease: Lease) -> dict[str, Any]:
    return onward._asdict() | {
        "step": _name(onward.step),
        "then": _name(onward.then),
        "tasks": list(onward.tasks),
        "spent": json.dumps(lease.stage_seconds()),
    }


def _name(function: Callable[..., object]) -> str:
    return f"{function.__module__}.{function.__name__}"
