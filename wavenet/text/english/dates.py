"""Dates, years and times of day."""

from __future__ import annotations

import regex

from wavenet.text.english.kinds import (
    DASH,
    any_of,
    in_words,
    kind,
    word_after,
    words_before,
)
from wavenet.text.english.vocabulary import COUNTABLES, DAYS_AND_MONTHS, MONTHS

_MONTH_NAMES = list(dict.fromkeys(MONTHS.values()))
_MONTH = rf"(?P<month>{any_of(_MONTH_NAMES)}\b|{any_of(MONTHS)}\b\.?)"
_DAY = r"(?P<day>3[01]|[12][0-9]|0?[1-9])(?:st|nd|rd|th)?"
_DAYS = rf"{_DAY}(?:{DASH}{_DAY})?\b(?![.,:][0-9]|%)"
_BEFORE_YEARS = ("in", "since", "until", "till", "during", "year", "circa", "ad")


@kind(
    r"(?:[12][0-9]{3}(?P<by>[-/])[01][0-9](?P=by)[0-3][0-9]"
    r"|[0-3]?[0-9](?P<by>[-/.])[0-3]?[0-9](?P=by)[12][0-9]{3}"
    r"|[0-3]?[0-9](?P<by>/)[0-3]?[0-9]/[0-9]{2})(?![-/.]?[0-9])(?:T(?=[0-9]))?"
)
def numeric_date(token: regex.Match[str]) -> str:
    """As in 2024-03-25 or 25/3/24. Where either number could be the month, both stay numbers."""
    first, second, third = map(int, token[0].rstrip("T").split(token["by"]))
    is_iso = first > 31
    year, month, day = (first, second, third) if is_iso else (third, first, second)
    said_year = in_words(year, "year") if year > 99 else _two_digits(year)
    if not is_iso and first > 12 >= second > 0:
        return _day_first(token, in_words(first, "ordinal"), _MONTH_NAMES[second - 1], said_year)
    if 0 < month <= 12 and day and (is_iso or day > 12 or day == month):
        return f"{_MONTH_NAMES[month - 1]} {in_words(day, 'ordinal')} {said_year}"
    return f"{month} {day} {said_year}"


@kind(
    rf"\b{_MONTH} {_DAYS}(?! {any_of(COUNTABLES)}\b)|{_DAYS}(?: of)? {_MONTH}|\b{_MONTH}(?= [0-9])"
)
def named_date(token: regex.Match[str]) -> str:
    """As in "Jan. 3", "June 5-7" or "5th of May"."""
    month = MONTHS.get(token["month"].rstrip("."), token["month"])
    days = " to ".join(in_words(int(day), "ordinal") for day in token.captures("day"))
    return _day_first(token, days, month) if token[0][0].isdigit() else f"{month} {days}"


def _day_first(token: regex.Match[str], day: str, *month_and_year: str) -> str:
    has_article = words_before(token)[0].lower() in ("the", "a", "his", "her", "its", "their")
    return f"{'' if has_article else 'the '}{day} of {' '.join(month_and_year)}"


@kind(
    r"(?P<hour>1[0-2]|0?[1-9])(?:[:.](?P<minute>[0-5][0-9]))?(?::(?P<second>[0-5][0-9]))? ?"
    r"(?P<half>[apAP])(?:\. ?[mM]\b\.?|[mM]\b)"
    r"|(?P<hour>2[0-4]|[01]?[0-9]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9]))?"
    r"(?:Z\b|(?P<part>\.[0-9]++))?(?![.:]?[0-9])"
)
def time(token: regex.Match[str]) -> str:
    """As in "5pm", "10:00 a.m." or "14:05:30"."""
    if {"ratio", "scale", "odds"} & {*words_before(token), word_after(token)}:
        return token[0].replace(":", " to ")
    hour, minute, second = (int(token[name] or 0) for name in ("hour", "minute", "second"))
    words = [str(hour)]
    if minute:
        words.append(_two_digits(minute))
    elif not token["half"]:
        words.append("o'clock" if 0 < hour <= 12 else "hundred")
    if second:
        words.append(f"and {second} second{'s' * (second > 1)}")
    if token["part"]:
        words.append(f"point {' '.join(token['part'][1:])}")
    if token["half"]:
        words.append(f"{token['half'].upper()}.M")
    return " ".join(words)


def _two_digits(number: int) -> str:
    return f"oh {number}" if number < 10 else str(number)


@kind(
    r"(?P<year>(?:1[1-9]|20)[0-9]0"
    r"|(?<=['’-]|\b(?i:the|his|her|their|my|your|early|late|and) )[2-9]0)"
    r"['’]?s\b"
)
def decade(token: regex.Match[str]) -> str:
    """As in "1980s" or "80's"."""
    return regex.sub("y$", "ie", in_words(int(token["year"]), "year")) + "s"


@kind(r"(?P<year>(?:1[0-9]|20)[0-9]{2})(?:[-–/]0(?P<next>[1-9]))?(?![\w%]|[.,][0-9])")
def year(token: regex.Match[str]) -> str:
    """Four digits are a year, unless they count something or stand in a sum."""
    before, after = words_before(token)[0], word_after(token)
    is_named = before.lower() in _BEFORE_YEARS or before in DAYS_AND_MONTHS or after in ("BC", "AD")
    is_sum = bool({before, after} & set("=+x×*÷<>−"))
    is_early = int(token["year"]) < 1025  # Such as 1000 and 1024.
    is_year = is_named or not (after in COUNTABLES or is_sum or is_early)
    said = in_words(int(token["year"]), "year") + (
        f" to oh {token['next']}" if token["next"] else ""
    )
    return said if is_year else token[0]
