"""Pitch read from log-mels, so that a vocoder needs nothing else.

The low bands are narrow enough to ripple with a voice's harmonics. The pitch is that of the
harmonic series whose ripple matches best.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wavenet.audio.mel import MelSettings, band_edges, filterbank, hann_window, product

LOWEST, HIGHEST = 70.0, 500.0
_CANDIDATES = np.geomspace(LOWEST, HIGHEST, 400)
_ENVELOPE_HERTZ = 150  # Ripple is what remains after smoothing over about this much.
_RESOLVED_UP_TO = 1500


class Pitch(NamedTuple):
    hertz: np.ndarray
    voicing: np.ndarray  # The similarity: near 1 in a vowel, and about 0.4 in noise.


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)


@lru_cache(maxsize=8)
def _templates(settings: MelSettings) -> tuple[np.ndarray, np.ndarray]:
    """From log-mels to their ripple, and from that to its similarity to each candidate's."""
    centres = band_edges(settings)[1:-1]
    smooth = np.exp(-0.5 * ((centres[:, None] - centres) / _ENVELOPE_HERTZ) ** 2)
    weights = np.cos(np.pi / 2 * np.minimum(centres / _RESOLVED_UP_TO, 1)) ** 0.5
    ripple = (np.eye(len(centres)) - smooth / smooth.sum(axis=0)) * weights
    lobe = np.abs(np.fft.rfft(hann_window(settings), 16 * settings.fft))
    hertz, pitches = settings.bin_frequencies, _CANDIDATES[:, None]
    distance = np.abs(hertz - pitches * np.maximum(np.rint(hertz / pitches), 1))
    combs = np.interp(distance, np.fft.rfftfreq(16 * settings.fft, 1 / settings.sample_rate), lobe)
    mels = np.log(product(combs + 0.03 * lobe[0], filterbank(settings)) + 1e-9)
    return ripple, _unit(product(mels, ripple)).T.copy()


def pitch_from_mels(mels: np.ndarray, settings: MelSettings) -> Pitch:
    ripple, templates = _templates(settings)
    similarity = product(_unit(product(mels.astype(np.float64), ripple)), templates)
    return Pitch(_CANDIDATES[similarity.argmax(axis=1)], similarity.max(axis=1))
