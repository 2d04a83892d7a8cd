"""The table of segmentation methods."""

from collections.abc import Mapping
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Literal

from segfuse._runtime.devices import Device, is_cuda
from segfuse.core.options import parse_options
from segfuse.errors import InputError
from segfuse.methods.deep import DEEP, DeepOptions
from segfuse.methods.factorisation import FASTCON, NMF, NmfOptions
from segfuse.methods.fmbfm import FMBFM, FmbfmOptions
from segfuse.methods.hierarchy import HIERARCHY
from segfuse.methods.method import Method
from segfuse.methods.tiling import is_tiled

MethodName = Literal["hierarchy", "deep", "fmbfm", "nmf", "fastcon"]
DEFAULT_METHOD: MethodName = "hierarchy"
METHODS: Mapping[str, Method] = {
    "hierarchy": HIERARCHY,
    "deep": DEEP,
    "fmbfm": FMBFM,
    "nmf": NMF,
    "fastcon": FASTCON,
}
METHOD_OPTIONS = {name: method.options for name, method in METHODS.items()}


class SegmentOptions(DeepOptions, FmbfmOptions, NmfOptions, total=False):
    """The keywords of all methods together, for type checkers and editors."""


def parse_method_options(method: str, values: Mapping[str, object]) -> SegmentOptions:
    """The checked options of a method; an `InputError` if it or any of them is wrong."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: the methods are {', '.join(METHODS)}")
    if is_tiled(values):
        raise InputError(
            "working_size='full' is only for the method hierarchy, as it segments an image: "
            "give a number here"
        )
    return parse_options(METHODS[method].options, values)


def missing(method: str) -> str | None:
    """How to install what a method lacks here. None if it can run."""
    if all(map(find_spec, METHODS[method].requires)):
        return None
    return (
        f"the method {method} needs the extra segfuse[{method}]: "
        f"in segfuse's folder, run pip install '.[{method}]'"
    )


def check_device(method: str, device: Device) -> None:
    """An `InputError` if a method never runs on a device, and a `ModelError` if it cannot here."""
    if not is_cuda(device):
        return
    if not (require := METHODS[method].require_cuda):
        able = " and ".join(name for name, each in METHODS.items() if each.require_cuda)
        raise InputError(f"{method} runs only on the CPU: the device cuda is for {able}")
    resolve_name(require)()
