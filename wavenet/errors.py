"""Errors whose message is written for the user: it names the cause and the fix."""

from __future__ import annotations

import difflib
from typing import Iterable, Sequence


class WaveNetError(Exception):
    """Something failed while running."""

    exit_code = 1


class InputError(WaveNetError, ValueError):
    """The command, or a file that it names, is wrong."""

    exit_code = 2


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def listing(items: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A user's label or file name on one line, with control characters escaped."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
