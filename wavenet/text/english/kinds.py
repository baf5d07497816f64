"""What a kind of token is, and what the rules for all kinds share."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

import regex

Say = Callable[["regex.Match[str]"], str]

_GROUPED = r"[0-9]{1,3}(?:,[0-9]{2}(?=,))*+(?:,[0-9]{3})++"  # 1,000,000 or 10,00,000
NUMBER = rf"(?:(?:{_GROUPED}|[0-9]++)(?:\.[0-9]++)?+|(?<![\w.])\.[0-9]++)"
DASH = r"(?:[-–‒~]| [-–‒] )"
_CONTEXT = 40  # Characters, on each side of a token.
_WORD = regex.compile(r"[\w'’]+|\S")


class Kind(NamedTuple):
    pattern: str
    say: Say


def kind(pattern: str) -> Callable[[Say], Kind]:
    """Make a kind of the function that says the tokens which fit this pattern."""
    return lambda say: Kind(pattern, say)


def any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(regex.escape, sorted(words, key=lambda word: (-len(word), word))))})"


def words_before(token: regex.Match[str]) -> list[str]:
    """Return the three words or marks before a token, the nearest first. A missing one is ""."""
    found = _WORD.findall(token.string, max(token.start() - _CONTEXT, 0), token.start())
    return [*found[::-1], "", "", ""][:3]


def word_after(token: regex.Match[str]) -> str:
    found = _WORD.search(token.string, token.end(), token.end() + _CONTEXT)
    return found[0] if found else ""


def in_words(number: int, form: str) -> str:
    """Spell a number as a "year" or an "ordinal"."""
    from num2words import num2words  # Late, as it loads all of its languages.

    return num2words(number, to=form).replace("-", " ")
