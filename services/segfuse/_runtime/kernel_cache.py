"""Keeping compiled kernels on disk: never stale, and quick to load."""
# mypy: allow-untyped-calls

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime.nrt import rtsys

from segfuse._runtime import ahead

IMPORT = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)


def cached(compiled: Any) -> Any:
    """Make a dispatcher, the CPU's or a GPU's, keep what it compiles on disk."""
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        compiled.enable_caching()
        # Numba watches only the kernel's own file, and would keep what it took from an edited one.
        kept, stamp = compiled._cache, _digest_with_imports(compiled.__module__)
        kept._cache_file = _Files(kept.cache_path, kept._impl.filename_base, stamp)
    return compiled


class _Files(caching.IndexDataCacheFile):
    """Numba writes the index first, so after a race or a kill it may point at other code."""

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._source_stamp, key, code))

    def load(self, key: Any) -> Any:
        found = super().load(key)
        return found[2] if found and found[:2] == (self._source_stamp, key) else None


class _Contents(caching.CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        """Less its steps' modules, which only `print` needs, and which loading would import."""
        return (*super().reduce(compiled)[:-1], ())


class KernelCache(caching.FunctionCache):
    _impl_class = _Contents

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, and SciPy: a third of a short run."""
        rtsys.initialize(context)
        load = partial(self._load_overload, signature, context)
        found = load()
        has_come = found is None and ahead.is_compiled_elsewhere(self._py_func, signature)
        return load() if has_come else found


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
