"""What numba lacks, in portable LLVM IR: vectors of 16 elements, and atomic loads and stores.

Rows of 32 channels are too short for the auto-vectoriser, which cannot keep sums in registers
across them. LLVM splits these vectors into whatever the CPU has, down to scalars.
"""

from __future__ import annotations

import operator
from typing import Any, Callable, Iterable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from wavenet.system.arrays import VECTOR_SIZE

_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_SIZE)
_INTEGERS = ir.VectorType(_INT32, VECTOR_SIZE)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * VECTOR_SIZE)


class Vector(types.Type):
    def __init__(self, name: str, layout: ir.VectorType) -> None:
        super().__init__(name)
        self.layout = layout


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.layout)


floats = Vector("floats", _FLOATS)
integers = Vector("integers", _INTEGERS)
pairs = Vector("pairs", _PAIRS)  # Two 16-bit integers in each element.


def _address(context: Any, builder: Any, signature: Any, args: Any, layout: ir.Type) -> Any:
    """Return the address of `array[index]`, the first two arguments, without any check."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, layout.as_pointer())


def _pick(builder: Any, vector: Any, elements: Iterable[int]) -> Any:
    indices = [_INT32(element) for element in elements]
    mask = ir.VectorType(_INT32, len(indices))(indices)
    return builder.shuffle_vector(vector, vector.type(ir.Undefined), mask)


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, VECTOR_SIZE)(ir.Undefined)
    return _pick(builder, builder.insert_element(empty, value, _INT32(0)), [0] * VECTOR_SIZE)


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """Load the vector at `array[index]`: floats from float32, and pairs from int8."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        layout = ir.VectorType(ir.IntType(8), 2 * VECTOR_SIZE)
        narrow = builder.load(_address(context, builder, signature, args, layout), align=1)
        return builder.sext(narrow, _PAIRS)

    return {types.float32: floats, types.int8: pairs}[array.dtype](array, index), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store floats into float32 or, rounded to 16 bits and two to an element, into int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[2]
        if array.dtype == types.int32:
            # Adding this leaves the nearest integer in the low bits, on any CPU.
            shifted = builder.fadd(value, _FLOATS([ir.FloatType()(1.5 * 2**23)] * VECTOR_SIZE))
            narrow = ir.VectorType(ir.IntType(16), VECTOR_SIZE)
            value = builder.trunc(builder.bitcast(shifted, _INTEGERS), narrow)
        builder.store(value, _address(context, builder, signature, args, value.type), align=4)

    return types.void(array, index, floats), generate


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    """Return a float in every element, or the pair that an int32 holds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if value == types.int32:
            return builder.bitcast(_broadcast(builder, args[0]), _PAIRS)
        return _broadcast(builder, context.cast(builder, args[0], value, types.float32))

    return (pairs if value == types.int32 else floats)(value), generate


@intrinsic
def empty_sum(_typing: Any, weights: Any) -> Any:
    """Return zeros of the kind in which products with `weights` are summed."""
    kind = floats if weights.dtype == types.float32 else integers
    return kind(weights), lambda *_: kind.layout(None)


def _cpu_features(context: Any) -> list[str]:
    return context.codegen().magic_tuple()[2].split(",")


def _pair_products(context: Any, builder: Any, a: Any, b: Any) -> Any:
    """Return each element's two products, added."""
    features = _cpu_features(context)
    # LLVM finds these instructions in the portable form below only some of the time.
    if "+avx512bw" in features:
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", _INTEGERS, a, b)
    if "+avx2" in features:
        result = ir.VectorType(_INT32, VECTOR_SIZE // 2)
        low, high = (
            _call(
                builder,
                "llvm.x86.avx2.pmadd.wd",
                result,
                *(_pick(builder, v, part) for v in (a, b)),
            )
            for part in (range(VECTOR_SIZE), range(VECTOR_SIZE, 2 * VECTOR_SIZE))
        )
        return builder.shuffle_vector(low, high, _INTEGERS([_INT32(i) for i in range(VECTOR_SIZE)]))
    wide = ir.VectorType(_INT32, 2 * VECTOR_SIZE)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    return builder.add(*(_pick(builder, products, range(k, 2 * VECTOR_SIZE, 2)) for k in (0, 1)))


def _fused(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{VECTOR_SIZE}f32", _FLOATS, a, b, total)


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, total: Any) -> Any:
    return floats(floats, floats, floats), lambda _c, builder, _s, args: _fused(builder, *args)


@intrinsic
def add_two_products(_typing: Any, total: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return total + a x b + c x d: floats onto floats, or pairs onto integers."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        before, a, b, c, d = args
        if total == floats:
            return _fused(builder, c, d, _fused(builder, a, b, before))
        first = _pair_products(context, builder, a, b)
        if "+avx512vnni" not in _cpu_features(context):
            return builder.add(builder.add(before, first), _pair_products(context, builder, c, d))
        # VNNI multiplies and adds at once, but slowly. Kept off the total, it waits for nothing.
        factors = (builder.bitcast(factor, _INTEGERS) for factor in (c, d))
        both = _call(builder, "llvm.x86.avx512.vpdpwssd.512", _INTEGERS, first, *factors)
        return builder.add(before, both)

    factor = floats if total == floats else pairs
    return total(total, factor, factor, factor, factor), generate


@intrinsic
def as_floats(_typing: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return args[0] if vector == floats else builder.sitofp(args[0], _FLOATS)

    return floats(vector), generate


@intrinsic
def publish(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Store an int64 so that a thread which `observe`s it also sees all that was written before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, args[2].type)
        builder.store_atomic(args[2], address, "release", 8)

    return types.void(array, index, types.int64), generate


@intrinsic
def observe(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(64))
        return builder.load_atomic(address, "acquire", 8)

    return types.int64(array, index), generate


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def largest_element(_typing: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = args[0]
        while value.type.count > 1:
            half = value.type.count // 2
            halves = (_pick(builder, value, range(k, k + half)) for k in (0, half))
            value = _larger(builder, *halves)
        return builder.extract_element(value, _INT32(0))

    return types.float32(floats), generate


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_typing: Any, a: Any, b: Any) -> Any:
        return floats(floats, floats), lambda _c, builder, _s, args: emit(builder, *args)

    return operation


minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _elementwise(_larger)


def _overload(symbol: Any, operation: Any) -> None:
    @overload(symbol, strict=False)
    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if a == floats and b == floats else None


_overload(operator.add, _elementwise(ir.IRBuilder.fadd))
_overload(operator.mul, _elementwise(ir.IRBuilder.fmul))
_overload(operator.truediv, _elementwise(ir.IRBuilder.fdiv))
