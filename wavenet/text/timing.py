"""When each word of a sentence is said, in the words as they were written.

A sentence's phones do not say which words they came from, as espeak-ng joins "in the" and splits
"21". So each word is also pronounced alone, and those phones are aligned with the sentence's.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from wavenet.text.phones import PAUSE
from wavenet.text.utterance import STATES, Delivery, Utterance


class Word(NamedTuple):
    text: str  # With its punctuation.
    start: float  # Seconds from the start of the audio.
    end: float
    phones: str  # In the International Phonetic Alphabet.

    def later(self, seconds: float) -> Word:
        return self._replace(start=round(self.start + seconds, 3), end=round(self.end + seconds, 3))


def state_middles(said: Utterance, delivery: Delivery) -> np.ndarray:
    """Return [phones, STATES] in frames. The pauses that are not made take no time."""
    lengths = np.zeros((len(said.phones), STATES))
    lengths[~said.is_optional] = delivery.durations
    return np.cumsum(lengths).reshape(-1, STATES) - lengths / 2


def timed_words(
    written: Sequence[str], alone: Sequence[Sequence[str]], said: Utterance, middles: np.ndarray
) -> list[Word]:
    """`alone` has each word's phones and pauses. `middles` are `state_middles` in seconds.

    A word's first and last states lead over from its neighbours, so its ends are their middles.
    """
    expected = np.array([PAUSE, *(phone for own in alone for phone in own)])
    cuts = _aligned(expected, said.phones)[np.cumsum([1, *map(len, alone)])]
    spelt = said.spelt()
    timed: list[Word] = []
    text = ""  # Marks that stand alone, such as a dash, join a word.
    for own, first, stop in zip(written, cuts, cuts[1:]):
        sounds = first + np.flatnonzero(said.phones[first:stop] != PAUSE)
        text += own
        if len(sounds):
            start, end = (round(float(middles[sounds[at], at]), 3) for at in (0, -1))
            timed.append(Word(text, start, end, "".join(spelt[sounds[0] : sounds[-1] + 1])))
        elif timed:
            timed[-1] = timed[-1]._replace(text=timed[-1].text + text)
        text = "" if timed else text
    return [word._replace(text=word.text.strip()) for word in timed if word.text]


def _aligned(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the place in `theirs` of each place in `ours`, by the least edit distance."""
    steps = np.arange(len(theirs) + 1, dtype=np.int32)
    # A pause is never exchanged for a phone.
    changes = (ours[:, None] != theirs) * np.where(
        (ours[:, None] == PAUSE) ^ (theirs == PAUSE), 3, 1
    )
    costs = [steps]
    for row in changes:
        arriving = np.minimum(costs[-1] + 1, np.append(costs[-1][0] + 1, costs[-1][:-1] + row))
        costs.append(np.minimum.accumulate(arriving - steps) + steps)
    places = [len(theirs)]
    for at in range(len(ours), 0, -1):
        place = places[-1]
        while place and costs[at][place] == costs[at][place - 1] + 1:
            place -= 1
        is_paired = (
            place and costs[at][place] == costs[at - 1][place - 1] + changes[at - 1, place - 1]
        )
        places.append(place - 1 if is_paired else place)
    return np.array(places[::-1])
