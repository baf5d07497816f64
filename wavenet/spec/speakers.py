"""The table from speaker labels to rows of the embedding."""

from __future__ import annotations

import numbers
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Iterable

from wavenet.errors import InputError, listing, printable

_HIGHEST_ID = 999_999
_NUMBER = re.compile(r"[0-9]{1,18}")


def normal_form(text: str) -> str:
    """macOS spells an accented letter as two characters, and keyboards spell it as one."""
    return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Speakers:
    """A classic checkpoint has rows, but no labels for them."""

    ids: dict[str, int] = field(default_factory=dict)
    cardinality: int = 0

    def __post_init__(self) -> None:
        if any(type(row) is not int or row < 0 for row in (*self.ids.values(), self.cardinality)):
            raise ValueError("its speaker ids are not whole numbers")

    def row_of(self, label: str) -> int | None:
        """The row of a stored label, in whichever Unicode form either is."""
        for form in (label, normal_form(label), unicodedata.normalize("NFD", label)):
            if form in self.ids:
                return self.ids[form]
        if label.isascii():
            return None
        rows = (row for known, row in self.ids.items() if normal_form(known) == normal_form(label))
        return next(rows, None)

    def classic_row_of(self, label: str) -> int | None:
        """The row that the classic tool gave to the likes of p225."""
        is_numbered = label.startswith("p") and _NUMBER.fullmatch(label[1:])
        return int(label[1:]) if is_numbered and int(label[1:]) < self.cardinality else None

    def extended(self, labels: Iterable[str], numbered: bool) -> Speakers:
        """Known labels keep their rows. A `numbered` label, like p225, gets that row if free."""
        ids = dict(self.ids)
        rows = self.cardinality
        new = sorted({normal_form(label) for label in set(labels) if self.row_of(label) is None})
        taken = set(ids.values())
        for label in new if numbered else ():
            number = int(label[1:])
            if number > _HIGHEST_ID:
                raise InputError(
                    f"the file names give the speaker id {number}, over the limit of "
                    f"{_HIGHEST_ID:,}. Rename the files, or label them with --labels."
                )
            if number not in taken:
                ids[label] = number
                rows = max(rows, number + 1)
        for label in new:
            if label not in ids:
                ids[label] = rows
                rows += 1
        return Speakers(ids, rows)

    def find(self, speaker: object) -> int:
        """The row of a speaker that the model was trained on.

        An integer is an id. Text is a label or, if no label is a number, perhaps an id.
        """
        row = None
        if isinstance(speaker, str):
            row = self._row_of_text(speaker)
        elif isinstance(speaker, numbers.Integral) and not isinstance(speaker, bool):
            row = int(speaker) if self._is_trained(int(speaker)) else None
        if row is not None:
            return row
        problem = "this model needs a speaker"
        if speaker is not None:
            problem = f"this model was not trained on the speaker {printable(str(speaker))}"
        raise InputError(f"{problem}. Choose with --speaker or --gc_id from: {self.describe()}.")

    def describe(self, most: int = 200) -> str:
        if not self.ids:
            return f"ids 0 to {self.cardinality - 1} (the checkpoint stores no labels)"
        return listing([f"{printable(label)} (id {row})" for label, row in self.ids.items()], most)

    def name_of(self, row: int) -> str:
        label = next((label for label in self.ids if self.ids[label] == row), None)
        return f"id {row}" if label is None else f"{printable(label)} (id {row})"

    def _is_trained(self, row: int) -> bool:
        return row in self.ids.values() if self.ids else 0 <= row < self.cardinality

    def _row_of_text(self, text: str) -> int | None:
        row = self.row_of(text) if self.ids else self.classic_row_of(text)
        if row is not None or not _NUMBER.fullmatch(text):
            return row
        has_numeric_labels = any(_NUMBER.fullmatch(label) for label in self.ids)
        return int(text) if self._is_trained(int(text)) and not has_numeric_labels else None
