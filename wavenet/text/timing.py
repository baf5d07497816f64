"""When each word of a sentence is said, in the words as they were written.

A sentence's phones do not say which words they came from: espeak-ng joins "in the", and "$5"
becomes two words. So each word is also pronounced alone, and those phones are matched with the
sentence's.
"""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple, Sequence

import numpy as np
import regex

from wavenet.text.phones import PAUSE
from wavenet.text.utterance import Utterance

_WRITTEN_WORD = regex.compile(r"\S+?(?:—|--)(?=\w)|\S+")


class Word(NamedTuple):
    text: str  # With its punctuation.
    start: float  # Seconds from the start of the audio.
    end: float
    phones: str  # In the International Phonetic Alphabet.

    def later(self, seconds: float) -> Word:
        return self._replace(start=round(self.start + seconds, 3), end=round(self.end + seconds, 3))


def written_words(sentence: str) -> list[str]:
    return _WRITTEN_WORD.findall(sentence)


def joined(words: Sequence[Word]) -> str:
    """Undo `written_words`."""
    return regex.sub(r"(?<=\S(?:—|--)) (?=\w)", "", " ".join(word.text for word in words))


def corresponding(places: Sequence[int], ours: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """Return the place in `theirs` of each place in `ours`. Extra items go to the earlier place."""
    found = [len(theirs)] * (len(ours) + 1)
    for _, start, stop, first, last in SequenceMatcher(None, ours, theirs, False).get_opcodes():
        for at in range(start, stop):
            found[at] = first + (at - start) * (last - first) // (stop - start)
    return [found[at] for at in places]


def timed_words(
    words: Sequence[str], alone: Sequence[Sequence[str]], said: Utterance, middles: np.ndarray
) -> list[Word]:
    """`alone` has each word's phones and pauses. `middles` are [phones, states] of those `said`.

    A word's first and last states lead over from its neighbours, so its ends are their middles.
    """
    starts = np.cumsum([1, *map(len, alone)])
    expected = [PAUSE, *(phone for own in alone for phone in own)]
    phones = said.phones.tolist()
    cuts = [0, *corresponding(starts[1:-1].tolist(), expected, phones), len(phones)]
    for at in range(len(words) - 1, 0, -1):
        if alone[at] and set(phones[cuts[at] : cuts[at + 1]]) <= {PAUSE}:
            cuts[at] = _likeliest_start(alone[at], phones, range(cuts[at - 1] + 2, cuts[at]))
    spelt = said.spelt()
    timed: list[Word] = []
    silent = ""  # Marks that stand alone, such as a dash, join a word.
    for text, first, stop in zip(words, cuts, cuts[1:]):
        sounds = first + np.flatnonzero(said.phones[first:stop] != PAUSE)
        if len(sounds):
            ipa = "".join(spelt[sounds[0] : sounds[-1] + 1])
            start, end = (round(float(middles[sounds[at], at]), 3) for at in (0, -1))
            timed.append(Word(silent + text, start, end, ipa))
            silent = ""
        elif timed:
            timed[-1] = timed[-1]._replace(text=f"{timed[-1].text} {text}")
        else:
            silent += f"{text} "
    return timed


def _likeliest_start(word: Sequence[str], phones: Sequence[str], places: range) -> int:
    """Find a word that is said out of turn, as "million" is in "five million dollars"."""
    likeness = {
        at: sum(map(str.__eq__, word, phones[at : at + len(word)]))
        for at in reversed(places)
        if phones[at - 1] == PAUSE
    }
    return max(likeness, key=likeness.__getitem__, default=places.stop)
