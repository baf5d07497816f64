"""Phones as the chart of the International Phonetic Alphabet describes them.

A network is given how a phone is made, not a row of a table, so it has one shape for all languages.
"""

from __future__ import annotations

import unicodedata
import zlib
from functools import lru_cache
from typing import Collection

import numpy as np

PAUSE = "_"

# A column for each place: labial, labiodental, dental, alveolar, postalveolar, palatal, velar,
# uvular, and further back.
_CONSONANT_CHART = {
    "plosive": "pbɓ - - tdɗ ʈɖ cɟʄ kɡgɠ qɢ ʔʡ",
    "nasal": "m ɱ - n ɳ ɲ ŋ ɴ -",
    "trill": "ʙ ⱱ - rɾ ɽ - - ʀ -",
    "fricative": "ɸβ fv θð szɬɮ ʃʒʂʐ çʝɕʑ xɣɧ χʁ hɦħʕ",
    "approximant": "wʍ ʋ - ɹ ɻ jɥ ɰ - -",
    "lateral": "- - - l ɭ ʎ ʟɫ - -",
}
_VOICELESS = "ptʈckqʔʡɸfθsɬʃʂçɕxɧχhħʍ"
# A row for each height from close to open, and a column for front, central and back.
_VOWEL_CHART = ("iy ɨʉ ɯu", "ɪʏ ᵻᵿ ʊ", "eø ɘɵ ɤo", "- əɚ -", "ɛœ ɜɞɝ ʌɔ", "æ ɐ -", "aɶ - ɑɒ")
_ROUNDED = "yʉuʏᵿʊøɵoœɞɔɶɒ"
_QUALITIES = ("ː", "\N{COMBINING TILDE}", "ɹɚɝ˞", "ʰʱ", "ʲ")

VOWEL_CHANNEL = 1
_PLACES = 9
_CODE_CHANNELS = 11
PHONE_CHANNELS = 3 + len(_CONSONANT_CHART) + _PLACES + 6 + len(_QUALITIES) + _CODE_CHANNELS

_MANNER_AND_PLACE = {
    letter: (manner, place)
    for manner, row in enumerate(_CONSONANT_CHART.values())
    for place, letters in enumerate(row.split())
    for letter in letters.strip("-")
}
_VOWEL_POSITION = {
    letter: (1.5 - height / 2, backness - 1, letter in _ROUNDED)
    for height, row in enumerate(_VOWEL_CHART)
    for backness, letters in enumerate(row.split())
    for letter in letters.strip("-")
}
CONSONANTS, VOWELS = "".join(_MANNER_AND_PLACE), "".join(_VOWEL_POSITION)


@lru_cache(maxsize=None)
def articulation(phone: str) -> np.ndarray:
    """Return the values that say how a phone is made. A diphthong has a start and an end."""
    letters = phone if phone[0] in _MANNER_AND_PLACE else unicodedata.normalize("NFD", phone)
    vowels = [_VOWEL_POSITION[each] for each in letters if each in _VOWEL_POSITION]
    manners, places = np.zeros(len(_CONSONANT_CHART)), np.zeros(_PLACES)
    for manner, place in (_MANNER_AND_PLACE[each] for each in letters if each in _MANNER_AND_PLACE):
        manners[manner] = 1
        places = np.maximum(1 - 0.7 * np.abs(np.arange(_PLACES) - place), 0)
    has_voice = phone != PAUSE and letters[0] not in _VOICELESS
    kind = [2 * (phone == PAUSE), 2 * bool(vowels), has_voice]
    glide = [*vowels[0], *vowels[-1]] if vowels else [0] * 6
    qualities = [any(mark in letters for mark in marks) for marks in _QUALITIES]
    return np.array([*kind, *manners, *places, *glide, *qualities], np.float32)


def is_voiced(phone: str) -> bool:
    return bool(articulation(phone)[2])


@lru_cache(maxsize=None)
def phone_features(phone: str) -> np.ndarray:
    """Return [PHONE_CHANNELS]: its articulation, and a code that tells it from similar phones."""
    bits = zlib.crc32(phone.encode()) >> np.arange(_CODE_CHANNELS) & 1
    return np.append(articulation(phone), bits - 0.5).astype(np.float32)


def nearest_phone(phone: str, known: Collection[str]) -> str:
    """Return the phone itself if it is `known`, and else the known one that is made most alike."""
    if phone in known:
        return phone
    others = sorted(set(known) - {PAUSE})
    return min(others, key=lambda other: np.abs(articulation(other) - articulation(phone)).sum())
