"""How kernels are compiled and cached."""

import hashlib
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    compiled: Any = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    # Numba watches only the kernel's own file, and would keep code inlined from an edited one.
    compiled._cache._cache_file._source_stamp = _digest_with_imports(function.__module__)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a step of a kernel. It cannot allocate, and so never counts references."""
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view for a kernel, which would otherwise compile twice: for writable arrays and others."""
    view = array.view()
    view.flags.writeable = False
    return view


def _digest_with_imports(module: str) -> bytes:
    """A hash of a module and of all in its package that it takes functions or classes from."""
    package = module.partition(".")[0] + "."
    names, digest = [module], hashlib.sha256()
    for name in names:
        digest.update(Path(sys.modules[name].__file__ or "").read_bytes())
        origins = {
            str(getattr(used, "__module__", "")) for used in vars(sys.modules[name]).values()
        }
        names += sorted(n for n in origins if n.startswith(package) and n not in names)
    return digest.digest()


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("segfuse."):
            self.given = True
            logging.getLogger("segfuse").info(
                "Compiling kernels for this CPU. It takes up to a minute, and happens only once."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
