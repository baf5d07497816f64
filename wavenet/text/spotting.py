"""Finding a text's sentences in a long recording, whose reader may add words or leave some out.

One window of audio after another is searched for the next stretch of the text, so the time and
the memory are linear. Where the search loses its place, it looks through the whole text.
"""

from __future__ import annotations

import itertools
from typing import Callable, NamedTuple, Sequence

import numpy as np

from wavenet.text.aligner import PAUSE_COST, Aligner, cepstra_of
from wavenet.text.phones import PAUSE
from wavenet.text.utterance import STATES, Utterance
from wavenet.text.viterbi import best_sentences

_WINDOW_SECONDS = 90  # Longer than any sentence.
_STATES_AHEAD = 8_000  # Of the text. They take about three minutes to read.
_DEPARTURE_COST = 120.0  # Nats, for leaving the text. Without it, a sentence would lose its edges.
_SKIP_COST = 3.0  # For each sentence that is left out. Of two alike, the nearer is then meant.
# The search is sure of its place if sentences that follow each other fill this much of a window.
_SURE = 0.5


class Found(NamedTuple):
    sentence: int
    start: int  # In frames, without any pause.
    stop: int


def find_sentences(
    utterances: Sequence[Utterance],
    read_mels: Callable[[int, int], np.ndarray],
    frames: int,
    frames_per_second: float,
    aligner: Aligner,
    strictness: float,
) -> list[Found]:
    """Return the sentences that are said, in order of time. `read_mels` gives natural log-mels.

    Speech that is not in the text is taken to fit as well as the `strictness` quantile of states.
    """
    text = _Text(utterances, aligner)
    size = round(_WINDOW_SECONDS * frames_per_second)
    found: list[Found] = []
    start = place = lost_windows = 0
    while start < frames:
        stop = min(start + size, frames)
        gains = text.gains(read_mels(start, stop), strictness)
        own = text.search(gains, place)
        # Only after 1, 2, 4 ... such windows, or a wrong text would take time in its square.
        if _longest_run(own) < _SURE * len(gains) and lost_windows & (lost_windows + 1) == 0:
            own = max(own, text.search(gains, None), key=_longest_run)
        lost_windows = lost_windows + 1 if _longest_run(own) < _SURE * len(gains) else 0
        if stop < frames:  # The last of several may be cut short, so the next window takes it.
            own = own[: max(len(own) - 1, 1)]
        found += [Found(k, start + first, start + last) for k, first, last in own]
        place = own[-1].sentence + 1 if own else place
        start = frames if stop == frames else start + (own[-1].stop if own else size // 3)
    return found


def _longest_run(found: Sequence[Found]) -> int:
    """Return the frames of the longest stretch of sentences that follow each other in the text."""
    runs = itertools.groupby(enumerate(found), lambda pair: pair[1].sentence - pair[0])
    return max((sum(each.stop - each.start for _, each in run) for _, run in runs), default=0)


class _Text:
    """The states of all sentences end to end, as `best_sentences` takes them."""

    def __init__(self, utterances: Sequence[Utterance], aligner: Aligner) -> None:
        self._aligner = aligner
        self._pause = pause = STATES * aligner.phones.index(PAUSE)
        states, costs = [], []
        for utterance in utterances:
            inner = utterance.only(np.arange(1, len(utterance.phones) - 1))
            own = STATES * aligner.rows(inner)[:, None] + np.arange(STATES)
            is_kept = (inner.phones != PAUSE)[:, None] | (np.arange(STATES) == 0)
            states.append([pause, pause, *own[is_kept]])
            own_costs = np.repeat(PAUSE_COST * inner.is_optional, is_kept.sum(axis=1))
            costs.append([_DEPARTURE_COST, _SKIP_COST, *own_costs])
        states.append([pause, pause])  # Whatever follows the text.
        costs.append([_DEPARTURE_COST, _SKIP_COST])
        self._firsts = np.cumsum([0, *map(len, states)])
        self._states, self._costs = np.concatenate(states), np.concatenate(costs)

    def gains(self, mels: np.ndarray, strictness: float) -> np.ndarray:
        likelihoods = self._aligner.log_likelihoods(cepstra_of(mels))
        rank = int(strictness * likelihoods.shape[1])
        other = np.maximum(np.partition(likelihoods, rank)[:, rank], likelihoods[:, self._pause])
        # One frame of silence is added, so that a sentence can end with the window.
        gains = np.pad(likelihoods - other[:, None], [(0, 1), (0, 0)], constant_values=-1e4)
        gains[-1, self._pause] = 0
        return gains

    def search(self, gains: np.ndarray, place: int | None) -> list[Found]:
        """Search the sentences from that one on, or without a `place` all of them."""
        first, stop = 0, len(self._firsts)
        if place is not None:
            ahead = self._firsts[place] + _STATES_AHEAD
            first, stop = place, int(np.searchsorted(self._firsts, ahead)) + 2
        firsts = self._firsts[first:stop]
        own, sentences = slice(firsts[0], firsts[-1]), len(firsts) - 1
        tokens = np.tile([-np.inf, 0, -1], (firsts[-1] - firsts[0], 1))
        starts = firsts[:-1] if place is None else firsts[:1]
        tokens[starts - firsts[0] + 1, 0] = 0
        ends = np.zeros((len(gains) * sentences, 2), np.int32)
        link = best_sentences(
            gains,
            self._states[own],
            self._costs[own],
            firsts - firsts[0],
            self._pause,
            tokens,
            ends,
        )
        found = []
        while link >= 0:
            found.append(Found(first + link % sentences, int(ends[link, 0]), link // sentences))
            link = int(ends[link, 1])
        return found[::-1]
