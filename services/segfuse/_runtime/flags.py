"""Flags by which one thread in a kernel tells another that what it wrote can be read."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

_operation: Callable[[Any], Callable[..., Any]] = intrinsic


@_operation
def release(typing: Any, flags: Any, place: Any, value: Any) -> Any:
    """`flags[place] = value`, after all that this thread has written."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(
            values[2], _address(context, builder, flags, *values[:2]), "release", 1
        )

    return types.void(flags, types.intp, types.uint8), build


@_operation
def acquire(typing: Any, flags: Any, place: Any) -> Any:
    """`flags[place]`, before all that this thread goes on to read."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_address(context, builder, flags, *values), "acquire", 1)

    return types.uint8(flags, types.intp), build


def _address(context: Any, builder: Any, kind: Any, flags: Any, place: Any) -> Any:
    assert (kind.dtype, kind.layout) == (types.uint8, "C")
    return builder.gep(context.make_array(kind)(context, builder, flags).data, [place])
