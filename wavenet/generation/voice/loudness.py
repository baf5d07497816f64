"""Bringing each sentence to an audiobook's loudness of about -20 LUFS, without clipping."""

from __future__ import annotations

import numpy as np

from wavenet.system.arrays import ceil_div, neighbours, pad_time
from wavenet.text.prosody import smoothed

_LEVEL = 10 ** (-19.5 / 20)  # The RMS of a sentence, without its pauses.
_LARGEST_GAIN = 10.0  # A voice that makes only a faint noise is to stay faint.
_GATE = 0.1  # As in LUFS, what has under this share of the mean power is a pause.
_HIGHEST_PEAK = 10 ** (-3.5 / 20)  # Publishers allow -3 dB, and MP3 adds a little.
_BLOCK = 128  # Samples.
_GATE_REACH = 16  # Blocks.
_LIMITER_REACH = 3  # Blocks, over which the gain falls before a peak and rises after it.
_RAMP = np.arange(_BLOCK, dtype=np.float32) / _BLOCK


def at_usual_loudness(audio: np.ndarray) -> np.ndarray:
    """Amplify [time], with a limiter that turns the gain down around a peak that would clip."""
    length = audio.shape[0]
    blocks = pad_time(audio, 0, _BLOCK)[: ceil_div(length, _BLOCK) * _BLOCK].reshape(-1, _BLOCK)
    powers = smoothed((blocks * blocks).sum(axis=1) / _BLOCK, _GATE_REACH)
    is_speech = powers >= _GATE * powers.sum() / powers.shape[0]
    level = np.sqrt((powers * is_speech).sum() / is_speech.sum())
    gain = _LEVEL / np.maximum(level, _LEVEL / _LARGEST_GAIN)

    allowed = _HIGHEST_PEAK / np.maximum(np.abs(blocks).max(axis=1), _HIGHEST_PEAK / gain)
    least = neighbours(allowed, range(-_LIMITER_REACH, _LIMITER_REACH + 1)).min(axis=1)
    gains = smoothed(least, _LIMITER_REACH - 1).astype(np.float32)
    own, following = np.hsplit(neighbours(gains, [0, 1]), 2)
    return (blocks * (own + (following - own) * _RAMP)).ravel()[:length]
