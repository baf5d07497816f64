"""Counting in blocks, and the array containers that several parts share."""

from __future__ import annotations

import json
from functools import reduce, singledispatch
from operator import mul
from typing import Any, Iterable, Mapping, Sequence, TypeVar

import numpy as np

VECTOR_SIZE = 16  # Floats in a vector of compiled code. LLVM splits it to suit the CPU.
_CACHE_LINE = 64
Count = TypeVar("Count", int, np.ndarray)


def ceil_div(dividend: Count, divisor: int | Count) -> Count:
    """Return how many blocks of `divisor` it takes to cover `dividend`."""
    return (dividend + divisor - 1) // divisor


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def num_elements(shape: Sequence[int]) -> int:
    return reduce(mul, shape, 1)


def are_close(values: object, others: object, tolerance: float = 1e-3) -> bool:
    """Return whether two arrays differ by no more than rounding, beside their own size."""
    first, second = (np.nan_to_num(np.asarray(each, np.float64)) for each in (values, others))
    return bool(np.linalg.norm(first - second) <= tolerance * np.linalg.norm(second) + 1e-6)


def json_array(value: Any, **options: Any) -> np.ndarray:
    """Return the bytes of a value's JSON, which is how a checkpoint or an export holds text."""
    return np.frombuffer(json.dumps(value, **options).encode(), np.uint8)


def aligned_array(shape: Sequence[int], dtype: Any = np.float32, zeroed: bool = True) -> np.ndarray:
    """Return an array that starts a cache line. TensorFlow takes such an array without a copy."""
    size = num_elements(shape) * np.dtype(dtype).itemsize
    raw = (np.zeros if zeroed else np.empty)(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def pad_time(signal: np.ndarray, before: int, after: int) -> np.ndarray:
    """Pad [time, ...] with zeros along its first axis. `np.pad` takes ten times as long."""
    ends = [np.zeros((rows, *signal.shape[1:]), signal.dtype) for rows in (before, after)]
    return np.concatenate([ends[0], signal, ends[1]])


@singledispatch
def arange(count: Any) -> np.ndarray:
    """`np.arange`, for a count that may be traced. See `generation/piper/tracing.py`."""
    return np.arange(count)


@singledispatch
def look_up(indices: Any, table: np.ndarray) -> Any:
    """`table[indices]`, for indices that may be traced."""
    return table[indices]


def neighbours(rows: np.ndarray, offsets: Iterable[int]) -> np.ndarray:
    """Put the rows at these offsets from each row side by side. Past an end, its row repeats."""
    count = rows.shape[0]
    places = np.minimum(np.maximum(arange(count)[:, None] + np.array([*offsets]), 0), count - 1)
    return rows[places].reshape(-1, places.shape[1] * num_elements(rows.shape[1:]))


def product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply without BLAS, whose threads fight training's, and whose sums vary with the rows."""
    return np.einsum("ij,jk->ik", rows, matrix)


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the [known, wanted] matrix that interpolates. Past either end, its value holds."""
    return np.array([np.interp(wanted, known, row) for row in np.eye(len(known))], np.float32)


class SlidingBuffer:
    """The recent rows of a growing [time, ...] array. Positions count from its very first row."""

    def __init__(self, first_rows: np.ndarray) -> None:
        self.length = len(first_rows)
        self.start = 0  # The oldest row that is still held.
        self._held = first_rows

    def append(self, rows: np.ndarray) -> None:
        self._held = np.concatenate([self._held, rows])
        self.length += len(rows)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return a view of these rows, as far as they have come."""
        return self._held[start - self.start : stop - self.start]

    def forget_before(self, position: int) -> None:
        position = min(max(position, self.start), self.length)
        self._held = self.read(position, self.length)
        self.start = position


class FlatLayout:
    """Named arrays laid end to end in one vector. For tensors, give `tf` as the `library`."""

    def __init__(self, shapes: Mapping[str, Sequence[int]]) -> None:
        self.shapes = {name: tuple(shape) for name, shape in shapes.items()}
        self.slices: dict[str, slice] = {}
        self.size = 0
        for name, shape in shapes.items():
            self.slices[name] = slice(self.size, self.size + num_elements(shape))
            self.size += num_elements(shape)

    def flatten(self, arrays: Mapping[str, Any], library: Any = np) -> Any:
        join = np.concatenate if library is np else library.concat
        return join([library.reshape(arrays[name], [-1]) for name in self.shapes], 0)

    def unflatten(self, flat: Any, library: Any = np) -> dict[str, Any]:
        if library is np:
            parts = [flat[each] for each in self.slices.values()]
        else:  # One op, where slices would be one each.
            parts = library.split(flat, [num_elements(shape) for shape in self.shapes.values()])
        named = zip(self.shapes.items(), parts)
        return {name: library.reshape(part, shape) for (name, shape), part in named}
