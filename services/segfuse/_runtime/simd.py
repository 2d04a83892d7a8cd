"""SIMD: sixteen floats as one value in a kernel, which LLVM maps onto whatever vectors the CPU has.

Left to itself it keeps no sums in registers across a loop, unless it may reorder them, and then
the labels would depend on the width of the CPU's vectors.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

SIMD_WIDTH = 16
VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


class SimdVector(types.Type):
    def __init__(self) -> None:
        super().__init__("SimdVector")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdVector) -> None:
        super().__init__(manager, kind, VECTOR)  # type: ignore[no-untyped-call]


_operation: Callable[[Any], Callable[..., Any]] = intrinsic


@_operation
def load(typing: Any, floats: Any, start: Any) -> Any:
    """`floats[start : start + SIMD_WIDTH]` of a contiguous array, counted as if it were flat."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, floats, *values), align=4, typ=VECTOR)

    return SimdVector()(floats, types.intp), build


@_operation
def store(typing: Any, floats: Any, start: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, floats, *values[:2]), align=4)

    return types.void(floats, types.intp, vector), build


@_operation
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(VECTOR(None), values[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * SIMD_WIDTH)

    return SimdVector()(types.float32), build


@_operation
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first * second + addend`, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(VECTOR, [VECTOR] * 3)
        name = f"llvm.fmuladd.v{SIMD_WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return SimdVector()(first, second, addend), build


@_operation
def maximum(typing: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return SimdVector()(first, second), build


@_operation
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        for half in (8, 4, 2, 1):
            sums = builder.fadd(
                sums, _shuffled(builder, sums, [n ^ half for n in range(SIMD_WIDTH)])
            )
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(vector), build


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(order))


def _address(context: Any, builder: Any, kind: Any, floats: Any, start: Any) -> Any:
    assert (kind.dtype, kind.layout) == (types.float32, "C")
    array = context.make_array(kind)(context, builder, floats)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(SIMD_WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), VECTOR.as_pointer())
