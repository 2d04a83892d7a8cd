"""How kernels are compiled and cached."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

NO_CACHE = "happens in every run: set NUMBA_CACHE_DIR to a folder that can be written to"
IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(Function, cached(_dispatcher(function, nogil=True)))


def cached(compiled: Any) -> Any:
    """Make a dispatcher, the CPU's or a GPU's, keep what it compiles on disk."""
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        compiled.enable_caching()
        # Numba watches only the kernel's own file, and would keep what it took from an edited one.
        compiled._cache._cache_file._source_stamp = _digest_with_imports(compiled.__module__)
    return compiled


def inline(function: Function) -> Function:
    """Compile a step of a kernel. It cannot allocate, and so never counts references."""
    return cast(Function, _dispatcher(function, forceinline=True, _nrt=False))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view for a kernel, which would otherwise compile twice: for writable arrays and others."""
    view = array.view()
    view.flags.writeable = False
    return view


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    with _jit_enabled():
        dispatcher: Any = numba.njit(error_model="numpy", **options)(function)
    dispatcher.compile = _jit_enabled()(dispatcher.compile)
    return dispatcher


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for the caller's own code: Python has no SIMD, and other integers."""
    config: Any = numba.config
    with global_compiler_lock:
        was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = was_disabled


@cache
def _digest_with_imports(module: str) -> bytes:
    """A hash of a module and of all in its package that it imports, directly or not."""
    package = module.partition(".")[0] + "."
    names, digest = [module], hashlib.sha256()
    for name in names:
        source, imported = _source_and_imports(name)
        digest.update(source)
        names += [n for n in imported if n.startswith(package) and n not in names]
    return digest.digest()


@cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    """From the text, since a constant does not know where it was defined."""
    source, names = Path(sys.modules[module].__file__ or "").read_bytes(), set()
    for origin, listed in IMPORT.findall(source.decode()):
        names |= {origin, *(f"{origin}.{n}".lstrip(".") for n in re.findall(r"[\w.]+", listed))}
    return source, sorted(name for name in names if name in sys.modules)


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.given and dispatcher.__module__.startswith("segfuse."):
            self.given = True
            logging.getLogger("segfuse").info(
                "Compiling kernels for this CPU. It takes up to a minute, and %s.",
                "happens only once" if dispatcher.stats.cache_path else NO_CACHE,
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
