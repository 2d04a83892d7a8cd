"""Taking jobs soon after a first start, when compiling every kernel would take a minute."""

import os
from typing import Any

import numpy as np
from celery.platforms import set_pdeathsig
from numba.core import event

import segfuse
from segfuse_worker import runners


class _NotCached(BaseException):
    """No `Exception`, which the engine might take for the fault of an input."""


class _OnlyCached(event.Listener):
    def on_start(self, started: Any) -> None:
        raise _NotCached

    def on_end(self, ended: Any) -> None:
        pass


def warm_up_quickly() -> bool:
    """Compile what a default job needs, and load the rest. False if the cache lacks some of it."""
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    _ = segfuse.segment(noise).boundaries
    try:
        with event.install_listener("numba:compile", _OnlyCached()):
            runners.warm_up()
    except _NotCached:
        return False
    return True


def fill_cache() -> None:
    """For a process of its own. A job that needs a kernel sooner compiles it for itself."""
    set_pdeathsig("SIGKILL")
    os.nice(19)
    runners.warm_up()
