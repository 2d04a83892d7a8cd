"""Compiling the default method's kernels on all cores, in a first run.

Numba compiles one kernel at a time, and learns its types only from the first call. So `ahead.jsonl`
lists the calls of a default run, in order. While this process works from the top of the list,
helper processes fill the cache from its end. Whatever they fail to do, this process does itself.
"""

import atexit
import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import IO, Any

import numba

from segfuse._runtime.cores import available_cores

types: Any = numba.types

CALLS = Path(__file__).with_suffix(".jsonl")
MOST_HELPERS = 4  # each takes a second to start
SHARED = "segfuse.core."  # its kernels are no sign of a default run: fusing calls them too
HELPER = f"from {__name__} import help_compile; help_compile()"


class _Helper:
    """Not one of multiprocessing, which forks our threads or runs the caller's script again."""

    def __init__(self, calls: list[str], lock: IO[str]) -> None:
        self._left = calls
        command = [sys.executable, "-P", "-c", HELPER, *calls]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self.process: Any = Popen(command, 0, stdin=lock, stdout=PIPE, stderr=DEVNULL, env=env)
        Thread(target=self.process.wait, daemon=True).start()  # or it would stay as a zombie

    def finishes(self, call: str) -> bool:
        """Whether it has reached a call. If it is at work on that one, this waits."""
        replies = self.process.stdout
        while call in self._left:
            os.set_blocking(replies.fileno(), call == self._left[0])
            if replies.read(1) is None:  # one that has died gives b"", and so reaches every call
                break
            if self._left.pop(0) == call:
                return True
        return False


_helpers: list[_Helper] = []
atexit.register(lambda: [helper.process.kill() for helper in _helpers])


def is_compiled_elsewhere(kernel: Callable[..., Any], signature: Iterable[Any]) -> bool:
    """For a kernel that the cache lacks: whether to look again, since a helper has had it."""
    call = call_as_text(kernel, signature)
    if call in _calls() and not _helpers and not kernel.__module__.startswith(SHARED):
        _start_helpers([each for each in reversed(_calls()) if each != call])
    return any(helper.finishes(call) for helper in _helpers)


def _start_helpers(calls: list[str]) -> None:
    """They hold a lock while they live, or each process of a caller's pool would start its own."""
    count = min(available_cores() - 1, MOST_HELPERS)
    with suppress(ImportError, OSError), CALLS.open() as lock:
        import fcntl  # Windows lacks it, and goes without helpers

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.register_at_fork(after_in_child=_helpers.clear)
        _helpers.extend(_Helper(calls[number::count], lock) for number in range(count))


def call_as_text(kernel: Callable[..., Any], signature: Iterable[Any]) -> str:
    return json.dumps([_name(kernel), *map(_described, signature)])


def help_compile() -> None:
    """A helper's life: it replies after each call, which ends it if its parent has gone."""
    _calls().clear()  # so that it starts no helpers of its own
    for call in sys.argv[1:]:
        name, *described = json.loads(call)
        resolve_name(name).compile(tuple(map(_type, described)))
        os.write(sys.stdout.fileno(), b"\n")


@cache
def _calls() -> list[str]:
    return CALLS.read_text().splitlines()


def _name(named: Any) -> str:
    return f"{named.__module__}:{named.__qualname__}"


def _described(kind: Any) -> Any:
    """A Numba type as JSON. An array is its dtype, dimensions, layout, and `r` or `w`."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout} {'w' if kind.mutable else 'r'}"
    if isinstance(kind, types.BaseNamedTuple):
        return {_name(kind.instance_class): list(map(_described, kind.types))}
    return list(map(_described, kind.types)) if isinstance(kind, types.BaseTuple) else str(kind)


def _type(described: Any) -> Any:
    if isinstance(described, list):
        return types.BaseTuple.from_types(list(map(_type, described)))
    if isinstance(described, dict):
        [(name, fields)] = described.items()
        return types.BaseTuple.from_types(list(map(_type, fields)), resolve_name(name))
    if " " not in described:
        return getattr(types, described)
    dtype, dimensions, layout, access = described.split()
    return types.Array(_type(dtype), int(dimensions), layout, readonly=access == "r")
