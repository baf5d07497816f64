"""The pitch contour of a recording, from its mels."""

from __future__ import annotations

import numpy as np

from wavenet.config.mel_formats import MelSettings
from wavenet.features.pitch import CANDIDATES, pitch_similarities
from wavenet.system.compiling import entry_point
from wavenet.text.prosody import smoothed

_OCTAVE_COST = 3.0  # Of a glide that far, in units of one frame's similarity.
_VOICED = 0.6
_AUDIBLE = 4.5  # Nats under the loudest frame.


def pitch_contour(mels: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames] of log pitch, along the best path. Unvoiced stretches are interpolated."""
    levels = settings.natural_logarithms(mels).max(axis=1)
    similarities = pitch_similarities(mels, settings, np.matmul)
    similarities *= (levels > levels.max() - _AUDIBLE)[:, None]
    path = np.zeros(len(mels), np.int64)
    step_cost = _OCTAVE_COST * np.log2(CANDIDATES[1] / CANDIDATES[0])
    _best_path(np.maximum(similarities, 0) ** 2, step_cost, np.zeros(len(CANDIDATES)), path)
    frames = np.arange(len(mels))
    voicing = similarities[frames, path]
    voiced = voicing >= min(_VOICED, voicing.max())
    contour = np.interp(frames, frames[voiced], np.log(CANDIDATES[path[voiced]]))
    return smoothed(contour, 1).astype(np.float32)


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
