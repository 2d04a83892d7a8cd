"""How kernels are compiled and cached."""

import gc
import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

from segfuse._runtime import ahead

Function = TypeVar("Function", bound=Callable[..., Any])

NO_CACHE = "happens in every run: set NUMBA_CACHE_DIR to a folder that can be written to"
IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)
OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(Function, cached(_Kernel(function, nogil=True)))


def cached(compiled: Any) -> Any:
    """Make a dispatcher, the CPU's or a GPU's, keep what it compiles on disk."""
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        compiled.enable_caching()
        # Numba watches only the kernel's own file, and would keep what it took from an edited one.
        kept, stamp = compiled._cache, _digest_with_imports(compiled.__module__)
        kept._cache_file = _Files(kept.cache_path, kept._impl.filename_base, stamp)  # type: ignore[no-untyped-call]
    return compiled


def inline(function: Function) -> Function:
    """Compile a step of a kernel. It cannot allocate, and so never counts references."""
    return cast(Function, _Step(function, forceinline=True, no_cpython_wrapper=True, _nrt=False))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view for a kernel, which would otherwise compile twice: for writable arrays and others."""
    view = array.view()
    view.flags.writeable = False
    return view


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=OPTIONS | options)

    def enable_caching(self) -> None:
        self._cache = _Cache(self.py_func)  # type: ignore[no-untyped-call]

    def compile(self, signature: Any) -> Any:
        with _compiling():
            return super().compile(signature)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search all installed packages for extensions, and import them."""


class _Step(_Kernel):
    """Has no entry for Python, which takes longer to compile than the step. Tests get a twin."""

    def __call__(self, *arguments: Any) -> Any:
        return self._twin(*arguments)

    @cached_property
    def _twin(self) -> Any:
        return _Kernel(self.py_func)


class _Files(caching.IndexDataCacheFile):
    """Numba writes the index first, so after a race or a kill it may point at other code."""

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._source_stamp, key, code))  # type: ignore[no-untyped-call]

    def load(self, key: Any) -> Any:
        found = super().load(key)  # type: ignore[no-untyped-call]
        return found[2] if found and found[:2] == (self._source_stamp, key) else None


class _Contents(caching.CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        """Less its steps' modules, which only `print` needs, and which loading would import."""
        return (*super().reduce(compiled)[:-1], ())  # type: ignore[no-untyped-call]


class _Cache(caching.FunctionCache):
    _impl_class = _Contents

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, and SciPy: a third of a short run."""
        rtsys.initialize(context)
        load = partial(self._load_overload, signature, context)
        found = load()
        has_come = found is None and ahead.is_compiled_elsewhere(self._py_func, signature)
        return load() if has_come else found


@contextmanager
def _compiling() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for the caller's own code: Python has no SIMD, and other integers.

    The garbage collector would add a tenth to the time.
    """
    config: Any = numba.config
    with global_compiler_lock:
        was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            config.DISABLE_JIT = was_disabled
            if was_collecting:
                gc.enable()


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
