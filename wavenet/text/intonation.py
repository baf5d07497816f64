"""The pitch contour of a recording."""

from __future__ import annotations

from typing import Any

import numpy as np
import soxr

from wavenet.audio.periodicity import autocorrelation_at
from wavenet.config.mel_formats import MelSettings
from wavenet.features.pitch import CANDIDATES, DEEPEST, HIGHEST, VOICED, bridged, pitch_similarities
from wavenet.system.compiling import entry_point
from wavenet.text.prosody import smoothed

_HOP = 96  # The audio is resampled so that a frame has this many samples: about 8 kHz.
_WINDOW_SECONDS = 2.7 / DEEPEST
_FARTHEST_OCTAVES = 0.95  # From a recording's median pitch. Beyond that are creak and errors.
_OCTAVE_COST = 3.0  # Of a glide that far, in units of one frame's similarity.
_AUDIBLE = 4.5  # Nats under the loudest frame.


def pitch_contour(audio: np.ndarray, mels: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames] of log pitch for the audio of these mels. Unvoiced frames are bridged.

    The tracker is YIN. pYIN and Harvest are 30 and 200 times slower.
    """
    import librosa

    rate = _HOP * settings.sample_rate / settings.hop
    size = round(_WINDOW_SECONDS * rate)
    lead = size // 2 - round(settings.first_centre * _HOP)
    slow = np.pad(soxr.resample(audio, settings.sample_rate, rate), (max(lead, 0), size + _HOP))
    framing: dict[str, Any] = {"frame_length": size, "hop_length": _HOP}
    hertz = librosa.yin(slow, fmin=DEEPEST, fmax=HIGHEST, sr=rate, center=False, **framing)
    hertz = hertz[: len(mels)]

    # YIN gives noise a pitch too. A frame is voiced if it repeats after that period.
    windows = librosa.util.frame(slow, axis=0, **framing)[: len(mels)]
    periods = np.rint(rate / hertz).astype(int)
    voicing = autocorrelation_at(windows - windows.mean(axis=1, keepdims=True), periods)
    voicing *= _is_audible(mels, settings)
    voiced = voicing >= min(VOICED, voicing.max())
    octaves = np.abs(np.log2(hertz / np.median(hertz[voiced])))
    voiced &= octaves <= max(_FARTHEST_OCTAVES, octaves[voiced].min())
    return smoothed(bridged(hertz, voiced, neighbours=1), 1).astype(np.float32)


def contour_of_mels(mels: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return the contour that version 1 of the features has. It misses notes under 95 Hz."""
    similarities = pitch_similarities(mels, settings, np.matmul)
    similarities *= _is_audible(mels, settings)[:, None]
    path = np.zeros(len(mels), np.int64)
    step_cost = _OCTAVE_COST * np.log2(CANDIDATES[1] / CANDIDATES[0])
    _best_path(np.maximum(similarities, 0) ** 2, step_cost, np.zeros(len(CANDIDATES)), path)
    voicing = similarities[np.arange(len(mels)), path]
    voiced = voicing >= min(VOICED, voicing.max())
    return smoothed(bridged(CANDIDATES[path], voiced, neighbours=0), 1).astype(np.float32)


def _is_audible(mels: np.ndarray, settings: MelSettings) -> np.ndarray:
    levels = settings.natural_logarithms(mels).max(axis=1)
    return levels > levels.max() - _AUDIBLE


@entry_point
def _best_path(scores: np.ndarray, step_cost: float, reach: np.ndarray, path: np.ndarray) -> None:
    """Viterbi's search, in place. A cost that is linear in the jump needs only two sweeps."""
    frames, candidates = scores.shape
    for frame in range(frames):
        for at in range(candidates):
            scores[frame, at] += reach[at]
            reach[at] = max(scores[frame, at], reach[at - 1] - step_cost if at else -np.inf)
        for at in range(candidates - 2, -1, -1):
            reach[at] = max(reach[at], reach[at + 1] - step_cost)
    for frame in range(frames - 1, -1, -1):
        best = -np.inf
        for at in range(candidates):
            jump = abs(at - path[frame + 1]) if frame + 1 < frames else 0
            if scores[frame, at] - step_cost * jump > best:
                best = scores[frame, at] - step_cost * jump
                path[frame] = at
