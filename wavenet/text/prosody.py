"""Prosody: how long each state of a phone lasts, and its pitch, learnt from aligned recordings.

The model is ridge regression on a phone's context and on random rectified mixes of it. That has a
closed form, takes seconds, and adapts to a new voice by shrinking towards the old weights.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.system.arrays import product
from wavenet.text.utterance import STATES, Delivery, Utterance

_MIXES = 768
_SHRINKAGE = 60.0
_LONGEST_STATE = 6  # Times the speaker's mean. A longer one is a hesitation, or an error.
_SHORTEST_STATE = 0.5  # Frames. No phone can then be skipped.
_PITCH_RANGE = 1.5  # A regression's guesses lie nearer the mean than what it imitates.
_UTTERANCES_AT_ONCE = 100


class Prosody(NamedTuple):
    weights: np.ndarray  # [inputs, 2 x STATES]: durations and then pitches, relative to a speaker.
    speakers: np.ndarray  # [speakers, 2]: each one's frames in a state, and log pitch.

    def deliver(self, utterance: Utterance, shares: Mapping[int, float], speed: float) -> Delivery:
        """Plan an utterance for a blend of speakers' rows, with a pause after each clause."""
        utterance = utterance.only(~utterance.is_optional)
        pace, pitch = np.dot(list(shares.values()), self.speakers[list(shares)])
        contexts = utterance.contexts()
        inputs = _inputs(contexts, product(contexts, _projection(contexts.shape[1])))
        lengths, pitches = (each.ravel() for each in np.hsplit(product(inputs, self.weights), 2))
        lengths = np.maximum(np.maximum((1 + lengths) * pace, 1) / speed, _SHORTEST_STATE)
        ends = np.cumsum(lengths)
        durations = np.diff(np.rint([0, *ends]).astype(int))
        contour = np.interp(np.arange(durations.sum()) + 0.5, ends - lengths / 2, pitches)
        contour = pitch + _PITCH_RANGE * smoothed(contour, 4)
        return Delivery(utterance, durations.reshape(-1, STATES), contour.astype(np.float32))


def smoothed(values: np.ndarray, reach: int) -> np.ndarray:
    """Return [time], averaged under a Hann window that has `reach` neighbours on each side."""
    window = np.hanning(2 * reach + 3)[1:-1]
    return np.convolve(np.pad(values, reach, "edge"), window / window.sum(), "valid")


def train_prosody(
    deliveries: Sequence[Delivery], rows: Sequence[int], speakers: int, start: Prosody | None
) -> Prosody:
    """Learn from utterances, each by the speaker of that row. Absent speakers keep their habits."""
    habits = np.tile(_habits(deliveries), (speakers, 1))
    if start is not None:
        habits[: len(start.speakers)] = start.speakers[:speakers]
    for row in set(rows):
        habits[row] = _habits([each for each, own in zip(deliveries, rows) if own == row])

    gram = moments = np.zeros(())
    for first in range(0, len(deliveries), _UTTERANCES_AT_ONCE):
        batch = slice(first, first + _UTTERANCES_AT_ONCE)
        contexts = np.vstack([each.utterance.contexts() for each in deliveries[batch]])
        inputs = _inputs(contexts, contexts @ _projection(contexts.shape[1]))
        targets = np.vstack(list(map(_targets, deliveries[batch], habits[list(rows[batch])])))
        gram = gram + (inputs.T @ inputs).astype(np.float64)
        moments = moments + inputs.T @ targets
    prior = 0 if start is None else _SHRINKAGE * start.weights
    return Prosody(np.linalg.solve(gram + _SHRINKAGE * np.eye(len(gram)), moments + prior), habits)


def _habits(deliveries: Sequence[Delivery]) -> list[float]:
    durations = np.concatenate([each.durations for each in deliveries])
    return [durations.mean(), np.median(np.concatenate([each.log_pitch for each in deliveries]))]


def _targets(delivery: Delivery, habits: np.ndarray) -> np.ndarray:
    pace, pitch = habits
    durations = delivery.durations
    sums = np.add.reduceat(delivery.log_pitch, np.cumsum(durations) - durations.ravel())
    pitches = sums.reshape(durations.shape) / durations - pitch
    lengths = np.minimum(durations / pace, _LONGEST_STATE) - 1
    return np.hstack([lengths, np.clip(pitches, -0.5, 0.7)]).astype(np.float32)


def _inputs(contexts: np.ndarray, mixes: np.ndarray) -> np.ndarray:
    return np.hstack([contexts, np.maximum(mixes, 0), np.ones_like(contexts[:, :1])])


@lru_cache(maxsize=1)
def _projection(channels: int) -> np.ndarray:
    """Return [channels, mixes]. RandomState is the same in every NumPy release."""
    random = np.random.RandomState(0)
    return (random.standard_normal((channels, _MIXES)) / channels**0.5).astype(np.float32)
