"""How well short stretches of audio repeat themselves."""

from __future__ import annotations

from functools import partial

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


def autocorrelation_at(frames: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return [frames] of `autocorrelations`, each at its own lag. This needs no transform."""
    later = np.arange(frames.shape[1]) + lags[:, None]
    overlaps = later < frames.shape[1]
    heads, tails = frames * overlaps, np.take_along_axis(frames, later * overlaps, 1) * overlaps
    dot = partial(np.einsum, "ij,ij->i")
    return dot(heads, tails) / np.sqrt(dot(heads, heads) * dot(tails, tails) + 1e-30)
