"""How a text is read: it is cleaned, split into sentences, spelt out and cut into clauses.

`utterances` in `utterance.py` then gets the clauses' phones.
"""

from __future__ import annotations

import itertools
import re
from typing import Iterator, Match, NamedTuple, cast

from wavenet.text.characters import plain_characters
from wavenet.text.english import spelt_out
from wavenet.text.espeak import family_of
from wavenet.text.lexicon import Lexicon, respelt
from wavenet.text.paragraphs import Pause, paragraphs
from wavenet.text.sentences import split_clauses, split_sentences
from wavenet.text.timing import corresponding
from wavenet.text.utterance import QUESTION, STOP, Clause

_MAX_SENTENCE = 400  # Characters. A longer one is said in parts, to keep memory flat.
_WORD = re.compile(r"\w+")
_REST_OF_A_WORD = re.compile(r"\S{0,40}(?= |$)|\W*")

# How an English question starts. An open one asks for more than yes or no, and so it ends low.
OPEN_WORDS = "what who whom whose which when where why how"
YES_OR_NO_WORDS = (
    "am is are was were do does did have has had can could will would shall should may must"
)
_OPENING = re.compile(
    r"(?i)\W*(?:(?:and|but|so|then|now|well|just|or|oh|to|in|for|with|by|at|from|of|on)\W+)*"
    rf"(?:(?P<open>{OPEN_WORDS.replace(' ', '|')})\b(?! (?:i|you|s?he|it|we|they) )"
    rf"|(?:{YES_OR_NO_WORDS.replace(' ', '|')}|\w+n['’]t) \S)"
)
# A quoted question, as in '"Is it far?" she asked', is said as a sentence of its own.
_QUOTED_QUESTION = re.compile(r"(?<=\?[\"'”’»“]) ")


class Sentence(NamedTuple):
    clauses: list[Clause]
    pause: Pause  # Before it.
    written: str  # As it stands in the text, without Markdown's marks.


def read_sentences(
    text: str, language: str, features_version: int = 2, lexicon: Lexicon | None = None
) -> Iterator[Sentence]:
    family = family_of(language)
    pause = Pause.SENTENCE
    for paragraph in paragraphs(plain_characters(text)):
        pause = max(pause, paragraph.pause)
        sentences = [*split_sentences(paragraph.text, family)]
        if features_version > 1:
            sentences = [part for each in sentences for part in _QUOTED_QUESTION.split(each)]
        for sentence in sentences:
            clauses = spoken_clauses(sentence, family, lexicon or {})
            if family == "en" and features_version > 1 and _is_open_question(clauses):
                clauses[-1] = clauses[-1]._replace(mark=STOP)
            for part, written in _in_parts(clauses, sentence):
                yield Sentence(part, pause, written)
                pause = Pause.SENTENCE
        pause = max(pause, paragraph.pause)


def spoken_clauses(written: str, family: str, lexicon: Lexicon) -> list[Clause]:
    """Return a sentence or a word as espeak-ng is to get it."""
    words = respelt(written, lexicon, family)
    return split_clauses(spelt_out(words) if family == "en" else words)


def _is_open_question(clauses: list[Clause]) -> bool:
    """The last clause that starts like a question decides, as in "When he came, did you go?"."""
    if not clauses or clauses[-1].mark != QUESTION:
        return False
    openings = [_OPENING.match(clause.text) for clause in clauses]
    return next((bool(each["open"]) for each in reversed(openings) if each), False)


def _in_parts(clauses: list[Clause], written: str) -> Iterator[tuple[list[Clause], str]]:
    """Yield each part of a sentence, with its share of what was written."""
    first = length = start = 0
    for stop, clause in enumerate(clauses[:-1], 1):
        length += len(clause.text)
        if length > _MAX_SENTENCE:
            words = _WORD.findall(" ".join(each.text for each in clauses[first : stop + 3]))
            own = len(_WORD.findall(" ".join(each.text for each in clauses[first:stop])))
            ahead = [*itertools.islice(_WORD.finditer(written, start), 2 * len(words))]
            (at,) = corresponding([own - 1], words, [each[0] for each in ahead])
            end = _REST_OF_A_WORD.match(written, ahead[at].end() if ahead[at:] else start)
            yield clauses[first:stop], written[start : cast(Match, end).end()].strip()
            first, length, start = stop, 0, cast(Match, end).end()
    if clauses:
        yield clauses[first:], written[start:].strip()
