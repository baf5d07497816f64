"""Prosody: how long each state of a phone lasts, and its pitch, learnt from aligned recordings.

The model is ridge regression on a phone's context and on random rectified mixes of it. That has a
closed form, takes seconds, and adapts to a new voice by shrinking towards the old weights.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.system.arrays import arange, ceil_div, neighbours, pad_time
from wavenet.text.phones import PAUSE
from wavenet.text.utterance import COMMA, STATES, Delivery, Utterance

_MIXES = 768
_SHRINKAGE = 60.0
_LONGEST_STATE = 6  # Times the speaker's mean. A longer one is a hesitation, or an error.
_SHORTEST_STATE = 0.5  # Frames. No phone can then be skipped.
_UTTERANCES_AT_ONCE = 100
_CALIBRATED_UTTERANCES = 200
_WIDEST_SPREAD = 3.0
_QUESTION_RISE = 5 * math.log(2) / 12  # Five semitones.
_RISING_PHONES = 4


class Habits(NamedTuple):
    """One speaker's way of reading."""

    pace: float  # Frames in a state.
    pitch: float  # The median, as a logarithm.
    # A regression's guesses lie nearer the mean than what it imitates. This widens them again.
    spread: float = 1.0
    comma: float = 0.0  # Frames of pause. With 0, the regression decides.
    rise: float = 0.0  # The least height of a question's end over the median. 0 sets none.


class Prosody(NamedTuple):
    weights: np.ndarray  # [inputs, 2 x STATES]: durations and then pitches, relative to a speaker.
    speakers: np.ndarray  # [speakers, habits]

    def habits(self, shares: Mapping[int, float]) -> Habits:
        """Blend the habits of the speakers in these rows."""
        return Habits(*np.dot(list(shares.values()), self.speakers[list(shares)]))

    def deliver(self, utterance: Utterance, habits: Habits, speed: float) -> Delivery:
        """Plan an utterance, with a pause after each clause."""
        utterance = utterance.only(~utterance.is_optional)
        lengths, pitches = np.hsplit(_inputs(utterance.contexts()) @ self.weights, 2)
        lengths = np.maximum((1 + lengths) * habits.pace, 1)
        is_comma = neighbours(utterance.is_last_before(COMMA), [-1]) & (habits.comma > 0)
        lengths = np.where(is_comma, habits.comma / STATES, lengths)
        lengths = np.maximum(lengths.ravel() / speed, _SHORTEST_STATE)
        ends = np.cumsum(lengths)
        edges = pad_time(np.rint(ends).astype(int), 1, 0)
        durations = (edges[1:] - edges[:-1]).reshape(-1, STATES)
        contour = np.interp(arange(edges[-1]) + 0.5, ends - lengths / 2, pitches.ravel())
        contour = habits.spread * smoothed(contour, 4)
        contour = _rising(contour, utterance.rising_vowel(), edges, habits.rise)
        return Delivery(utterance, durations, (habits.pitch + contour).astype(np.float32))


def _rising(contour: np.ndarray, vowel: Any, edges: np.ndarray, height: float) -> np.ndarray:
    """Lift the contour's end, so that any rising `vowel` reaches `height` and does not fall again.

    Few corpora have enough questions for the regression to learn all of their rise. `edges` are
    the frames at which states start.
    """
    first = edges[STATES * np.maximum(vowel + 1 - _RISING_PHONES, 0)]
    top = edges[STATES * (vowel + 1) - 1]
    shares = np.clip((arange(edges[-1]) - first) / np.maximum(top - first, 1), 0, 1) ** 2
    return contour + ((vowel >= 0) & (height > 0)) * shares * np.maximum(height - contour, 0)


def smoothed(values: np.ndarray, reach: int) -> np.ndarray:
    """Return [time], averaged under a Hann window that has `reach` neighbours on each side."""
    window = np.hanning(2 * reach + 3)[1:-1]
    return (neighbours(values, range(-reach, reach + 1)) * (window / window.sum())).sum(axis=1)


def train_prosody(
    deliveries: Sequence[Delivery], rows: Sequence[int], speakers: int, start: Prosody | None
) -> Prosody:
    """Learn from utterances, each by the speaker of that row. Absent speakers keep their habits."""
    by_row = {row: [each for each, own in zip(deliveries, rows) if own == row] for row in set(rows)}
    centre_of = {row: _centre(own) for row, own in by_row.items()}
    centres = [centre_of[row] for row in rows]
    gram = moments = np.zeros(())
    for first in range(0, len(deliveries), _UTTERANCES_AT_ONCE):
        batch = slice(first, first + _UTTERANCES_AT_ONCE)
        inputs = _inputs(np.vstack([each.utterance.contexts() for each in deliveries[batch]]))
        targets = np.vstack(list(map(_targets, deliveries[batch], centres[batch])))
        gram = gram + (inputs.T @ inputs).astype(np.float64)
        moments = moments + inputs.T @ targets
    prior = 0 if start is None else _SHRINKAGE * start.weights
    weights = np.linalg.solve(gram + _SHRINKAGE * np.eye(len(gram)), moments + prior)

    habits = np.tile(_habits(deliveries, weights), (speakers, 1))
    if start is not None:
        habits[: len(start.speakers)] = start.speakers[:speakers]
    for row, own in by_row.items():
        habits[row] = _habits(own, weights)
    return Prosody(weights, habits)


def _centre(deliveries: Sequence[Delivery]) -> Habits:
    durations = np.concatenate([each.durations for each in deliveries])
    return Habits(durations.mean(), _pitch_deciles(deliveries)[1])


def _habits(deliveries: Sequence[Delivery], weights: np.ndarray) -> Habits:
    """Return the habits with which these weights have the reader's pitch, range and pauses."""
    centre = _centre(deliveries)
    plain = Prosody(weights.astype(np.float32), np.array([centre._replace(pitch=0)]))
    unpitched = plain.habits({0: 1})
    some = deliveries[:: ceil_div(len(deliveries), _CALIBRATED_UTTERANCES)]
    planned = _pitch_deciles([plain.deliver(each.utterance, unpitched, 1) for each in some])
    ratio = np.ptp(_pitch_deciles(deliveries)) / max(np.ptp(planned), 1e-6)
    spread = min(ratio, _WIDEST_SPREAD)
    pauses = [
        each.durations[at].sum() * (each.utterance.phones[at] == PAUSE)
        for each in deliveries
        for at in 1 + np.flatnonzero(each.utterance.is_last_before(COMMA))
        if at < len(each.durations) - 1
    ]
    comma = max(np.minimum(pauses, np.quantile(pauses, 0.9)).mean(), STATES) if pauses else 0
    return Habits(centre.pace, centre.pitch - spread * planned[1], spread, comma, _QUESTION_RISE)


def _pitch_deciles(deliveries: Sequence[Delivery]) -> np.ndarray:
    """Return the 10th, 50th and 90th percentile of log pitch, in voiced phones if there are any."""
    log_pitch = np.concatenate([each.log_pitch for each in deliveries])
    voiced = np.concatenate([each.is_voiced() for each in deliveries])
    return np.quantile(log_pitch[voiced | ~voiced.any()], [0.1, 0.5, 0.9])


def _targets(delivery: Delivery, centre: Habits) -> np.ndarray:
    pace, pitch = centre[:2]
    durations = delivery.durations
    sums = np.add.reduceat(delivery.log_pitch, np.cumsum(durations) - durations.ravel())
    pitches = sums.reshape(durations.shape) / durations - pitch
    lengths = np.minimum(durations / pace, _LONGEST_STATE) - 1
    return np.hstack([lengths, np.clip(pitches, -0.5, 0.7)]).astype(np.float32)


def _inputs(contexts: np.ndarray) -> np.ndarray:
    mixes = contexts @ _projection(contexts.shape[1])
    return np.hstack([contexts, np.maximum(mixes, 0), np.ones_like(contexts[:, :1])])


@lru_cache(maxsize=1)
def _projection(channels: int) -> np.ndarray:
    """Return [channels, mixes]. RandomState is the same in every NumPy release."""
    random = np.random.RandomState(0)
    return (random.standard_normal((channels, _MIXES)) / channels**0.5).astype(np.float32)
