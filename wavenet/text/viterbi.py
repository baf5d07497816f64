"""The compiled searches of the aligner. Saying a text never imports them, or numba."""

from __future__ import annotations

import numpy as np

from wavenet.system.compiling import entry_point, helper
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


@entry_point
def best_sentences(
    gains: np.ndarray,
    states: np.ndarray,
    costs: np.ndarray,
    firsts: np.ndarray,
    pause: int,
    tokens: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Find some of the sentences in some audio, in their order, and return the last one's link.

    `gains` is [frames, states]: each state's log-likelihood over that of any other speech.
    Sentence k has the `states` from `firsts[k]` to the next first. Its first two stand for other
    speech and for a pause. Its others are its phones', and its pauses', which it can skip.

    A token is a path's score, the frame where its sentence began, and a link to the sentence that
    it finished before. A link is an index of `ends`, [frames x sentences, 2], which holds the same
    two values for a sentence that ended before that frame. The first link is -1.
    """
    sentences = len(firsts) - 1
    for frame in range(len(gains)):
        for k in range(sentences - 1, -1, -1):
            other, before, last = firsts[k], firsts[k] + 1, firsts[k + 1] - 1
            if k + 1 < sentences and tokens[last, 0] > tokens[last + 2, 0] - gains[frame, pause]:
                link = frame * sentences + k
                ends[link, 0], ends[link, 1] = tokens[last, 1], tokens[last, 2]
                tokens[last + 2, 0] = tokens[last, 0] + gains[frame, pause]
                tokens[last + 2, 2] = link
            tokens[before, 1] = frame
            for at in range(last, before, -1):
                _take_if_better(tokens, at, at - 1, costs[at])
                if states[at - 1] == pause and at - 1 > before:
                    _take_if_better(tokens, at, at - 2, 0.0)
                tokens[at, 0] += gains[frame, states[at]]
            _take_if_better(tokens, before, other, 0.0)
            _take_if_better(tokens, other, before, costs[other])
            tokens[before, 0] += gains[frame, pause]
        for k in range(1, sentences):  # A reader may leave a sentence out.
            _take_if_better(tokens, firsts[k], firsts[k - 1], costs[firsts[k] + 1])
    best = 0
    for at in range(len(tokens)):
        if tokens[at, 0] > tokens[best, 0]:
            best = at
    return int(tokens[best, 2])


@helper
def _take_if_better(tokens: np.ndarray, to: int, source: int, cost: float) -> None:
    if tokens[source, 0] - cost > tokens[to, 0]:
        tokens[to, 0] = tokens[source, 0] - cost
        tokens[to, 1] = tokens[source, 1]
        tokens[to, 2] = tokens[source, 2]
