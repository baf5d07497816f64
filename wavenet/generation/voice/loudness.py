"""From the level at which voices are trained, about -28 LUFS, to an audiobook's -20 LUFS."""

from __future__ import annotations

import numpy as np

from wavenet.system.arrays import ceil_div, neighbours, pad_time
from wavenet.text.prosody import smoothed

_GAIN = 10 ** (8 / 20)
_HIGHEST_PEAK = 10 ** (-3 / 20)  # What audiobook publishers allow.
_BLOCK = 128  # Samples that share a gain.
_REACH = 3  # Blocks, over which the gain falls before a peak and rises after it.
_RAMP = np.arange(_BLOCK, dtype=np.float32) / _BLOCK


def at_usual_loudness(audio: np.ndarray) -> np.ndarray:
    """Amplify [time], with a limiter that turns the gain down around a peak that would clip."""
    length = audio.shape[0]
    blocks = pad_time(audio, 0, _BLOCK)[: ceil_div(length, _BLOCK) * _BLOCK].reshape(-1, _BLOCK)
    allowed = _HIGHEST_PEAK / np.maximum(np.abs(blocks).max(axis=1), _HIGHEST_PEAK / _GAIN)
    gains = smoothed(neighbours(allowed, range(-_REACH, _REACH + 1)).min(axis=1), _REACH - 1)
    own, following = np.hsplit(neighbours(gains.astype(np.float32), [0, 1]), 2)
    return (blocks * (own + (following - own) * _RAMP)).ravel()[:length]
