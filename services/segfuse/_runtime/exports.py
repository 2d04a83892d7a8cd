"""Packages that import what they export only when it is asked for, so that programs start soon."""

import ast
import sys
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import RLock
from typing import Any


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Its `__getattr__` and `__dir__`, from the imports that it shows to type checkers."""
    module = sys.modules[package]
    origins = {
        alias.name: node.module or ""
        for block in ast.parse(Path(module.__file__ or "").read_bytes()).body
        if isinstance(block, ast.If)
        for node in block.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    # Threads that import NumPy by different ways see it half made. An inner package has no lock,
    # since modules ask for its names while they are imported, and could so wait for each other.
    in_turn = nullcontext() if "." in package else RLock()

    def load(name: str) -> Any:
        with in_turn:
            if name in origins:
                setattr(module, name, getattr(import_module(origins[name]), name))
            elif name.isidentifier() and find_spec(f"{package}.{name}"):
                import_module(f"{package}.{name}")
            else:
                raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(module, name)

    return load, lambda: sorted({*vars(module), *origins})
