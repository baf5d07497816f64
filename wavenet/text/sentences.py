"""Cutting text where a reader would: into sentences, and those into clauses."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections import Counter
from typing import Iterator, NamedTuple

STOP, QUESTION, COMMA = ".?,"

_MAX_CLAUSE = 200  # Characters. A longer one gets a pause for breath.
_MAX_SENTENCE = 400
_PARAGRAPH = re.compile(r"\S.*?(?=\n[^\S\n]*\n|\Z)", re.DOTALL)
# Between two digits, as in 3:30 or 1,000.5, a mark is no break.
_BREAK = re.compile(
    r"""[.!?,;:]+["'”’»›“)\]]*(?=\s|$)|[。、।؟،]|(?<![\x00-\x7f])[,!?;]|(?<=[^\W\d])[,;!?](?=[^\W\d])"""
    r"|\.{3}|—|--+|\s[-–]\s|\(|\)(?![.!?,;:])"
)
_INITIAL = r"(?<![\w'’])(?:[^\W\d_I]|(?<=\. )I)"
_TITLES = (
    "Mr Mrs Ms Messrs Dr Prof St Mt Rev Hon Gen Col Capt Lt Sgt Sen Gov Mme Mlle Sra Dhr vs cf"
)
_ABBREVIATION = re.compile(rf"(?:{_INITIAL}|\b(?:{_TITLES.replace(' ', '|')}))$")
_EMPHASIS = re.compile(r"(?<!\w )[*_#]+|[*_]+(?! \d)")
_CURRENCIES = {"$": ("dollar", "cent"), "£": ("pound", "pence"), "€": ("euro", "cent")}
_PRICE = re.compile(r"([$£€])(\d+(?:,\d{3})*)(?:\.(\d\d)\b|(\.\d+))?( (?:thousand|[mb]illion))?")


class Clause(NamedTuple):
    text: str
    mark: str  # What ends it: a `STOP`, a `QUESTION` or a `COMMA`.


def sentences(text: str, language: str) -> Iterator[list[Clause]]:
    """Yield each sentence's clauses. An empty line ends a sentence, and a line break does not."""
    text = unicodedata.normalize("NFKC", text.lower() if text.isupper() else text)
    for paragraph in _PARAGRAPH.finditer(text):
        words = _EMPHASIS.sub(" ", " ".join(paragraph[0].split()))
        words = "".join(each for each in words if unicodedata.category(each) != "Cf")
        if language.startswith("en"):
            words = _PRICE.sub(_price_in_english, re.sub(r"\b[Nn]o\. ?(?=\d)", "number ", words))
        sentence: list[Clause] = []
        for clause in _clauses(words):
            sentence.append(clause)
            if clause.mark != COMMA or sum(len(each.text) for each in sentence) > _MAX_SENTENCE:
                yield sentence
                sentence = []
        if sentence:
            yield sentence


def _clauses(paragraph: str) -> Iterator[Clause]:
    start = 0
    for found in _BREAK.finditer(paragraph):
        before = paragraph[max(found.start() - 10, 0) : found.start()]
        after = paragraph[found.end() : found.end() + 3].lstrip()[:1]
        if found[0] == "." and after and (_ABBREVIATION.search(before) or after.islower()):
            continue
        marks = set(found[0])
        mark = QUESTION if marks & set("?؟") else STOP if marks & set(".!。।") else COMMA
        yield from _in_breaths(paragraph[start : found.start()], COMMA if after.islower() else mark)
        start = found.end()
    yield from _in_breaths(paragraph[start:], STOP)


def _in_breaths(text: str, mark: str) -> list[Clause]:
    parts = textwrap.wrap(text.strip(), _MAX_CLAUSE, break_on_hyphens=False)
    return [Clause(part, COMMA) for part in parts[:-1]] + [Clause(p, mark) for p in parts[-1:]]


def _price_in_english(price: re.Match[str]) -> str:
    """Put the currency after its amount. espeak-ng would say "dollar four point five zero"."""
    sign, whole, cents, decimals, size = price.groups("")
    unit, small_unit = _CURRENCIES[sign]
    if size or decimals:
        return f"{price[0][1:]} {unit}s"
    words = f"{whole} {unit}{'s' * (whole != '1')}"
    if int(cents or 0):
        words += f" {int(cents)} {small_unit}{'s' * (small_unit == 'cent' and cents != '01')}"
    return words


def script_of(letter: str) -> str:
    """Return the writing system of a letter, such as "Latin", or "" for anything else."""
    plain = unicodedata.normalize("NFKC", letter)[0]
    is_letter = unicodedata.category(plain) in ("Lu", "Ll", "Lo")
    return unicodedata.name(plain, "").partition(" ")[0].capitalize() if is_letter else ""


def count_scripts(text: str) -> Counter[str]:
    """Return how many of the text's letters each writing system has."""
    scripts: Counter[str] = Counter()
    for letter, times in Counter(text).items():
        scripts[script_of(letter)] += times
    del scripts[""]
    return scripts
