"""How well short stretches of audio repeat themselves."""

from __future__ import annotations

import numpy as np


def autocorrelations(frames: np.ndarray, lags: int) -> np.ndarray:
    """Return [frames, lags] for [frames, time]. It is 1 where a frame repeats after that lag."""
    size = frames.shape[1]
    padded = 2 ** int(size + lags).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(frames, padded)) ** 2)[:, :lags]
    overlaps = size - 1 - np.arange(lags)
    heads = np.cumsum(frames**2, axis=1)[:, overlaps]
    tails = np.cumsum(frames[:, ::-1] ** 2, axis=1)[:, overlaps]
    return products / np.sqrt(heads * tails + 1e-30)
