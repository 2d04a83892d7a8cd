"""SIMD: sixteen lanes as one value in a kernel, which LLVM maps onto whatever vectors the CPU has.

Left to itself it keeps no sums in registers across a loop, unless it may reorder them, and then
the labels would depend on the width of the CPU's vectors. A lane holds a float32, an int32, or a
pair of int16.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

SIMD_WIDTH = 16
FLOATS = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
INTS = ir.VectorType(ir.IntType(32), SIMD_WIDTH)
PAIRS = ir.VectorType(ir.IntType(16), 2 * SIMD_WIDTH)
VECTORS = {types.float32: FLOATS, types.int32: INTS, types.int16: PAIRS}


class SimdVector(types.Type):
    def __init__(self, dtype: Any = types.float32) -> None:
        super().__init__(f"SimdVector({dtype})")
        self.vector = VECTORS[dtype]


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: SimdVector) -> None:
        super().__init__(manager, kind, kind.vector)  # type: ignore[no-untyped-call]


_operation: Callable[[Any], Callable[..., Any]] = intrinsic


@_operation
def load(typing: Any, array: Any, start: Any) -> Any:
    """Sixteen lanes of a contiguous array, from an item that is counted as if it were flat."""
    loaded = SimdVector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, loaded.vector)
        return builder.load(address, align=2, typ=loaded.vector)

    return loaded(array, types.intp), build


@_operation
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, values, vector.vector), 2)

    return types.void(array, types.intp, SimdVector(array.dtype)), build


@_operation
def splat(typing: Any, number: Any) -> Any:
    """One float in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, values[0])

    return SimdVector()(types.float32), build


@_operation
def broadcast(typing: Any, array: Any, start: Any) -> Any:
    """The first lane of what `load` gives, in every lane."""
    loaded = SimdVector(array.dtype)
    lane = ir.VectorType(loaded.vector.element, loaded.vector.count // SIMD_WIDTH)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, lane)
        bits = builder.bitcast(builder.load(address, align=2, typ=lane), INTS.element)
        return builder.bitcast(_repeated(builder, bits), loaded.vector)

    return loaded(array, types.intp), build


@_operation
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first * second + addend`, lane by lane. Both products of a pair are added to an int32."""

    def of_floats(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS] * 3)
        name = f"llvm.fmuladd.v{SIMD_WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    def of_pairs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """LLVM knows this for x86's pmaddwd, or for VNNI's vpdpwssd."""
        wide = ir.VectorType(INTS.element, PAIRS.count)
        products = builder.mul(*(builder.sext(factor, wide) for factor in values[:2]))
        halves = (_shuffled(builder, products, range(odd, PAIRS.count, 2)) for odd in (0, 1))
        return builder.add(values[2], builder.add(*halves))

    return addend(first, second, addend), of_pairs if first.vector == PAIRS else of_floats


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


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(
        ir.VectorType(value.type, SIMD_WIDTH)(None), value, INTS.element(0)
    )
    return _shuffled(builder, first, [0] * SIMD_WIDTH)


def _shuffled(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, INTS(list(order)))


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Any) -> Any:
    assert kind.layout == "C"
    items, start = context.make_array(kind)(context, builder, values[0]), values[1]
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, items.nitems)
    return builder.bitcast(builder.gep(items.data, [start]), vector.as_pointer())
