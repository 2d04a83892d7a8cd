"""Using all cores for work that holds the GIL."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_inherited: list[Any] = []


@contextmanager
def without_collector() -> Iterator[None]:
    """For work that makes millions of objects and no cycles: looking for those costs a tenth."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def in_processes(
    work: Callable[[Item], Answer], items: Sequence[Item], count: int
) -> Iterator[Iterator[Answer]]:
    """Gives the answers in order. With a count under two, the caller does the work.

    The processes are forked on entry, so enter it before any thread starts. They then share the
    items and the loaded kernels, which would cost more to send than most work does.
    """
    if count < 2:
        yield map(work, items)
        return
    gc.freeze()  # or a child's collector would touch every object, and so copy it
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work, items))
    try:
        yield pool.map(_answer, range(len(items)))
    except BrokenExecutor:
        raise OSError(
            "a process was killed, perhaps for lack of memory: use fewer threads"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()


def _start(*task: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    Thread(target=_end_with_parent, daemon=True).start()
    _inherited.extend(task)


def _end_with_parent() -> None:
    """A parent that is killed cannot stop us, and we would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _answer(number: int) -> Any:
    work, items = _inherited
    return work(items[number])
