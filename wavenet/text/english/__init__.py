"""Spelling out the English that espeak-ng misreads, by the kind of each token.

A sentence is scanned once, from left to right. At each place the first kind that fits takes its
token, so no rule sees another's output. Plain numbers stay in digits, which espeak-ng reads well.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Iterator

import regex

from wavenet.text.edits import Edit
from wavenet.text.english import dates, quantities, words
from wavenet.text.english.kinds import Kind
from wavenet.text.english.vocabulary import AFTER_NAMES, ANYWHERE, BEFORE_NAMES, DAYS_AND_MONTHS

_KINDS: list[Kind] = [
    words.address,
    dates.numeric_date,
    quantities.telephone_number,
    dates.named_date,
    dates.time,
    quantities.amount,
    quantities.height_or_angle,
    quantities.power,
    quantities.measure,
    dates.decade,
    dates.year,
    quantities.fraction,
    quantities.other_number,
    quantities.range_dash,
    words.sign,
    words.numeral,
    words.short_form,
    words.capitals,
    words.other_word,
]
# Marks that need no space between them and a spelt-out token.
_JOINS_LEFT, _JOINS_RIGHT = "-(\"“‘'’", "-).,;:!?\"”'’"


def spellings(sentence: str) -> Iterator[Edit]:
    for token in _scanner().finditer(sentence):
        said = next(kind for i, kind in enumerate(_KINDS) if token[f"kind{i}"]).say(token)
        if said != token[0]:
            start, stop = token.span()
            before = "" if sentence[start - 1 : start] in _JOINS_LEFT else " "
            after = "" if sentence[stop : stop + 1] in _JOINS_RIGHT else " "
            yield Edit(start, stop, before + said + after)


@lru_cache(maxsize=None)
def _scanner() -> regex.Pattern[str]:
    special = {*AFTER_NAMES, *ANYWHERE, *map(str.title, ANYWHERE), *BEFORE_NAMES, *DAYS_AND_MONTHS}
    # Most words are passed over without trying each kind, which is far quicker.
    plain = r"(?!\L<special>\b|[ivx]+\b)(?:[A-Z]?[a-z]{2,}+|a),? (*SKIP)(*FAIL)"
    kinds = (f"(?P<kind{index}>{kind.pattern})" for index, kind in enumerate(_KINDS))
    return regex.compile("|".join([plain, *kinds]), special=special)
