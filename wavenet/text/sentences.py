"""Cutting text where a reader would: into sentences, and those into clauses."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections import Counter
from typing import Iterator, NamedTuple

from wavenet.text.english import spelt_out

STOP, QUESTION, COMMA = ".?,"

_MAX_CLAUSE = 200  # Characters. A longer one gets a pause for breath.
_MAX_SENTENCE = 400
# It ends at an empty line, or before an item of a list.
_PARAGRAPH = re.compile(r"\S.*?(?=\n[^\S\n]*(?:\n|(?:[-*•]|\d\d?[.)]) )|\Z)", re.DOTALL)
_NOT_SAID = re.compile(
    r"^(?:#+|[*•]) |(?<![\w*])[*_]+(?=\w)|(?<=[^\s\d])[*_]+(?!\w)"  # Markdown.
    r"|(?<=[^\W\d]-)\s*\n\s*"  # A line's end inside a word.
    r"|(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)"  # A space between thousands.
)
_BREAK = re.compile(
    r"""[.!?,;:]+["'”’»›“)\]]*(?=\s|$)"""  # Inside 3:30 or 1,000.5, a mark is no break.
    r"|[。、।؟،]|(?<![\x00-\x7f])[,!?;]|(?<=[^\W\d])[,;!?](?=[^\W\d])"
    r"|\.{3}|—|--+|\s[-–]\s|\(|\)(?![.!?,;:])"
)
# What a full stop follows without ending a sentence: always, and only before a number.
_INITIAL = r"(?<![\w'’])(?:[^\W\d_I]|(?<=\. )I)"
_TITLES = "Mrs?|Ms|Messrs|Dr|Prof|St|Mt|Rev|Hon|Gen|Col|Capt|Lt|Sgt|Sen|Gov|Mme|Mlle|Sra?|Dhr|cf"
_BEFORE_NUMBERS = "jan|feb|mar|apr|aug|sept?|oct|nov|dec|fig|vol|ch|pp|ca|approx|nr"
_ABBREVIATION = re.compile(rf"(?:{_INITIAL}|\b(?i:{_TITLES}))$")
_COUNTED = re.compile(rf"\b(?:{_BEFORE_NUMBERS})$", re.IGNORECASE)
_DOTTED_ORDINALS = ("cs", "da", "de", "et", "fi", "hr", "hu", "nb", "pl", "sk", "sl", "tr")


class Clause(NamedTuple):
    text: str
    mark: str  # What ends it: a `STOP`, a `QUESTION` or a `COMMA`.


def sentences(text: str, language: str) -> Iterator[list[Clause]]:
    """Yield each sentence's clauses. An empty line ends a sentence, and a line break does not."""
    family = language.lower().partition("-")[0]
    for paragraph in _PARAGRAPH.finditer(text):
        words = " ".join(_plain(_NOT_SAID.sub("", paragraph[0])).split())
        is_shouted = words.isupper()  # espeak-ng would spell its short words.
        words = spelt_out(words) if family == "en" else words
        sentence: list[Clause] = []
        for clause in _clauses(words.lower() if is_shouted else words, family):
            sentence.append(clause)
            if clause.mark != COMMA or sum(len(each.text) for each in sentence) > _MAX_SENTENCE:
                yield sentence
                sentence = []
        if sentence:
            yield sentence


def _plain(text: str) -> str:
    """Undo ligatures and wide forms, and drop what is invisible. A ½ or a ² must keep its form."""
    parts = re.split("([²³¹µ¼-¾\u2070-\u215f])", re.sub(r"(?<!\w)–(?=\d)", "-", text))
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(each for each in "".join(parts) if unicodedata.category(each) != "Cf")


def _clauses(paragraph: str, family: str) -> Iterator[Clause]:
    has_capitals = not paragraph.islower()
    start = 0
    for found in _BREAK.finditer(paragraph):
        before = paragraph[max(found.start() - 10, 0) : found.start()]
        after = paragraph[found.end() : found.end() + 3].lstrip()[:1]
        goes_on = has_capitals and after.islower()
        if found[0] == "." and after and (goes_on or _is_short_form(before, after, family)):
            continue
        marks = set(found[0])
        mark = QUESTION if marks & set("?؟") else STOP if marks & set(".!。।") else COMMA
        yield from _in_breaths(paragraph[start : found.start()], COMMA if goes_on else mark)
        start = found.end()
    yield from _in_breaths(paragraph[start:], STOP)


def _is_short_form(before: str, after: str, family: str) -> bool:
    is_ordinal = family in _DOTTED_ORDINALS and re.search(r"\b\d\d?$", before)
    is_counted = after.isdigit() and _COUNTED.search(before)
    return bool(is_ordinal or is_counted or _ABBREVIATION.search(before))


def _in_breaths(text: str, mark: str) -> list[Clause]:
    parts = textwrap.wrap(text.strip(), _MAX_CLAUSE, break_on_hyphens=False)
    return [Clause(part, COMMA) for part in parts[:-1]] + [Clause(p, mark) for p in parts[-1:]]


def script_of(letter: str) -> str:
    """Return the writing system of a letter, such as "Latin", or "" for anything else."""
    plain = unicodedata.normalize("NFKC", letter)[0]
    is_letter = unicodedata.category(plain) in ("Lu", "Ll", "Lo") and letter != "µ"
    return unicodedata.name(plain, "").partition(" ")[0].capitalize() if is_letter else ""


def count_scripts(text: str) -> Counter[str]:
    """Return how many of the text's letters each writing system has."""
    scripts: Counter[str] = Counter()
    for letter, times in Counter(text).items():
        scripts[script_of(letter)] += times
    del scripts[""]
    return scripts
