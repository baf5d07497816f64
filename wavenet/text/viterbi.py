"""The compiled searches of the aligner. Saying a text never imports them, or numba."""

from __future__ import annotations

import numpy as np

from wavenet.system.compiling import entry_point
from wavenet.text.utterance import STATES


@entry_point
def best_durations(
    likelihoods: np.ndarray,
    states: np.ndarray,
    costs: np.ndarray,
    may_skip: np.ndarray,
    scores: np.ndarray,
    steps: np.ndarray,
    durations: np.ndarray,
) -> float:
    """Each frame stays in its state, goes on to the next at its cost, or skips a pause."""
    skip = STATES + 1
    for first in (0, STATES):
        scores[first] = likelihoods[0, states[first]]
    for frame in range(1, len(likelihoods)):
        for at in range(len(states) - 1, -1, -1):
            best = scores[at]
            if at and scores[at - 1] - costs[at] > best:
                best = scores[at - 1] - costs[at]
                steps[frame, at] = 1
            if may_skip[at] and at >= skip and scores[at - skip] > best:
                best = scores[at - skip]
                steps[frame, at] = skip
            scores[at] = best + likelihoods[frame, states[at]]
    at = len(states) - 1
    if scores[at - STATES] > scores[at]:
        at -= STATES
    total = scores[at]
    for frame in range(len(likelihoods) - 1, -1, -1):
        durations[at] += 1
        at -= steps[frame, at]
    return total
