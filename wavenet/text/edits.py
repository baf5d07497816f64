"""Rewriting a sentence while keeping track of what each of its written words has become."""

from __future__ import annotations

import itertools
from typing import Iterable, NamedTuple, Sequence

import regex

# A word ends at a space, or at a dash or a Chinese comma that has none after it.
_JOINING_MARK = "(?:—|--|[，、；：])"
_WORD = regex.compile(rf"\s*+(?:\S+?{_JOINING_MARK}(?=\w)|\S+)\s*")


class Edit(NamedTuple):
    start: int
    stop: int
    text: str  # In the place of those characters.


def split_words(sentence: str) -> list[str]:
    """Return the words, each with the spaces after it."""
    return _WORD.findall(sentence)


def joined(words: Iterable[str]) -> str:
    """Join words that have lost their spaces."""
    return regex.sub(rf"(?<=\S{_JOINING_MARK}) (?=\w)", "", " ".join(words))


def edited(words: Sequence[str], edits: Iterable[Edit]) -> list[str]:
    """Return what each word becomes. The edits are in order, and count from the first word."""
    text, starts = "".join(words), [0, *itertools.accumulate(map(len, words))]
    made, index, at = [""] * len(words), 0, 0
    for start, stop, new in [*edits, Edit(len(text), len(text), "")] if words else []:
        while index + 1 < len(words) and starts[index + 1] <= start:
            made[index] += text[at : starts[index + 1]]
            index += 1
            at = starts[index]
        made[index] += text[at:start]
        while starts[index + 1] < stop:  # The edit goes on into the next word.
            cut = _start_of(words[index + 1], new)
            made[index] += new[:cut]
            index, new = index + 1, new[cut:]
        made[index] += new
        at = stop
    return made


def _start_of(word: str, new: str) -> int:
    """Find a written word after the first word of `new`: itself, its initial, or else the next."""
    letters = regex.sub(r"\W", "", word)
    beginnings = (f"{letters}\\b", letters[:1], "")
    found = (regex.search(rf"(?i)(?<=\S +)(?=\S){each}", new) for each in beginnings)
    return next((each.start() for each in found if each), len(new))
