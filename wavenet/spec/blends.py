"""Blends of speakers, such as `p225:0.7+p226:0.3` or `{"p225": 0.7, "p226": 0.3}`."""

from __future__ import annotations

import sys
from typing import Any, Mapping, NamedTuple

from wavenet.errors import InputError, printable
from wavenet.spec import checks
from wavenet.spec.speakers import Speakers

_weight = checks.real(0, sys.float_info.max / 2**32, "a finite number, 0 or more")


class _Term(NamedTuple):
    speaker: Any
    weight: Any

    def is_sound(self, speakers: Speakers) -> bool:
        """Of a term from text: whether it is a known speaker and a number."""
        return speakers.knows(self.speaker) and isinstance(self.weight, float)


def shares_of(speaker: object, speakers: Speakers) -> dict[int, float]:
    """Each row's share of one speaker or of a blend. The shares add up to 1."""
    if isinstance(speaker, Mapping):
        terms = [_Term(*item) for item in speaker.items()]
    elif isinstance(speaker, str):
        terms = _terms_of(speaker, speakers)
    else:
        terms = [_Term(speaker, 1)]
    weights: dict[int, float] = {}
    for term in terms:
        row = speakers.find(term.speaker)
        weight = _weight(term.weight, f"the weight of {printable(str(term.speaker))} in a blend")
        weights[row] = weights.get(row, 0) + weight
    total = sum(weights.values())
    if not total:
        raise InputError("a blend needs a speaker whose weight is above 0.")
    return {row: weight / total for row, weight in weights.items()}


def names_one_voice(text: str, speakers: Speakers) -> bool:
    """Whether the whole text is a known speaker, or a blend of such."""
    return all(term.is_sound(speakers) for term in _terms_of(text, speakers))


def describe_voice(speaker: object, speakers: Speakers) -> str:
    shares = shares_of(speaker, speakers)
    if len(shares) == 1:
        return speakers.name_of(*shares)
    return " + ".join(
        f"{100 * share:.3g}% {speakers.name_of(row)}" for row, share in shares.items()
    )


def _terms_of(text: str, speakers: Speakers) -> list[_Term]:
    """A label may hold + or : itself, so the longest stored one wins at each place."""
    parts = text.split("+")
    # A weight such as 1e+3 spans one more part.
    longest = max((label.count("+") for label in speakers.ids), default=0) + 2
    terms = []
    while parts:
        for taken in range(min(len(parts), longest), 0, -1):
            term = _term_of("+".join(parts[:taken]), speakers)
            if term.is_sound(speakers):
                break
        terms.append(term)
        parts = parts[taken:]
    return terms


def _term_of(text: str, speakers: Speakers) -> _Term:
    """A weight that is no number stays text, for the message that refuses it."""
    label, colon, weight = text.rpartition(":")
    if speakers.knows(text) or not colon:
        return _Term(text, 1.0)
    try:
        return _Term(label, float(weight))
    except ValueError:
        return _Term(label, weight) if speakers.knows(label) else _Term(text, 1.0)
