"""How a text is read: it is cleaned, split into sentences, spelt out and cut into clauses.

`utterances` in `utterance.py` then gets the clauses' phones.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

from wavenet.text.characters import plain_characters
from wavenet.text.english import spelt_out
from wavenet.text.espeak import family_of
from wavenet.text.paragraphs import Pause, paragraphs
from wavenet.text.sentences import split_clauses, split_sentences
from wavenet.text.utterance import Clause

_MAX_SENTENCE = 400  # Characters. A longer one is said in parts, to keep memory flat.


class Sentence(NamedTuple):
    clauses: list[Clause]
    pause: Pause  # Before it.


def read_sentences(text: str, language: str) -> Iterator[Sentence]:
    family = family_of(language)
    pause = Pause.SENTENCE
    for paragraph in paragraphs(plain_characters(text)):
        pause = max(pause, paragraph.pause)
        for sentence in split_sentences(paragraph.text, family):
            words = spelt_out(sentence) if family == "en" else sentence
            for clauses in _in_parts(split_clauses(words)):
                yield Sentence(clauses, pause)
                pause = Pause.SENTENCE
        pause = max(pause, paragraph.pause)


def _in_parts(clauses: list[Clause]) -> Iterator[list[Clause]]:
    first = length = 0
    for stop, clause in enumerate(clauses, 1):
        length += len(clause.text)
        if length > _MAX_SENTENCE or stop == len(clauses):
            yield clauses[first:stop]
            first, length = stop, 0
