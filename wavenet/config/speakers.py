"""The table from speaker labels to rows of the embedding, and blends such as `ann:0.7+bob:0.3`."""

from __future__ import annotations

import numbers
import re
import sys
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping, NamedTuple

from wavenet.config import checks
from wavenet.errors import InputError, listing, printable

_HIGHEST_ID = 999_999
_NUMBER = re.compile(r"[0-9]{1,18}")

_weight = checks.real(0, sys.float_info.max / 2**32, "a finite number, 0 or more")


def normal_form(text: str) -> str:
    """Compose accented letters: macOS spells one as two characters, and keyboards as one."""
    return unicodedata.normalize("NFC", text)


def _highest(ids: Iterable[int]) -> int:
    highest = max(ids)
    if highest > _HIGHEST_ID:
        raise InputError(
            f"the file names give the speaker id {highest}, over the limit of "
            f"{_HIGHEST_ID:,}. Rename the files, or label them with --labels."
        )
    return highest


class Row(int):
    """An id that came from the table, and so is never mistaken for a label that is a number."""


@dataclass(frozen=True)
class Speakers:
    """A classic checkpoint has rows, but no labels for them."""

    ids: dict[str, int] = field(default_factory=dict)
    cardinality: int = 0
    classic_rows: int = 0  # Those of a classic checkpoint, to which the labels were added later.

    def __post_init__(self) -> None:
        rows = (*self.ids.values(), self.cardinality, self.classic_rows)
        if any(type(row) not in (int, Row) or row < 0 for row in rows):
            raise ValueError("its speaker ids are not whole numbers")
        object.__setattr__(self, "ids", {label: Row(row) for label, row in self.ids.items()})

    @property
    def unlabelled_rows(self) -> int:
        """The first rows, any of which the classic tool may have trained."""
        return self.classic_rows if self.ids else self.cardinality

    def lookup(self, label: str) -> int | None:
        """Return the row of a stored label, in whichever Unicode form either is."""
        for form in (label, normal_form(label), unicodedata.normalize("NFD", label)):
            if form in self.ids:
                return self.ids[form]
        if label.isascii():
            return None
        rows = (row for known, row in self.ids.items() if normal_form(known) == normal_form(label))
        return next(rows, None)

    def classic_row(self, label: str) -> int | None:
        """Return the row that the classic tool gave to the likes of p225."""
        is_numbered = label.startswith("p") and _NUMBER.fullmatch(label[1:])
        return Row(label[1:]) if is_numbered and int(label[1:]) < self.unlabelled_rows else None

    def lookup_recorded(self, label: str) -> int | None:
        """Return the row for a recording's label, which may be a classic row, as for p225."""
        row = self.lookup(label)
        return self.classic_row(label) if row is None else row

    def extended(self, labels: Iterable[str], numbered: bool) -> Speakers:
        """Return the table with these labels added. Known labels keep their rows.

        A `numbered` label, like p225, gets that row if it is free. Only a table in which every row
        goes by number grows to reach it.
        """
        ids = dict(self.ids)
        new = sorted({normal_form(label) for label in set(labels) if self.lookup(label) is None})
        wanted = {each: int(each[1:]) for each in new if numbered and _NUMBER.fullmatch(each[1:])}
        taken = set(ids.values())
        reusing = [
            number
            for number in wanted.values()
            if number < self.cardinality and number not in taken
        ]
        rows = self.cardinality + len(new) - len(reusing)
        if wanted and all(label == f"p{row}" for label, row in ids.items()):
            rows = max(self.cardinality, _highest(wanted.values()) + 1)
        ids.update({label: row for label, row in wanted.items() if row < rows and row not in taken})
        free = sorted(set(range(self.cardinality, rows)).difference(ids.values()))
        ids.update(zip([label for label in new if label not in ids], free))
        return Speakers(ids, rows, self.unlabelled_rows)

    def knows(self, speaker: object) -> bool:
        return self._lookup_any(speaker) is not None

    def find(self, speaker: object) -> int:
        """Return the row of a speaker that the model was trained on.

        An integer is an id. Text is a label or, if no label is a number, perhaps an id.
        """
        row = self._lookup_any(speaker)
        if row is not None:
            self._refuse_two_meanings(speaker, row)
            return row
        problem = "this model needs a speaker"
        if speaker is not None:
            problem = f"this model was not trained on the speaker {printable(str(speaker))}"
        if self.lookup(str(speaker)) is not None:
            problem = f'no speaker has the id {speaker}. For that label, give --speaker "{speaker}"'
        raise InputError(f"{problem}. Choose with --speaker or --gc_id from: {self.describe()}.")

    def describe(self, most: int = 200) -> str:
        if not self.ids:
            return f"ids 0 to {self.cardinality - 1} (the checkpoint stores no labels)"
        named = listing([f"{printable(label)} (id {row})" for label, row in self.ids.items()], most)
        if self.classic_rows:
            return f"{named}, and the classic checkpoint's ids 0 to {self.classic_rows - 1}"
        return named

    def describe_row(self, row: int) -> str:
        label = next((label for label in self.ids if self.ids[label] == row), None)
        return f"id {row}" if label is None else f"{printable(label)} (id {row})"

    def _refuse_two_meanings(self, speaker: object, row: int) -> None:
        """Refuse a number that is one speaker's id and another's name, like 103 or p103."""
        is_label = isinstance(speaker, str) and self.lookup_recorded(speaker) is not None
        if is_label or isinstance(speaker, Row):
            return
        number = int(str(speaker))
        if row in (self.ids.get(str(number)), self.ids.get(f"p{number}")):
            return
        for label, other in self.ids.items():
            if other != row and re.fullmatch(f"p?0*{number}", label):
                own = next((each for each in self.ids if self.ids[each] == row), f"p{row}")
                raise InputError(
                    f"{number} could mean two speakers. For the one called {label}, whose id is "
                    f'{other}, give --speaker "{label}". For the one whose id is {row}, give '
                    f'--speaker "{printable(own)}".'
                )

    def _lookup_any(self, speaker: object) -> int | None:
        if isinstance(speaker, str):
            return self._lookup_text(speaker)
        if isinstance(speaker, numbers.Integral) and not isinstance(speaker, bool):
            return self._lookup_id(int(speaker))
        return None

    def _lookup_id(self, number: int) -> int | None:
        """Return an id's row. 226 also finds a p226 who joined later, and has another row."""
        if 0 <= number < self.unlabelled_rows or number in self.ids.values():
            return number
        return self.ids.get(f"p{number}")

    def _lookup_text(self, text: str) -> int | None:
        row = self.lookup_recorded(text)
        if row is not None or not _NUMBER.fullmatch(text):
            return row
        has_numeric_labels = any(_NUMBER.fullmatch(label) for label in self.ids)
        return None if has_numeric_labels else self._lookup_id(int(text))


class _Term(NamedTuple):
    speaker: Any
    weight: Any

    def is_sound(self, speakers: Speakers) -> bool:
        """Return whether this term, parsed from text, is a known speaker and a number."""
        return speakers.knows(self.speaker) and isinstance(self.weight, float)


def blend_weights(speaker: object, speakers: Speakers) -> dict[int, float]:
    """Return each row's share of one speaker or of a blend. The shares add up to 1."""
    if isinstance(speaker, Mapping):
        terms = [_Term(*item) for item in speaker.items()]
    elif isinstance(speaker, str):
        terms = _parse_blend(speaker, speakers)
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
    """Return whether the whole text is a known speaker, or a blend of such."""
    return all(term.is_sound(speakers) for term in _parse_blend(text, speakers))


def describe_voice(speaker: object, speakers: Speakers) -> str:
    shares = blend_weights(speaker, speakers)
    if len(shares) == 1:
        return speakers.describe_row(*shares)
    return " + ".join(
        f"{100 * share:.3g}% {speakers.describe_row(row)}" for row, share in shares.items()
    )


def _parse_blend(text: str, speakers: Speakers) -> list[_Term]:
    """Split a blend at its plus signs. A label may hold + or :, so the longest known one wins."""
    parts = text.split("+")
    # A weight such as 1e+3 spans one more part.
    longest = max((label.count("+") for label in speakers.ids), default=0) + 2
    terms = []
    while parts:
        for taken in range(min(len(parts), longest), 0, -1):
            term = _parse_term("+".join(parts[:taken]), speakers)
            if term.is_sound(speakers):
                break
        terms.append(term)
        parts = parts[taken:]
    return terms


def _parse_term(text: str, speakers: Speakers) -> _Term:
    """Parse `label:weight`. A weight that is no number stays text, for the error message."""
    label, colon, weight = text.rpartition(":")
    if speakers.knows(text) or not colon:
        return _Term(text, 1.0)
    try:
        return _Term(label, float(weight))
    except ValueError:
        return _Term(label, weight) if speakers.knows(label) else _Term(text, 1.0)
