"""The NumPy functions that a voice uses, as ONNX operators. Importing this registers them."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

import numpy as np

from wavenet.generation.piper.fourier import Complex, complex_result, irfft, rfft
from wavenet.generation.piper.tracing import FUNCTIONS, Traced, as_vector, example_of, traced
from wavenet.system.arrays import arange, look_up

_OPERATORS: dict[np.ufunc, str] = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",  # These three take only flags.
    np.bitwise_or: "Or",
    np.invert: "Not",
    np.cos: "Cos",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor: "Floor",
    np.floor_divide: "Div",  # It takes only whole numbers that are not negative.
    np.fmax: "Max",
    np.fmin: "Min",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.remainder: "Mod",  # Of whole numbers.
    np.rint: "Round",
    np.sin: "Sin",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
    np.true_divide: "Div",
}
_SEARCH_STEPS = 22  # Enough for the frames of many hours.


def _elementwise(function: np.ufunc, *operands: Any) -> Any:
    if any(isinstance(each, (Complex, complex)) for each in operands):
        return complex_result(function, *operands)
    examples = [example_of(each) for each in operands]
    example = function(*examples)
    dtype = np.result_type(*examples) if example.dtype == bool else example.dtype
    return Traced(example, _OPERATORS[function], *(traced(each, dtype) for each in operands))


def _joined(function: Callable, axis: int, arrays: Sequence[Any]) -> Traced:
    """Join arrays as `function` does, along this axis."""
    example = function([example_of(each) for each in arrays])
    parts = [traced(each, example.dtype) for each in arrays]
    new_axis = (slice(None), None) if axis else None
    parts = [each if each.ndim == example.ndim else each[new_axis] for each in parts]
    return Traced(example, "Concat", *parts, axis=axis)


def _hsplit(rows: Traced, count: int) -> list[Traced]:
    width = rows.shape[1] // count
    return [rows[:, part * width : (part + 1) * width] for part in range(count)]


def _where(flags: Any, *choices: Any) -> Traced:
    example = np.where(*map(example_of, (flags, *choices)))
    return Traced(example, "Where", flags, *(traced(each, example.dtype) for each in choices))


def _zeros_like(array: Traced) -> Traced:
    shape = Traced(np.array(array.example.shape), "Shape", array)
    return Traced(np.zeros_like(array.example), "Expand", np.zeros((), array.dtype), shape)


def _cumsum(values: Traced) -> Traced:
    example = np.cumsum(values.example)
    return Traced(example, "CumSum", values.astype(example.dtype), 0)


def _flatnonzero(flags: Traced) -> Traced:
    return Traced(np.flatnonzero(flags.example)[None], "NonZero", flags).ravel()


def _bincount(bins: Traced, weights: Traced, minlength: Traced) -> Traced:
    """No bin may reach `minlength`."""
    example = np.bincount(bins.example, weights.example, minlength.example)
    zeros = np.zeros_like(arange(minlength)).astype(np.float32)
    sums = (zeros, bins, weights.astype(np.float32))
    return Traced(example.astype(np.float32), "ScatterElements", *sums, reduction="add")


def _searchsorted(known: Any, wanted: Traced, side: str) -> Any:
    """Search by halves, as ONNX has no such operator. `side` must be "right"."""
    steps = _SEARCH_STEPS if isinstance(known, Traced) else len(known).bit_length()
    length = known.shape[0]
    count = np.zeros_like(wanted).astype(np.int64)
    for step in reversed(range(steps)):
        further = np.minimum(count + 2**step, length)
        count = np.where(traced(known)[further - 1] <= wanted, further, count)
    return count


def _interp(wanted: Traced, places: Any, values: Any) -> Traced:
    after = np.clip(np.searchsorted(places, wanted, "right"), 1, places.shape[0] - 1)
    start, stop, first, last = (
        traced(a)[at] for a in (places, values) for at in (after - 1, after)
    )
    return first + (last - first) * np.clip((wanted - start) / (stop - start), 0, 1)


@arange.register(Traced)
def _arange(count: Traced) -> Traced:
    return Traced(np.arange(int(count.example)), "Range", 0, count, 1)


@look_up.register(Traced)
def _look_up(indices: Traced, table: np.ndarray) -> Traced:
    return traced(table)[indices]


class TracedRandom:
    """Stands in for NumPy's `Generator`. The graph draws other numbers in each run."""

    def __init__(self) -> None:
        self._draws = 0

    def standard_normal(self, size: Traced, dtype: Any) -> Traced:
        self._draws += 1
        zeros = Traced(np.zeros(size.example, dtype), "ConstantOfShape", as_vector(size))
        example = np.random.default_rng(0).standard_normal(size.example, dtype)
        return Traced(example, "RandomNormalLike", zeros, seed=float(self._draws))


FUNCTIONS.update({function: partial(_elementwise, function) for function in _OPERATORS})
FUNCTIONS.update(
    {
        np.bincount: _bincount,
        np.clip: lambda values, least, most: np.minimum(np.maximum(values, least), most),
        np.column_stack: partial(_joined, np.column_stack, 1),
        np.concatenate: partial(_joined, np.concatenate, 0),
        np.cumsum: _cumsum,
        np.fft.irfft: irfft,
        np.fft.rfft: rfft,
        np.flatnonzero: _flatnonzero,
        np.hsplit: _hsplit,
        np.hstack: partial(_joined, np.hstack, 1),
        np.interp: _interp,
        np.log1p: lambda values: np.log(1 + values),
        np.not_equal: lambda first, second: ~np.equal(first, second),
        np.ones_like: lambda array: _zeros_like(array) + 1,
        np.searchsorted: _searchsorted,
        np.vstack: partial(_joined, np.vstack, 0),
        np.where: _where,
        np.zeros_like: _zeros_like,
    }
)
