"""Products of each stream's vector with a matrix that is stored in panels."""

from __future__ import annotations

import numpy as np

from wavenet.sampling.compiling import helper
from wavenet.sampling.simd import LANES, load, multiply_add, splat, store


@helper
def add_product(
    out: np.ndarray, x: np.ndarray, start: int, weights: np.ndarray, matrix: int
) -> None:
    """out += x[:, start : start + rows] @ weights[matrix]"""
    _, panels, rows, _ = weights.shape
    for s in range(len(out)):
        # Two panels at once, so that one sum need not wait for the last.
        for p in range(0, panels, 2):
            q = min(p + 1, panels - 1)
            left, right = load(out, (s, p * LANES)), load(out, (s, q * LANES))
            for k in range(rows):
                value = splat(x[s, np.uint64(start + k)])
                left = multiply_add(load(weights, (matrix, p, k, 0)), value, left)
                right = multiply_add(load(weights, (matrix, q, k, 0)), value, right)
            store(out, (s, p * LANES), left)
            store(out, (s, q * LANES), right)
