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
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import Any

import numba

from segfuse._runtime.cores import available_cores

types: Any = numba.types

CALLS = Path(__file__).with_suffix(".jsonl")
MOST_HELPERS = 4  # each takes a second to start
HELPER = f"from {__name__} import help_compile; help_compile()"

_asked: dict[str, Future[None]] = {}
os.register_at_fork(after_in_child=_asked.clear)  # no thread there would end them


def is_compiled_elsewhere(kernel: Callable[..., Any], signature: Iterable[Any]) -> bool:
    """For a kernel that the cache lacks: whether a helper took it. If so, this waits for it."""
    call = call_as_text(kernel, signature)
    if call == _calls()[0] and not _asked:
        _start_helpers()
    if call not in _asked or _asked[call].cancel():
        return False
    _asked[call].result()
    return True


def call_as_text(kernel: Callable[..., Any], signature: Iterable[Any]) -> str:
    return json.dumps([_name(kernel), *map(_described, signature)])


def help_compile() -> None:
    """A helper's life: it compiles each call that it reads, and ends with its input."""
    for call in sys.stdin:
        name, *described = json.loads(call)
        resolve_name(name).compile(tuple(map(_type, described)))
        os.write(sys.stdout.fileno(), b"\n")


@cache
def _calls() -> list[str]:
    return CALLS.read_text().splitlines()


def _start_helpers() -> None:
    """Not with multiprocessing, which forks our threads or runs the caller's script again."""
    _asked.update({call: Future() for call in reversed(_calls()[1:])})
    pending = iter(list(_asked.items()))  # a list's iterator gives each to one thread only
    command = [sys.executable, "-P", "-c", HELPER]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    for _ in range(min(available_cores() - 1, MOST_HELPERS)):
        with suppress(OSError):
            helper = Popen(command, 0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)
            Thread(target=_feed, args=(helper, pending), daemon=True).start()


def _feed(helper: Any, pending: Iterable[tuple[str, Future[None]]]) -> None:
    atexit.register(helper.kill)
    with suppress(OSError), helper:
        for call, future in pending:
            if future.set_running_or_notify_cancel():
                try:
                    helper.stdin.write(f"{call}\n".encode())
                    helper.stdout.read(1)
                finally:
                    future.set_result(None)
        helper.kill()  # its input would not end while a fork of ours has it open too
    atexit.unregister(helper.kill)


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
