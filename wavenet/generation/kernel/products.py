"""Products of each stream's vector with a matrix that is stored in panels.

Every column is summed row by row in either loop, so a stream's result does not depend on which
others it runs beside. In the loops, s is a stream, m a matrix, p and q panels, and k a row.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from wavenet.generation.kernel.packing import LARGEST_WEIGHT, Matrices
from wavenet.generation.kernel.simd import (
    add_two_products,
    as_floats,
    empty_sum,
    largest_element,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)
from wavenet.system.arrays import VECTOR_SIZE
from wavenet.system.compiling import OPTIONS, helper


def as_operand(values: Any, x: Any, start: Any, rounded: Any, quanta: Any) -> Any:
    """Return the array and offset to multiply by `values`. `_rounded` does it for integers."""
    return x, start


def _rounded(values: Any, x: Any, start: Any, rounded: Any, quanta: Any) -> Any:
    """Scale each stream's vector to the largest integers whose sums cannot overflow."""
    length = 2 * values.shape[2]
    limit = np.float32(min(2**15 - 1, (2**31 - 1) // (LARGEST_WEIGHT * length)))
    for s in range(len(x)):
        peaks = splat(1e-20)
        for c in range(start, start + length, VECTOR_SIZE):
            value = load(x, (s, c))
            peaks = maximum(peaks, maximum(value, value * splat(-1.0)))
        peak = largest_element(peaks)
        quanta[s] = peak / limit
        factor = splat(limit / peak)
        for c in range(0, length, VECTOR_SIZE):
            store(rounded, (s, c // 2), load(x, (s, start + c)) * factor)
    return rounded, 0


@overload(as_operand, jit_options=OPTIONS, strict=False)
def _choose_operand(values: Any, x: Any, start: Any, rounded: Any, quanta: Any) -> Any:
    return as_operand if values.dtype == types.float32 else _rounded


def prepared_operand(values: Any, x: Any, rounded: Any) -> Any:
    """Return the array that `as_operand` has returned on another thread."""
    return x


@overload(prepared_operand, jit_options=OPTIONS, strict=False)
def _choose_prepared(values: Any, x: Any, rounded: Any) -> Any:
    return prepared_operand if values.dtype == types.float32 else lambda values, x, rounded: rounded


@helper
def _add_sum(out: np.ndarray, s: int, panel: int, total: Any, scales: Any, quanta: Any) -> None:
    scaled = as_floats(total) * splat(quanta[s])
    store(
        out,
        (s, panel * VECTOR_SIZE),
        multiply_add(scaled, scales, load(out, (s, panel * VECTOR_SIZE))),
    )


@helper
def _add_two_rows(total: Any, values: Any, m: int, p: int, k: int, x: Any, start: int) -> Any:
    even = splat(x[np.uint64(start + k)])
    odd = splat(x[np.uint64(start + k + 1)])
    return add_two_products(
        total, load(values, (m, p, k, 0)), even, load(values, (m, p, k + 1, 0)), odd
    )


@helper
def add_two_panels(
    out: np.ndarray,
    s: int,
    p: int,
    x: np.ndarray,
    start: int,
    weights: Matrices,
    m: int,
    quanta: Any,
) -> None:
    """Add two panels of one stream's product at once, so that neither sum waits for the other."""
    values = weights.values
    _, panels, rows, _ = values.shape
    q = min(p + 1, panels - 1)
    left = right = empty_sum(values)
    for k in range(0, rows, 2):
        left = _add_two_rows(left, values, m, p, k, x[s], start)
        right = _add_two_rows(right, values, m, q, k, x[s], start)
    _add_sum(out, s, p, left, load(weights.scales, (m, p * VECTOR_SIZE)), quanta)
    if q > p:
        _add_sum(out, s, q, right, load(weights.scales, (m, q * VECTOR_SIZE)), quanta)


@helper
def _by_fours(
    out: np.ndarray, streams: int, x: np.ndarray, start: int, weights: Matrices, m: int, quanta: Any
) -> None:
    """Add the products of four streams at a time, which share each read of a panel."""
    values = weights.values
    last = streams - 1
    _, panels, rows, _ = values.shape
    for p in range(panels):
        scales = load(weights.scales, (m, p * VECTOR_SIZE))
        for s in range(0, streams, 4):
            x0 = x[s]
            x1 = x[min(s + 1, last)]
            x2 = x[min(s + 2, last)]
            x3 = x[min(s + 3, last)]
            a = b = c = d = empty_sum(values)
            for k in range(0, rows, 2):
                a = _add_two_rows(a, values, m, p, k, x0, start)
                b = _add_two_rows(b, values, m, p, k, x1, start)
                c = _add_two_rows(c, values, m, p, k, x2, start)
                d = _add_two_rows(d, values, m, p, k, x3, start)
            for offset, total in enumerate((a, b, c, d)):
                if s + offset <= last:
                    _add_sum(out, s + offset, p, total, scales, quanta)


@helper
def add_product(
    out: np.ndarray,
    x: np.ndarray,
    start: int,
    weights: Matrices,
    matrix: int,
    rounded: np.ndarray,
    quanta: np.ndarray,
) -> None:
    """Add x[:, start : start + rows] @ weights[matrix] to `out`. The last two are scratch."""
    operand, first = as_operand(weights.values, x, start, rounded, quanta)
    streams = len(out)
    if streams % 4 == 1:
        streams -= 1
        for panel in range(0, weights.values.shape[1], 2):
            add_two_panels(out, streams, panel, operand, first, weights, matrix, quanta)
    if streams:
        _by_fours(out, streams, operand, first, weights, matrix, quanta)
