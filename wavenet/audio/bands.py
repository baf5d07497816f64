"""Between a spectrum's bins and its mel bands, in both directions.

A bin lies in two bands at most, so these products skip nearly all of the filterbank.
"""

from __future__ import annotations

import numpy as np


class _SparseMatrix:
    def __init__(self, matrix: np.ndarray) -> None:
        is_kept = matrix != 0
        is_kept[0] |= ~is_kept.any(axis=0)  # `reduceat` cannot sum an empty column.
        columns, self._rows = np.nonzero(is_kept.T)
        self._values = matrix[self._rows, columns]
        self._column_starts = np.searchsorted(columns, np.arange(matrix.shape[1]))

    def product(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows[:, self._rows] * self._values, self._column_starts, axis=1)


class Bands:
    def __init__(self, filterbank: np.ndarray) -> None:
        """`filterbank` is [bins, bands]."""
        self._gather = _SparseMatrix(filterbank)
        # A bin that no filter covers goes with the nearest that one does.
        covered = np.flatnonzero(filterbank.any(axis=1))
        weights = filterbank[covered[np.searchsorted(covered[:-1], np.arange(len(filterbank)))]]
        self._spread = _SparseMatrix((weights / weights.sum(axis=1, keepdims=True)).T)

    def mels_of(self, magnitudes: np.ndarray) -> np.ndarray:
        """From [frames, bins] to [frames, bands]."""
        return self._gather.product(magnitudes)

    def gains_towards(self, mels: np.ndarray, magnitudes: np.ndarray, floor: float) -> np.ndarray:
        """[frames, bins]: what brings these magnitudes closer to having `mels`."""
        ratios = (mels + floor) / (self.mels_of(magnitudes) + floor)
        return np.exp(self._spread.product(np.log(ratios)))
