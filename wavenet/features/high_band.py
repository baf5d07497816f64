"""Giving a recording with a low sample rate something above its mels.

Otherwise a network learns that the band is empty, which is easy, and makes dull audio.
"""

from __future__ import annotations

import numpy as np

from wavenet.audio.lpc import HEADROOM
from wavenet.spec.params import ModelParams

_EMPTY = 0.01  # The band's power in each hertz, relative to the power under it.
_TRANSITION = 1.05  # A resampler's filter has closed by this factor above the last mel.
_NOISE_LEVEL = 0.6 / HEADROOM  # Speech falls a little from the last mel upwards.


def with_high_band(excitation: np.ndarray, params: ModelParams, seed: list[int]) -> np.ndarray:
    """The filter will give the noise the level of the highest mel, moment by moment."""
    size = 1 << len(excitation).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / params.sample_rate)
    powers = np.abs(np.fft.rfft(excitation * np.hanning(len(excitation)), size)) ** 2
    above = powers[hertz >= min(_TRANSITION * params.highest_mel, hertz[-1])]
    if above.mean() >= _EMPTY * powers[hertz <= params.highest_mel].mean():
        return excitation
    white = np.random.RandomState(seed).normal(0, _NOISE_LEVEL, size)
    noise = np.fft.irfft(np.fft.rfft(white) * (hertz > params.highest_mel))
    return np.clip(excitation + noise[: len(excitation)], -1, 1).astype(np.float32)
