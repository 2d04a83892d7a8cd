"""Keeping BLAS on the caller's thread: on thin matrices its own threads only spin."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from threading import Lock
from typing import Any

import numpy  # noqa: F401 - the controller sees only the libraries that are loaded
from threadpoolctl import ThreadpoolController


class _OneThread:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._limit, self._lock, self._callers = ExitStack(), Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._callers == 0:
                self._limit.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if self._callers == 0:
                    self._limit.close()


one_blas_thread = _OneThread()
