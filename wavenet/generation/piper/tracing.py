"""Recording NumPy code as an ONNX graph, so that an export is the very code that plays a voice.

NumPy hands each function that is given a `Traced` array over to that array. It then computes the
result for an example, which settles the types and shapes, and notes the ONNX operator.

Only an array's first axis may vary in length. Code that is traced reads that length as
`shape[0]`, never assigns to a part of an array, and never branches on an array's values. `len`,
`if`, and any function that `functions.py` lacks raise a TypeError. `x += y` changes only `x`, and
no other name for the same array.
"""

from __future__ import annotations

import itertools
from typing import Any, Callable, Mapping, NoReturn, Sequence

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import ModelProto, helper, numpy_helper

# What onnxruntime 1.14 runs, which the first Piper programs hold.
_OPSET, _IR_VERSION = 18, 8
_LAST = 2**62  # A slice's end.
FUNCTIONS: dict[Callable, Callable] = {}  # What stands in for each of NumPy's.
_serial_numbers = itertools.count()


class Operand(NDArrayOperatorsMixin):
    def __array_ufunc__(self, function: Any, _method: str, *operands: Any, out: Any = None) -> Any:
        """`x += y` gives `out`, and needs only the result."""
        return self.__array_function__(function, (), operands, {})

    def __array_function__(self, function: Any, _types: Any, given: Any, keywords: Any) -> Any:
        return FUNCTIONS[function](*given, **keywords) if function in FUNCTIONS else NotImplemented

    def __array__(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError("a traced array has no values until its graph runs")

    __bool__ = __iter__ = __len__ = __array__


class Traced(Operand):
    """The output of an ONNX operator. With no operator, it is a constant or the graph's input."""

    __hash__ = object.__hash__

    def __init__(self, example: Any, operator: str = "", *inputs: Any, **attributes: Any) -> None:
        self.example = np.asarray(example)
        self.operator, self.attributes = operator, attributes
        self.inputs = [traced(each) for each in inputs]
        self.number = next(_serial_numbers)
        self.dtype, self.ndim = self.example.dtype, self.example.ndim

    @property
    def shape(self) -> tuple[Any, ...]:
        shape = np.array(self.example.shape, np.int64)
        return (Traced(shape, "Shape", self)[0], *self.example.shape[1:]) if self.ndim else ()

    def astype(self, dtype: Any) -> Traced:
        if self.dtype == dtype:
            return self
        onnx_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return Traced(self.example.astype(dtype), "Cast", self, to=onnx_type)

    def reshape(self, *shape: int) -> Traced:
        return Traced(self.example.reshape(shape), "Reshape", self, shape)

    def ravel(self) -> Traced:
        return self.reshape(-1)

    def transpose(self, *axes: int) -> Traced:
        return Traced(self.example.transpose(axes), "Transpose", self, perm=axes)

    def sum(self, **keywords: Any) -> Traced:
        return self._reduced("ReduceSum", np.sum, **keywords)

    def max(self, **keywords: Any) -> Traced:
        return self._reduced("ReduceMax", np.max, **keywords)

    def min(self, **keywords: Any) -> Traced:
        return self._reduced("ReduceMin", np.min, **keywords)

    def _reduced(
        self, operator: str, function: Callable, axis: int | None = None, keepdims: bool = False
    ) -> Traced:
        numbers = self.astype(np.int64) if self.dtype == bool else self
        example = function(numbers.example, axis=axis, keepdims=keepdims)
        axes = range(self.ndim) if axis is None else [axis % self.ndim]
        result = Traced(example, operator, numbers, [*axes], keepdims=int(keepdims))
        return result.astype(function(self.example).dtype)

    def __getitem__(self, key: Any) -> Traced:
        result, axis = self, 0
        for index in key if isinstance(key, tuple) else (key,):
            example = result.example[(*[slice(None)] * axis, example_of(index))]
            if index is None:
                result = Traced(example, "Unsqueeze", result, [axis])
            elif not isinstance(index, slice):
                if traced(index).dtype == bool:
                    index = np.flatnonzero(index)
                result = Traced(example, "Gather", result, index, axis=axis)
                axis += np.ndim(example_of(index)) - 1
            elif index.start is not None or index.stop is not None:
                limits = ((index.start, 0), (index.stop, _LAST), (axis, 0), (index.step, 1))
                given = [as_vector(default if own is None else own) for own, default in limits]
                result = Traced(example, "Slice", result, *given)
            elif index.step is not None:
                raise TypeError("a traced slice with a step needs its start")
            axis += 1
        return result


def traced(value: Any, dtype: Any = None) -> Traced:
    """Return an array or a number as a `Traced` of this type."""
    if isinstance(value, Traced):
        return value if dtype is None else value.astype(dtype)
    return Traced(np.asarray(value, dtype))


def as_vector(number: Any) -> Traced:
    return number.reshape(1) if isinstance(number, Traced) else traced([number], np.int64)


def example_of(value: Any) -> Any:
    if isinstance(value, slice):
        return slice(*map(example_of, (value.start, value.stop, value.step)))
    return value.example if isinstance(value, Traced) else value


def as_model(
    inputs: Mapping[str, tuple[Traced, Sequence[int | str]]],
    outputs: Mapping[str, tuple[Traced, Sequence[int | str]]],
) -> ModelProto:
    """Return the graph between named arrays. In their shapes, a name is a length that varies."""
    names = {array: name for name, (array, _) in {**inputs, **outputs}.items()}
    needed: set[Traced] = set()
    waiting = [array for array, _ in outputs.values()]
    while waiting:
        array = waiting.pop()
        if array not in needed:
            needed.add(array)
            waiting += array.inputs

    nodes, constants = [], []
    known: dict[Any, str] = {}  # Equal constants and equal operations are written once.
    for array in sorted(needed - {each for each, _ in inputs.values()}, key=lambda a: a.number):
        given, name = [names[each] for each in array.inputs], names.get(array, f"{len(known):x}")
        key: Any = (array.operator, repr(array.attributes), *given, names.get(array))
        if not array.operator:
            key = (array.dtype.str, array.example.shape, array.example.tobytes())
        names[array] = known.setdefault(key, name)
        if names[array] == name and array.operator:
            nodes.append(helper.make_node(array.operator, given, [name], **array.attributes))
        elif names[array] == name:
            constants.append(numpy_helper.from_array(array.example, name))

    declared = [
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
            for name, (array, shape) in each.items()
        ]
        for each in (inputs, outputs)
    ]
    graph = helper.make_graph(nodes, "voice", declared[0], declared[1], constants)
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
