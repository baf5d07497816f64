"""How a text is read: it is cleaned, split into sentences, spelt out and cut into clauses.

`utterances` in `utterance.py` then gets the clauses' phones.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from wavenet.text.characters import plain_characters
from wavenet.text.english import spelt_out
from wavenet.text.espeak import family_of
from wavenet.text.paragraphs import Pause, paragraphs
from wavenet.text.sentences import split_clauses, split_sentences
from wavenet.text.utterance import QUESTION, STOP, Clause

_MAX_SENTENCE = 400  # Characters. A longer one is said in parts, to keep memory flat.

# How an English question starts. An open one asks for more than yes or no, and so it ends low.
_OPENING = re.compile(
    r"(?i)\W*(?:(?:and|but|so|then|now|well|just|or|oh|to|in|for|with|by|at|from|of|on)\W+)*"
    r"(?:(?P<open>what|who|whom|whose|which|when|where|why|how)\b(?! (?:i|you|s?he|it|we|they) )"
    r"|(?:am|is|are|was|were|do|does|did|have|has|had|can|could|will|would|shall|should|may|must"
    r"|\w+n['’]t) \w)"
)
# A quoted question, as in '"Is it far?" she asked', is said as a sentence of its own.
_QUOTED_QUESTION = re.compile(r"(?<=\?[\"'”’»“]) ")


class Sentence(NamedTuple):
    clauses: list[Clause]
    pause: Pause  # Before it.

    def as_text(self) -> str:
        """Return a text that is read as this sentence."""
        return " ".join(clause.text + clause.mark for clause in self.clauses)


def read_sentences(text: str, language: str, features_version: int = 2) -> Iterator[Sentence]:
    family = family_of(language)
    pause = Pause.SENTENCE
    for paragraph in paragraphs(plain_characters(text)):
        pause = max(pause, paragraph.pause)
        sentences = [*split_sentences(paragraph.text, family)]
        if features_version > 1:
            sentences = [part for each in sentences for part in _QUOTED_QUESTION.split(each)]
        for sentence in sentences:
            words = spelt_out(sentence) if family == "en" else sentence
            clauses = split_clauses(words)
            if family == "en" and features_version > 1 and _is_open_question(clauses):
                clauses[-1] = clauses[-1]._replace(mark=STOP)
            for part in _in_parts(clauses):
                yield Sentence(part, pause)
                pause = Pause.SENTENCE
        pause = max(pause, paragraph.pause)


def _is_open_question(clauses: list[Clause]) -> bool:
    """The last clause that starts like a question decides, as in "When he came, did you go?"."""
    if not clauses or clauses[-1].mark != QUESTION:
        return False
    openings = [_OPENING.match(clause.text) for clause in clauses]
    return next((bool(each["open"]) for each in reversed(openings) if each), False)


def _in_parts(clauses: list[Clause]) -> Iterator[list[Clause]]:
    first = length = 0
    for stop, clause in enumerate(clauses, 1):
        length += len(clause.text)
        if length > _MAX_SENTENCE or stop == len(clauses):
            yield clauses[first:stop]
            first, length = stop, 0
