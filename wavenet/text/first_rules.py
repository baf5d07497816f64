"""How front ends of version 1 read their transcripts.

A run with such a front end goes on reading its transcripts so, which keeps its resume exact. Never
change these rules. All other text is read by `reading.py`.
"""

from __future__ import annotations

import re
import textwrap
import unicodedata
from typing import Iterator

from wavenet.text.utterance import COMMA, QUESTION, STOP, Clause

_NOT_SAID = re.compile(
    r"^(?:#+|[*•]) |(?<![\w*])[*_]+(?=\w)|(?<=[^\s\d])[*_]+(?!\w)"
    r"|(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)"
)
_BREAK = re.compile(
    r"""[.!?,;:]+["'”’»›“)\]]*(?=\s|$)"""
    r"|[。、।؟،]|(?<![\x00-\x7f])[,!?;]|(?<=[^\W\d])[,;!?](?=[^\W\d])"
    r"|\.{3}|—|--+|\s[-–]\s|\(|\)(?![.!?,;:])"
)
_ABBREVIATION = re.compile(
    r"(?:(?<![\w'’])(?:[^\W\d_I]|(?<=\. )I)|\b(?i:Mrs?|Ms|Messrs|Dr|Prof|St|Mt|Rev|Hon|Gen|Col|Capt"
    r"|Lt|Sgt|Sen|Gov|Mme|Mlle|Sra?|Dhr|cf))$"
)
_COUNTED = re.compile(
    r"(?i)\b(?:jan|feb|mar|apr|aug|sept?|oct|nov|dec|fig|vol|ch|pp|ca|approx|nr)$"
)
_DOTTED_ORDINALS = ("cs", "da", "de", "et", "fi", "hr", "hu", "nb", "pl", "sk", "sl", "tr")
_PRICE = re.compile(
    r"(?i)([$£€])(?=\.?\d)(\d*(?:,\d{3})*)(\.\d+)?(?: (thousand|[mb]illion|trillion)|(k|m|bn?))?\b"
)
_NUMBERED = re.compile(r"\b(?i:(chapter|part|book|act|volume|war)) ([IVXL]+)\b(?!['’])")
_SHORT_FORMS = {
    r"\bNo\. ?(?=\d)": "number ",
    r"\bMs\b\.?(?= [A-Z])": "Miz",
    r"\bvs\b\.?": "versus",
    r"\bJr\b": "Junior",
    r"\bSr\b": "Senior",
    r"(?<=[a-z] )St\b(?!\.? [A-Z])": "Street",
    r"(?<=\d)–(?=\d)": " to ",
    r"(?<=\d) - (?=\d)": " minus ",
    r" < ": " less than ",
    r" > ": " greater than ",
}


def clauses_by_first_rules(transcript: str, family: str) -> Iterator[Clause]:
    text = re.sub(r"(?<!\w)–(?=\d)", "-", _NOT_SAID.sub("", transcript))
    parts = re.split("([²³¹µ¼-¾\u2070-\u215f])", text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    text = " ".join("".join(c for c in "".join(parts) if unicodedata.category(c) != "Cf").split())
    is_shouted = text.isupper()
    if family == "en":
        for pattern, words in _SHORT_FORMS.items():
            text = re.sub(pattern, words, text)
        text = _NUMBERED.sub(_in_digits, _PRICE.sub(_price, text))
    for clause, mark in _cut(text.lower() if is_shouted else text, family):
        lines = textwrap.wrap(clause.strip(), 200, break_on_hyphens=False)
        yield from map(Clause, lines, [COMMA] * (len(lines) - 1) + [mark])


def _cut(text: str, family: str) -> Iterator[Clause]:
    start = 0
    for found in _BREAK.finditer(text):
        before = text[max(found.start() - 10, 0) : found.start()]
        after = text[found.end() : found.end() + 3].lstrip()[:1]
        goes_on = after.islower() and not text.islower()
        is_ordinal = family in _DOTTED_ORDINALS and re.search(r"\b\d\d?$", before)
        is_short = _ABBREVIATION.search(before) or (after.isdigit() and _COUNTED.search(before))
        if not (found[0] == "." and after and (goes_on or is_ordinal or is_short)):
            marks = set(found[0])
            mark = QUESTION if marks & set("?؟") else STOP if marks & set(".!。।") else COMMA
            yield Clause(text[start : found.start()], COMMA if goes_on else mark)
            start = found.end()
    yield Clause(text[start:], STOP)


def _price(price: re.Match[str]) -> str:
    sign, whole, decimals, size, letters = price.groups("")
    unit, coin = {"$": ("dollar", "cent"), "£": ("pound", "pence"), "€": ("euro", "cent")}[sign]
    if size or letters or len(decimals) not in (0, 3):
        sizes = {"k": "thousand", "m": "million", "b": "billion"}
        return f"{whole}{decimals} {size or sizes.get(letters[:1].lower(), '')} {unit}s"
    cents = int(decimals[1:] or 0)
    parts = [f"{whole} {unit}{'s' * (whole != '1')}"] if whole.strip("0") or not cents else []
    return " ".join(parts + [f"{cents} {coin}{'s' * (coin == 'cent' and cents > 1)}"] * (cents > 0))


def _in_digits(found: re.Match[str]) -> str:
    noun, numeral = found.groups()
    if numeral == "I" and noun.islower():
        return found[0]
    values = [{"I": 1, "V": 5, "X": 10, "L": 50}[letter] for letter in numeral]
    return f"{noun} {sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0]))}"
