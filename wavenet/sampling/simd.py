"""Vectors of 16 floats for numba, in portable LLVM IR.

Rows of 32 channels are too short for the auto-vectoriser, which cannot keep sums in registers
across them. LLVM splits these vectors into whatever the CPU has, down to scalars.
"""

from __future__ import annotations

import operator
from typing import Any, Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class Vector(types.Type):
    def __init__(self, name: str, layout: ir.VectorType) -> None:
        super().__init__(name)
        self.layout = layout


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.layout)


floats = Vector("floats", _FLOATS)


def _address(context: Any, builder: Any, signature: Any, args: Any, layout: ir.Type) -> Any:
    """Of `array[index]`, the first two arguments. Nothing is checked or wrapped."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, layout.as_pointer())


def _broadcast(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, value, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, LANES)(None))


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `array[index]`, where `index` is a tuple."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)

    return floats(array, index), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(array, index, vector), generate


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, context.cast(builder, args[0], value, types.float32))

    return floats(value), generate


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, total: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *args)

    return floats(floats, floats, floats), generate


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_typing: Any, a: Any, b: Any) -> Any:
        return floats(floats, floats), lambda _c, builder, _s, args: emit(builder, *args)

    return operation


minimum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _overload(symbol: Any, operation: Any) -> None:
    @overload(symbol, strict=False)
    def choose(a: Any, b: Any) -> Any:
        return (lambda a, b: operation(a, b)) if a == floats and b == floats else None


_overload(operator.add, _elementwise(ir.IRBuilder.fadd))
_overload(operator.mul, _elementwise(ir.IRBuilder.fmul))
_overload(operator.truediv, _elementwise(ir.IRBuilder.fdiv))
