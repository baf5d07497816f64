"""From Piper's phoneme ids to an utterance in a voice's own phones.

Piper has an id for each character of espeak-ng's IPA, so "aɪ" arrives as two letters, and stress,
spaces and punctuation as ids of their own. This code is traced into the graph.
"""

from __future__ import annotations

import string
import unicodedata
from typing import Any, NamedTuple, Sequence

import numpy as np

from wavenet.system.arrays import arange, look_up, neighbours, pad_time
from wavenet.text.espeak import family_of, pronounce
from wavenet.text.front_end import FrontEnd
from wavenet.text.phones import CONSONANTS, PAUSE, VOWELS, nearest_phone, phone_features
from wavenet.text.reading import LEAD_INS, OPEN_WORDS, PRONOUNS, YES_OR_NO_WORDS
from wavenet.text.utterance import (
    COMMA,
    GOES_ON,
    MARKS,
    QUESTION,
    STOP,
    Utterance,
    placed,
    runs,
    within_groups,
)

PAD, START, END = "_^$"
_IPA_AND_ACCENTS = "".join(map(chr, range(0x250, 0x370)))
# Every voice has the same symbols, so that one tokens.txt serves all those in a folder.
SYMBOLS = "".join(
    dict.fromkeys(
        f"{PAD}{START}{END} {string.punctuation}{string.digits}{string.ascii_letters}"
        f"{_IPA_AND_ACCENTS}{CONSONANTS}{VOWELS}"
    )
)
_PUNCTUATION = {STOP: ".!", QUESTION: "?", COMMA: ",;:"}
_LONGEST_PHONE = 4  # Letters.
_LONGEST_WORD = 6  # Phones, of a word that opens a question.
_PLACE_VALUES = 101 ** np.arange(_LONGEST_WORD + 1)
_FILLER = "ə"  # It stands in for a sentence that has no phones.


class CodedUtterance(Utterance):
    """Its `phones` are [phones, PHONE_CHANNELS] of features, as a graph has no strings."""

    def features(self) -> np.ndarray:
        return self.phones


class Decoded(NamedTuple):
    utterance: Utterance
    sources: np.ndarray  # [phones]: the place of each among the ids.
    has_phones: np.ndarray


def utterance_of(ids: np.ndarray, front_end: FrontEnd) -> Decoded:
    """Read [ids]. One that is no symbol, or no sound, is passed over."""
    known = front_end.aligner.phones
    spellings = {
        unicodedata.normalize("NFD", phone): known.index(nearest_phone(phone, known))
        for phone in [*CONSONANTS, *VOWELS, *known]
        if phone != PAUSE
    }
    ids = np.where((ids > SYMBOLS.index(START)) & (ids < len(SYMBOLS)), ids, 0)
    has_phones = _is_any(pad_time(ids, 1, 0), CONSONANTS + VOWELS).max()
    ending = np.where(has_phones, _ids(END + END), _ids(_FILLER + END))
    ids = np.concatenate([ids, ending])
    sources = np.flatnonzero(ids != 0)
    letters = ids[sources]
    starts, is_in_phone, phones = _phones(letters, spellings)

    # What follows each phone. A full stop inside a word is espeak-ng's way to write some sounds.
    ends_word = _is_any(letters, " " + END)
    is_mark = _is_any(letters, "".join(_PUNCTUATION.values())) & ~is_in_phone
    is_mark &= neighbours(ends_word | is_mark, [1])[:, 0]
    count, after = phones.shape[0], np.cumsum(starts)

    def is_followed_by(flags: np.ndarray) -> np.ndarray:
        return np.bincount(after, flags, count + 1)[1:] > 0

    marks = np.where(arange(count) == count - 1, MARKS.index(STOP), GOES_ON)
    for mark in (COMMA, STOP, QUESTION):
        has_it = is_followed_by(is_mark & _is_any(letters, _PUNCTUATION[mark]))
        marks = np.where(has_it, MARKS.index(mark), marks)
    is_last = is_followed_by(ends_word | is_mark)
    if family_of(front_end.language) == "en" and front_end.features_version > 1:
        is_open = _is_open_question(phones, is_last, marks != GOES_ON, front_end)
        marks = np.where(is_open & (marks == MARKS.index(QUESTION)), MARKS.index(STOP), marks)
    before = pad_time(letters[:-1], 1, 0)[starts]
    stress = np.where(_is_any(before, "ˈ"), 1, np.where(_is_any(before, "ˌ"), 2, 0))

    # A row for each phone, and one for the pause after each word.
    phone, into = runs(1 + is_last)
    is_pause = into > 1
    places = placed(
        is_pause,
        np.where(is_pause, 0, stress[phone]),
        np.zeros_like(phone),
        np.where(is_pause, marks[phone], GOES_ON),
    )
    pause = known.index(PAUSE)
    rows = np.concatenate([np.array([pause]), np.where(is_pause, pause, phones[phone])])
    features = look_up(rows, np.stack([phone_features(each) for each in known]))
    own, gaps = sources[starts][phone], sources[ends_word | is_mark]
    next_gap = gaps[np.searchsorted(gaps, own, "right")]
    sources = pad_time(np.where(is_pause, next_gap, own), 1, 0)
    return Decoded(CodedUtterance(features, *places), sources, has_phones)


def _phones(letters: np.ndarray, spellings: dict[str, int]) -> tuple[Any, Any, Any]:
    """Return which letters start a phone, which are in one, and those phones.

    The longest spelling wins. But in "vˈɛɹi" the consonant starts the next syllable, and so is no
    part of the phone "ɛɹ".
    """
    padded = pad_time(letters, 0, _LONGEST_PHONE)
    ahead = [padded[at : at + letters.shape[0]] for at in range(_LONGEST_PHONE + 1)]
    lengths = phones = spelt = np.zeros_like(letters)
    for length in range(1, _LONGEST_PHONE + 1):
        spelt = spelt * len(SYMBOLS) + ahead[length - 1]
        own = [each for each in spellings if len(each) == length and set(each) <= set(SYMBOLS)]
        if not own:
            continue
        digits = np.column_stack([_ids(each) for each in own])
        fits = spelt[:, None] == np.ravel_multi_index(tuple(digits), [len(SYMBOLS)] * length)
        is_closed = np.array([each[0] in VOWELS and each[-1] in CONSONANTS for each in own])
        fits &= ~(is_closed & _is_any(ahead[length], VOWELS + "ˈˌ")[:, None])
        is_found = fits.max(axis=1)
        lengths = np.where(is_found, length, lengths)
        phones = np.where(
            is_found, (fits * np.array([*map(spellings.get, own)])).sum(axis=1), phones
        )

    # A phone cannot start inside another. Each pass settles one more of those that overlap.
    starts = lengths > 0
    for _ in range(_LONGEST_PHONE):
        before = neighbours(pad_time(starts * lengths, 1, 0), range(-1, -_LONGEST_PHONE, -1))[1:]
        is_inside = (before > np.arange(1, _LONGEST_PHONE)).max(axis=1)
        starts = (lengths > 0) & ~is_inside
    return starts, starts | is_inside, phones[starts]


def _is_open_question(
    phones: np.ndarray, ends_word: np.ndarray, ends_clause: np.ndarray, front_end: FrontEnd
) -> np.ndarray:
    """Apply the rule of `text/reading.py`, with its lists of words, to phones."""
    known = front_end.aligner.phones
    codes = _word_codes(phones, ends_word)

    def is_one_of(words: Sequence[str]) -> np.ndarray:
        """Phones depend on what follows. Two words count only if espeak-ng joins them."""
        firsts = []
        for more in ([], ["go"], ["apples"]):
            texts = [" ".join([word, *more]) for word in words]
            spoken = pronounce(texts, front_end.language)
            firsts += [[p.symbol for p in own[0]] for own in spoken if len(own) == 1 + len(more)]
        rows = [known.index(nearest_phone(phone, known)) for word in firsts for phone in word]
        is_last = np.isin(np.arange(len(rows)) + 1, np.cumsum([*map(len, firsts)]))
        return (codes[:, None] == np.unique(_word_codes(np.array(rows), is_last))).max(axis=1)

    open_words, yes_or_no = OPEN_WORDS.split(), YES_OR_NO_WORDS.split()
    joined = [word + end for word in open_words for end in ("'s", "'d", "'ll", "'re")]
    is_open = is_one_of([*joined, *(f"{word} which" for word in LEAD_INS.split())])
    is_open |= is_one_of(open_words) & ~neighbours(is_one_of(PRONOUNS.split()), [1])[:, 0]
    is_closed = is_one_of([*yes_or_no, *(f"{word}n't" for word in yes_or_no), "can't", "won't"])
    counts = is_open | is_closed | ~is_one_of(LEAD_INS.split())
    is_first = counts & (within_groups(counts, ends_clause[ends_word])[0] == 0)
    at = arange(codes.shape[0])
    return np.where(is_first & is_open, at, -1).max() > np.where(is_first & is_closed, at, -1).max()


def _word_codes(phones: np.ndarray, ends_word: np.ndarray) -> np.ndarray:
    """Return a number for each word, which differs between words of different phones."""
    place = np.minimum(within_groups(np.ones_like(phones), ends_word)[0], _LONGEST_WORD)
    return within_groups((phones + 1) * look_up(place, _PLACE_VALUES), ends_word)[1][ends_word]


def _ids(symbols: str) -> np.ndarray:
    return np.array([SYMBOLS.index(each) for each in symbols], np.int64)


def _is_any(ids: np.ndarray, symbols: str) -> np.ndarray:
    return look_up(ids, np.array([each in symbols for each in SYMBOLS]))
