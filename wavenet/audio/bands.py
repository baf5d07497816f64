"""Between a spectrum's bins and its mel bands. A bin lies in two bands at most."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavenet.runtime.compiling import entry_point


class Bands(NamedTuple):
    """A filterbank without its zeros. Each field has a row for each bin."""

    lower: np.ndarray  # The first of its two bands.
    weights: np.ndarray  # In those two.
    shares: np.ndarray  # How much of each band's gain it takes.

    @classmethod
    def of(cls, filterbank: np.ndarray) -> Bands:
        """`filterbank` is [bins, bands]."""
        bins = np.arange(len(filterbank))
        covered = np.flatnonzero(filterbank.any(axis=1))
        # A bin that no filter covers goes with the nearest that one does.
        nearest = covered[np.searchsorted(covered[:-1], bins)]
        lower = (filterbank[nearest] > 0).argmax(axis=1)
        padded = np.pad(filterbank, [(0, 0), (0, 1)])
        weights = padded[bins[:, None], lower[:, None] + [0, 1]]
        return cls(lower, weights, weights[nearest] / weights[nearest].sum(axis=1, keepdims=True))

    def gains_towards(self, mels: np.ndarray, magnitudes: np.ndarray, floor: float) -> np.ndarray:
        """[frames, bins]: what brings these magnitudes closer to having `mels`."""
        if magnitudes.shape != (len(mels), len(self.lower)) or mels.shape[1] <= self.lower[-1]:
            raise ValueError("the mels and the magnitudes do not fit these bands")
        gains = np.empty(magnitudes.shape)
        _find_gains(*self, mels, magnitudes, floor, np.empty(mels.shape[1] + 1), gains)
        return gains


@entry_point
def _find_gains(
    lower: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    mels: np.ndarray,
    magnitudes: np.ndarray,
    floor: float,
    ratios: np.ndarray,
    gains: np.ndarray,
) -> None:
    for frame in range(len(mels)):
        ratios[:] = floor  # It holds the magnitudes' own mels first.
        for k in range(len(lower)):
            ratios[lower[k]] += weights[k, 0] * magnitudes[frame, k]
            ratios[lower[k] + 1] += weights[k, 1] * magnitudes[frame, k]
        for band in range(mels.shape[1]):
            ratios[band] = (mels[frame, band] + floor) / ratios[band]
        for k in range(len(lower)):
            gains[frame, k] = shares[k, 0] * ratios[lower[k]] + shares[k, 1] * ratios[lower[k] + 1]
