"""How kernels are compiled."""
# mypy: allow-untyped-calls

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from segfuse._runtime.kernel_cache import KernelCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])

NO_CACHE = "happens in every run: set NUMBA_CACHE_DIR to a folder that can be written to"
OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(Function, cached(_Kernel(function, nogil=True)))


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
        super().__init__(function, targetoptions=OPTIONS | options, pipeline_class=_Compiler)

    def enable_caching(self) -> None:
        self._cache = KernelCache(self.py_func)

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


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Optimising the entry for Python would take a tenth of the time, and gain nothing."""
        for function in module.functions:
            if module.name == "wrapper" and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _Compiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: None, *others: Any) -> None:
        library: Any = _Library(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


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
