"""Mu-law companding in NumPy. `ops.py` has the same pair, step for step, on tensors."""

from __future__ import annotations

import numpy as np


def encode(audio: np.ndarray, levels: int) -> np.ndarray:
    mu = np.float32(levels - 1)
    audio = np.asarray(audio, np.float32)
    magnitude = np.log1p(mu * np.minimum(np.abs(audio), 1)) / np.log1p(mu)
    return ((np.sign(audio) * magnitude + 1) / 2 * mu + 0.5).astype(np.int32)


def decode(codes: np.ndarray, levels: int) -> np.ndarray:
    mu = levels - 1
    signal = 2 * (np.asarray(codes, np.float32) / mu) - 1
    return np.sign(signal) * ((1 / mu) * ((1 + mu) ** np.abs(signal) - 1))
