"""An utterance as phones in context, and as the conditions that a frame model takes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, Sequence

import numpy as np

from wavenet.system.arrays import arange, look_up, neighbours, pad_time
from wavenet.text.espeak import Phone, pronounce
from wavenet.text.phones import PAUSE, PHONE_CHANNELS, VOWEL_CHANNEL, is_voiced, phone_features

STOP, QUESTION, COMMA = MARKS = ".?,"
GOES_ON = -1  # In place of a mark's index, where a clause does not end.
STATES = 3  # A phone's beginning, middle and end.

_NEIGHBOURS = 2  # On each side of a phone.
_TIMING_CHANNELS = STATES + 6
_PLACE_IN_THE_PHONE = -5  # The channel that rises through each phone.
_CONTEXT_NOISE = 0.2
_STRESS_VALUES = np.array([0, 1.5, 0.7])
_TONES = np.arange(1, 8)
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
        return type(self)(*(field[kept] for field in self))

    def features(self) -> np.ndarray:
        """Return [phones, PHONE_CHANNELS]."""
        return np.stack([phone_features(each) for each in self.phones])

    def spelt(self) -> list[str]:
        """Return each phone in IPA, after any mark of stress. A pause is a space."""
        stresses = np.abs(self.places[:, :1] - _STRESS_VALUES).argmin(axis=1)
        return [
            " " if phone == PAUSE else ("", "ˈ", "ˌ")[stress] + phone
            for phone, stress in zip(self.phones.tolist(), stresses)
        ]

    def is_last_before(self, mark: str) -> np.ndarray:
        """Return [phones]: whether each is the last of a clause that ends in this mark."""
        nearness = self.places[:, -1 - len(MARKS) + MARKS.index(mark)]
        return np.abs(nearness - _nearness_of_the_end(1)) < 1e-5

    def rising_vowel(self) -> np.ndarray:
        """Return the index of a question's last vowel, or -1 if there is none."""
        may_rise = (self.features()[:, VOWEL_CHANNEL] > 0) & self.is_last_before(QUESTION).max()
        return np.where(may_rise, arange(self.phones.shape[0]), -1).max()

    def contexts(self) -> np.ndarray:
        """Return [phones, channels]: each phone with its neighbours, their stress and its place."""
        pauses = np.tile(np.append(phone_features(PAUSE), np.float32(0)), (_NEIGHBOURS, 1))
        padded = np.vstack([pauses, np.hstack([self.features(), self.places[:, :1]]), pauses])
        window = neighbours(padded, range(-_NEIGHBOURS, _NEIGHBOURS + 1))
        return np.hstack([window[_NEIGHBOURS:-_NEIGHBOURS], self.places[:, 1:]])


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
        phone, _ = runs(self.durations.sum(axis=1))
        return phone == self.utterance.rising_vowel()

    def conditions(self) -> Conditions:
        lengths = self.durations.sum(axis=1)
        phone, into_phone = runs(lengths)
        state, into_state = runs(self.durations.ravel())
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
        return Conditions(
            self.utterance.contexts(), phone, np.column_stack(timing).astype(np.float32)
        )


class Conditions(NamedTuple):
    """A delivery's conditions, with each phone's context kept once for all its frames."""

    contexts: np.ndarray  # [phones, channels]
    phone: np.ndarray  # [frames]
    timing: np.ndarray  # [frames, channels]: the place in the phone, and the pitch.

    def of(self, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return [frames, TEXT_CHANNELS]."""
        return np.hstack([self.contexts[self.phone[frames]], self.timing[frames]])


def blurred_context(conditions: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add noise to [frames, TEXT_CHANNELS]: one draw for each phone, and most to far neighbours."""
    place = conditions[:, _PLACE_IN_THE_PHONE]
    phone = pad_time(np.cumsum(place[1:] < place[:-1]), 1, 0)
    scales = _blur_scales(conditions.shape[1] - _TIMING_CHANNELS)
    noise = np.zeros((phone[-1] + 1, conditions.shape[1]), np.float32)
    noise[:, : len(scales)] = scales * random.standard_normal((len(noise), len(scales)))
    return conditions + noise[phone]


@lru_cache(maxsize=None)
def _blur_scales(channels: int) -> np.ndarray:
    by_distance = np.repeat(np.abs(np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)), PHONE_CHANNELS + 1)
    return _CONTEXT_NOISE * np.pad(by_distance, (0, channels - len(by_distance)), constant_values=1)


def fewest_frames(utterance: Utterance) -> int:
    """Return the length of the shortest audio that it can be aligned with."""
    return STATES * int(np.sum(utterance.phones != PAUSE))


def runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the run that each frame is in, and how far into it the frame's middle is."""
    stops, frames = np.cumsum(lengths), arange(lengths.sum())
    run = np.searchsorted(stops, frames, "right")
    return run, frames + 0.5 - (stops - lengths)[run]


def utterances(
    texts: Sequence[Sequence[Clause]], language: str, mends: bool = True
) -> list[Utterance | None]:
    """Return the utterance of each list of clauses, or None if it has nothing to say."""
    lines = [clause.text for text in texts for clause in text]
    spoken = iter(pronounce(lines, language, mends))
    made: list[Utterance | None] = []
    for text in texts:
        rows = []
        for clause, words in zip(text, spoken):
            mark = [*MARKS, ""].index(clause.mark)
            for count, word in enumerate(words, 1):
                rows += [(*phone, GOES_ON) for phone in word]
                rows.append((*Phone(PAUSE, 0, 0), mark if count == len(words) else GOES_ON))
        if not rows:
            made.append(None)
            continue
        phones, *numbers = map(np.array, zip(*rows))
        made.append(Utterance(np.append(PAUSE, phones), *placed(phones == PAUSE, *numbers)))
    return made


def placed(
    is_pause: np.ndarray, stress: np.ndarray, tones: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an utterance's `places` and `is_optional`, with a row for its opening pause.

    The arguments are [phones], with a pause after each word. The pause that ends a clause has the
    index of that clause's mark.
    """
    ends_clause = marks != GOES_ON
    index, length = within_groups(~is_pause, is_pause)
    said, total = within_groups(~is_pause, ends_clause)
    earlier_stresses, stresses = within_groups(stress == 1, is_pause)
    left, mark = total - said, marks[ends_clause][_earlier(ends_clause)]
    places = [
        look_up(stress, _STRESS_VALUES),
        tones[:, None] == _TONES,
        index == 0,
        index == length - 1,
        index / length,
        2 / length,
        stresses > 0,
        earlier_stresses > 0,
        said == index,  # The word is its clause's first,
        left == length - index,  # or its last.
        1 - left / total,
        np.exp(-left / 2),
        (mark[:, None] == np.arange(len(MARKS))) * _nearness_of_the_end(left)[:, None],
    ]
    fresh = np.exp(-arange(left.shape[0] + 1) / 12)
    in_context = np.column_stack([pad_time(np.column_stack(places), 1, 0), fresh])
    return in_context.astype(np.float32), pad_time(is_pause & ~ends_clause, 1, 0)


def within_groups(values: np.ndarray, is_last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum the values of each row's word or clause: those before the row, and all of them."""
    edges, group = pad_time(np.cumsum(values)[is_last], 1, 0), _earlier(is_last)
    return _earlier(values) - edges[group], edges[group + 1] - edges[group]


def _earlier(values: np.ndarray) -> np.ndarray:
    """Sum the values before each row."""
    return np.cumsum(values) - values


def _nearness_of_the_end(phones_left: np.ndarray | int) -> np.ndarray:
    return 2 * np.exp(-phones_left / 8)
