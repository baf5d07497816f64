"""How a text is read: it is cleaned, split into sentences, spelt out and cut into clauses.

`utterances` in `utterance.py` then gets the clauses' phones.
"""

from __future__ import annotations

import itertools
import re
from bisect import bisect_left
from typing import Iterator, NamedTuple, Sequence

import regex

from wavenet.text import english
from wavenet.text.characters import plain_characters
from wavenet.text.edits import edited, split_words
from wavenet.text.espeak import family_of
from wavenet.text.lexicon import Lexicon, respellings
from wavenet.text.paragraphs import Pause, paragraphs
from wavenet.text.sentences import split_clauses, split_sentences
from wavenet.text.utterance import QUESTION, STOP, Clause

_MAX_SENTENCE = 400  # Characters. A longer one is said in parts, to keep memory flat.
_LETTER = regex.compile(r"[\w\p{Co}]")  # Cutting a sentence into clauses drops none of these.

# How an English question starts. An open one asks for more than yes or no, and so it ends low.
# But "When he came" asks nothing.
LEAD_INS = "and but so then now well just or oh to in for with by at from of on"
OPEN_WORDS = "what who whom whose which when where why how"
PRONOUNS = "i you she he it we they"
YES_OR_NO_WORDS = (
    "am is are was were do does did have has had can could will would shall should may must"
)
_OPENING = re.compile(
    r"(?i)\W*(?:(?:{})\W+)*(?:(?P<open>{})\b(?! (?:{}) )|(?:{}|\w+n['’]t) \S)".format(
        *(each.replace(" ", "|") for each in (LEAD_INS, OPEN_WORDS, PRONOUNS, YES_OR_NO_WORDS))
    )
)
# A quoted question, as in '"Is it far?" she asked', is said as a sentence of its own.
_QUOTED_QUESTION = re.compile(r"(?<=\?[\"'”’»“]) ")


class Sentence(NamedTuple):
    clauses: list[Clause]
    pause: Pause  # Before it.
    written: Sequence[str]  # Its words with their spaces, as they stand in the text.
    spoken: Sequence[str]  # What espeak-ng gets for each of those.

    @property
    def text(self) -> str:
        return "".join(self.written).strip()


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
            written = split_words(sentence)
            spoken = edited(written, respellings(sentence, lexicon or {}, language))
            if family == "en":
                spoken = edited(spoken, english.spellings("".join(spoken)))
            clauses = split_clauses(" ".join("".join(spoken).split()))
            if family == "en" and features_version > 1 and _is_open_question(clauses):
                clauses[-1] = clauses[-1]._replace(mark=STOP)
            for part in _in_parts(Sentence(clauses, pause, written, spoken)):
                yield part
                pause = Pause.SENTENCE
        pause = max(pause, paragraph.pause)


def _is_open_question(clauses: list[Clause]) -> bool:
    """The last clause that starts like a question decides, as in "When he came, did you go?"."""
    if not clauses or clauses[-1].mark != QUESTION:
        return False
    openings = [_OPENING.match(clause.text) for clause in clauses]
    return next((bool(each["open"]) for each in reversed(openings) if each), False)


def _in_parts(whole: Sentence) -> Iterator[Sentence]:
    """Cut a long sentence between clauses. A word goes with the part that has its first letter."""
    clauses, pause, written, spoken = whole
    starts = [0, *itertools.accumulate(len(_LETTER.findall(word)) for word in spoken)]
    first = length = letters = word = 0
    for stop, clause in enumerate(clauses, 1):
        length += len(clause.text)
        letters += len(_LETTER.findall(clause.text))
        if length > _MAX_SENTENCE or stop == len(clauses):
            last = len(spoken) if stop == len(clauses) else bisect_left(starts, letters)
            yield Sentence(clauses[first:stop], pause, written[word:last], spoken[word:last])
            first, length, word, pause = stop, 0, last, Pause.SENTENCE
