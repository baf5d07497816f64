"""An utterance as phones in context, and as the conditions that a frame model takes."""

from __future__ import annotations

import itertools
import math
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from wavenet.text.espeak import Phone, pronounce
from wavenet.text.phones import PAUSE, PHONE_CHANNELS, is_voiced, is_vowel, phone_features

STOP, QUESTION, COMMA = _MARKS = ".?,"
STATES = 3  # A phone's beginning, middle and end.

_NEIGHBOURS = 2  # On each side of a phone.
_TIMING_CHANNELS = STATES + 6
_CONTEXT_NOISE = 0.2
_TONES = range(1, 8)
_MIDDLE_PITCH = math.log(160)


class Clause(NamedTuple):
    text: str
    mark: str  # What ends it: a `STOP`, a `QUESTION` or a `COMMA`.


class Utterance(NamedTuple):
    """Its phones, with a `PAUSE` wherever one could be: at both ends, and between words."""

    phones: np.ndarray  # [phones] of strings.
    places: np.ndarray  # [phones, channels]: stress, tone, and the place in word and clause.
    is_optional: np.ndarray  # [phones]: a pause that no punctuation asks for.

    def only(self, kept: np.ndarray) -> Utterance:
        return Utterance(*(field[kept] for field in self))

    def last_phones(self, mark: str) -> np.ndarray:
        """Return the index of the last phone of each clause that ends in this mark."""
        nearness = self.places[:, -1 - len(_MARKS) + _MARKS.index(mark)]
        return np.flatnonzero(np.isclose(nearness, _nearness_of_the_end(1)))

    def rising_vowel(self) -> int | None:
        """Return the index of the last vowel, if this is a question and has a vowel."""
        if not len(self.last_phones(QUESTION)):
            return None
        return max((at for at, phone in enumerate(self.phones) if is_vowel(phone)), default=None)

    def contexts(self) -> np.ndarray:
        """Return [phones, channels]: each phone with its neighbours, their stress and its place."""
        count = len(self.phones)
        padding = [PAUSE] * _NEIGHBOURS
        features = np.stack([phone_features(each) for each in [*padding, *self.phones, *padding]])
        stress = np.pad(self.places[:, :1], [(_NEIGHBOURS, _NEIGHBOURS), (0, 0)])
        both = np.hstack([features, stress])
        window = [both[shift : shift + count] for shift in range(2 * _NEIGHBOURS + 1)]
        return np.hstack([*window, self.places[:, 1:]])


class Delivery(NamedTuple):
    """How an utterance was said, or is to be."""

    utterance: Utterance  # With only the pauses that are made.
    durations: np.ndarray  # [phones, STATES], in frames.
    log_pitch: np.ndarray  # [frames]. It goes on through the sounds that have none.

    def is_voiced(self) -> np.ndarray:
        """Return [frames]: whether each is in a phone that has a pitch."""
        return np.repeat(list(map(is_voiced, self.utterance.phones)), self.durations.sum(axis=1))

    def is_rising(self) -> np.ndarray:
        """Return [frames]: whether each is in a question's last vowel."""
        phone, _ = _runs(self.durations.sum(axis=1))
        return phone == self.utterance.rising_vowel()

    def conditions(self, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return [frames, TEXT_CHANNELS]: the phone's context, the place in it, and the pitch."""
        lengths = self.durations.sum(axis=1)
        phone, into_phone = _runs(lengths)
        state, into_state = _runs(self.durations.ravel())
        length = lengths[phone]
        timing = [
            *(state % STATES == each for each in range(STATES)),
            into_state / self.durations.ravel()[state] * 2 - 1,
            into_phone / length * 2 - 1,
            2 * np.exp(-into_phone / 2),
            2 * np.exp((into_phone - length) / 2),
            np.log(length / 7),
            3 * (self.log_pitch - _MIDDLE_PITCH),
        ]
        contexts = self.utterance.contexts()[phone[frames]]
        return np.hstack([contexts, np.column_stack(timing)[frames].astype(np.float32)])


def blurred_context(conditions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add noise to [frames, TEXT_CHANNELS]: one draw for each phone, and most to far neighbours."""
    contexts = conditions[:, :-_TIMING_CHANNELS]
    phone = np.cumsum(np.diff(contexts, axis=0, prepend=contexts[:1]).any(axis=1))
    by_distance = np.repeat(np.abs(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)), PHONE_CHANNELS + 1)
    scales = np.pad(by_distance, (0, contexts.shape[1] - len(by_distance)), constant_values=1)
    noise = _CONTEXT_NOISE * scales * random.standard_normal((phone[-1] + 1, len(scales)))
    return conditions + np.pad(noise.astype(np.float32), [(0, 0), (0, _TIMING_CHANNELS)])[phone]


def fewest_frames(utterance: Utterance) -> int:
    """Return the length of the shortest audio that it can be aligned with."""
    return STATES * int(np.sum(utterance.phones != PAUSE))


def _runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the run that each frame is in, and how far into it the frame's middle is."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) + 0.5 - (np.cumsum(lengths) - lengths)[run]


def utterances(
    texts: Sequence[Sequence[Clause]], language: str, mends: bool = True
) -> list[Utterance | None]:
    """Return the utterance of each list of clauses, or None if it has nothing to say."""
    lines = [clause.text for text in texts for clause in text]
    spoken = iter(pronounce(lines, language, mends))
    made: list[Utterance | None] = []
    for text in texts:
        clauses = [(words, clause.mark) for clause, words in zip(text, spoken) if words]
        rows = [row for clause in clauses for row in _rows(*clause)]
        if not rows:
            made.append(None)
            continue
        phones, places, is_optional = zip((PAUSE, [0] * len(rows[0][1]), False), *rows)
        fresh = np.exp(-np.arange(len(phones)) / 12)
        in_context = np.column_stack([places, fresh]).astype(np.float32)
        made.append(Utterance(np.array(phones), in_context, np.array(is_optional)))
    return made


def _nearness_of_the_end(phones_left: int) -> float:
    return 2 * math.exp(-phones_left / 8)


def _rows(words: Sequence[Sequence[Phone]], mark: str) -> Iterator[tuple[str, list[float], bool]]:
    """Yield the fields of an `Utterance` for a clause, with a pause after each word."""
    total = sum(map(len, words))
    befores = itertools.accumulate([0, *map(len, words)])
    for word, before in zip(words, befores):
        is_stressed = any(phone.stress == 1 for phone in word)
        for index, phone in enumerate([*word, Phone(PAUSE, 0, 0)]):
            left = total - before - index
            place = [
                (0, 1.5, 0.7)[phone.stress],
                *(phone.tone == tone for tone in _TONES),
                index == 0,
                index == len(word) - 1,
                index / len(word),
                2 / len(word),
                is_stressed,
                any(each.stress == 1 for each in word[:index]),
                before == 0,
                before + len(word) == total,
                1 - left / total,
                math.exp(-left / 2),
                *((mark == each) * _nearness_of_the_end(left) for each in _MARKS),
            ]
            yield phone.symbol, place, phone.symbol == PAUSE and left > 0
