"""Cutting a paragraph where a reader would: into sentences, and each of those into clauses."""

from __future__ import annotations

import textwrap
from typing import Iterator

import regex

from wavenet.text.english.vocabulary import (
    AFTER_NAMES,
    BEFORE_NAMES,
    BEFORE_NUMBERS,
    DAYS,
    DAYS_AND_MONTHS,
    LABELLED_NOUNS,
    SENTENCE_OPENERS,
)
from wavenet.text.utterance import COMMA, QUESTION, STOP, Clause

_MAX_CLAUSE = 200  # Characters. A longer one gets a pause for breath.
_LOOK_AROUND = 30  # Characters, on each side of a full stop.
_CLOSERS = r"""(?:["'\p{Pe}\p{Pf}“‘«]| [»›])*+"""
# ASCII marks also stand inside 3:30, 1,000.5 and addresses. Other scripts' marks always count.
_SENTENCE_END = regex.compile(
    rf"[\p{{STerm}}…]++(?:(?<![.!?…]){_CLOSERS}|{_CLOSERS}(?= |$|\p{{Han}}|\p{{Hiragana}})"
    r"|(?<=\p{Ll}{2}[!?]|(?<![\w./@])\p{L}\p{Ll}{2,20}\.)(?=\p{Lu}\p{Ll})|(*SKIP)(*FAIL))"
)
_CLAUSE_END = regex.compile(
    r"(?<=\d)\.,(*SKIP)(*FAIL)|"  # espeak-ng knows "3.," for an ordinal only by what follows.
    rf"[\p{{Term}}…]++(?:(?<![.!?,;:]){_CLOSERS}|(?<=\.\.\.)|(?<=[^.]){_CLOSERS}(?= |$|\p{{Lo}})"
    r"|(?<=\p{L}[,;!])(?=\p{L})|(*SKIP)(*FAIL))"
    r"|[—―]|--++| [-–·] |(?<=\p{L})· |(?<!\w)\(|(?<!\w\(\w{1,3})\)(?![\w.!?,;:])"
)
_LAST_MARKS = regex.compile(rf"[\p{{Term}}… ]++{_CLOSERS}$", regex.REVERSE)
_QUESTION_MARK = regex.compile("[?？؟፧‽⁇⁈⁉]")
_WORDS = regex.compile(r"[\w'’.]+")

# Short forms of other languages, which stand before a name or a noun.
_FOREIGN_TITLES = regex.compile(
    r"Sra?|Srta|Dra|Dhr|Mevr|Mme|Mlle|MM|Hr|Fr|Sig|Dott|Ing|Mgr|bzw|vgl|ggf|inkl|sog|bijv|dhr|np|ул"
    r"|Mio|Mrd|Nr|डॉ"
)
_DOTTED_ORDINALS = ("cs", "da", "de", "et", "fi", "hr", "hu", "nb", "pl", "sk", "sl", "tr")
_ONE_LETTER_WORDS = ("a", "e", "è", "é", "i", "o", "u", "y", "я")
_INITIALS = regex.compile(r"(?:\p{Cased}{1,2}\.)*\p{Cased}")  # J, U.S, Ph.D or p.m
_FULL_WORD = regex.compile(r"(?<![\w.])(?!etc|vs)\p{L}?\p{Ll}++$")
_OPENERS_IN_CHAT = ("how", "i", "i'm", "it's", "what", "why", "we", "you", "thanks")
_ENUMERATOR = regex.compile(r"\d{1,3}|[IVX]+")


def split_sentences(paragraph: str, family: str) -> Iterator[str]:
    """Yield the sentences of one line of text. `family` is a language without its region."""
    if family == "el":  # Greek asks with a semicolon.
        paragraph = paragraph.replace(";", "?")
    start = 0
    for end in _SENTENCE_END.finditer(paragraph):
        before = paragraph[max(end.start() - _LOOK_AROUND, start) : end.start()]
        after = paragraph[end.end() : end.end() + _LOOK_AROUND]
        following = (_WORDS.findall(after) or [""])[0]
        # In a text that uses capitals, a small letter shows that the sentence goes on.
        opening = regex.search(r"\w", paragraph[start : start + _LOOK_AROUND])
        goes_on = following[:1].islower() and not (opening and opening[0].islower())
        if end[0] in ".?" and following in _OPENERS_IN_CHAT and _FULL_WORD.search(before):
            goes_on = False
        if not goes_on and (end[0] != "." or _is_full_stop(before, following, family, not start)):
            yield paragraph[start : end.end()].strip()
            start = end.end()
    if paragraph[start:].strip():
        yield paragraph[start:].strip()


def _is_full_stop(before: str, following: str, family: str, is_first: bool) -> bool:
    """Tell a sentence's end from the dot of a short form, by the words on both sides."""
    earlier, word = ["", "", *_WORDS.findall(before)][-2:]
    if not (following and before.endswith(word)):
        return True
    if is_first and _ENUMERATOR.fullmatch(before):
        return False
    is_number = following[0].isdigit() or _ENUMERATOR.fullmatch(following.rstrip("."))
    if is_number and following != "I" and (word.lower() in BEFORE_NUMBERS or word in ("No", "Nos")):
        return False
    is_title = word.capitalize() in BEFORE_NAMES and (word[0].isupper() or following.islower())
    is_initial = bool(_INITIALS.fullmatch(word))
    if family != "en":
        is_initial &= not (word in _ONE_LETTER_WORDS and len(following.rstrip(".")) > 1)
        is_ordinal = family in _DOTTED_ORDINALS and word.isdigit() and len(word) < 3
        return not (is_title or is_initial or is_ordinal or _FOREIGN_TITLES.fullmatch(word))
    if word.lower() in ("e.g", "i.e", "cf", "vs", "viz") or (
        word == "al" and following[0].isdigit()
    ):
        return False
    if word.lower().endswith(("a.m", "p.m")):
        is_zone = regex.fullmatch(r"[A-Z]{1,3}T|UTC|Eastern|Central|Pacific", following.rstrip("."))
        return not (is_zone or following.islower() or following.rstrip(".") in DAYS_AND_MONTHS)
    if word in ("ft", "lb", "lbs", "hr", "Rs") and following[0].isdigit():
        return False
    # A title ends a sentence only in the likes of "the Prof.", "Elm Dr." and "Thanks, Dr."
    stands_alone = earlier == "the" or earlier[:1].isupper() or before.endswith(f", {word}")
    if word in ("Mr", "Mrs", "Ms") or (is_title and not stands_alone):
        return False
    if is_title or is_initial or word in AFTER_NAMES or word in ("Inc", "Ltd"):
        is_label = earlier.lower() in LABELLED_NOUNS or (word == "I" and earlier.islower())
        is_label |= bool(regex.search(r"\b[A-Z],? (?:and|or) [A-Z]$", before))
        opens = regex.sub("['’].*", "", following).lower() in SENTENCE_OPENERS
        return not following.islower() and (opens or (is_label and len(word) == 1))
    return not (word in DAYS and following.rstrip(".") in DAYS_AND_MONTHS)


def split_clauses(sentence: str) -> list[Clause]:
    """Cut a sentence at its commas, dashes and brackets, and where it grows too long."""
    last = _LAST_MARKS.search(sentence)
    marks = last[0] if last else ""
    asks = _QUESTION_MARK.search(marks) or "՞" in sentence  # Armenian's stands inside a word.
    parts = [
        part
        for clause in _CLAUSE_END.split(sentence[: len(sentence) - len(marks)])
        for part in textwrap.wrap(clause.strip(), _MAX_CLAUSE, break_on_hyphens=False)
        if not regex.fullmatch(r"[\p{Pe}\p{Pf}\p{Pi}\"' ]++", part)
    ]
    ends = [COMMA] * (len(parts) - 1) + [QUESTION if asks else STOP]
    return list(map(Clause, parts, ends))
