"""How far a voice's reading of a sentence is from a recording of it, whatever their timing."""

from __future__ import annotations

import numpy as np

from wavenet.audio.mel import band_edges
from wavenet.config.mel_formats import MEL_FORMATS, MelSettings
from wavenet.system.arrays import interpolation

_COMMON = MEL_FORMATS["hifigan"]  # So that voices with other mels compare.
_CEPSTRA = 13
_RANGE = 8.0  # Nats under the loudest band. Differences in the silence cannot be heard.


def speech_distance(said: np.ndarray, recorded: np.ndarray, settings: MelSettings) -> float:
    """Return the mel-cepstral distortion in dB, along the best warping of time (MCD-DTW)."""
    from librosa.sequence import dtw

    costs, path = dtw(_cepstra(said, settings).T, _cepstra(recorded, settings).T)
    return float(20 / np.log(10) * costs[-1, -1] / len(path))


def _cepstra(frames: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames, cepstra], without the first, which is the level."""
    centres, common = (band_edges(each)[1:-1] for each in (settings, _COMMON))
    mels = settings.natural_logarithms(frames) @ interpolation(centres, common)
    angles = np.pi / len(common) * np.outer(np.arange(len(common)) + 0.5, np.arange(1, _CEPSTRA))
    return np.logaddexp(mels, mels.max() - _RANGE) @ np.cos(angles) * 2**0.5 / len(common)
