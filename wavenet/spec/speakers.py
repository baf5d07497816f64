"""The table from speaker labels to rows of the embedding."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Iterable

from wavenet.errors import InputError, listing, printable

_HIGHEST_ID = 999_999
_NUMBERED = re.compile(r"p?([0-9]{1,18})")


@dataclass(frozen=True)
class Speakers:
    """A classic checkpoint has rows, but no labels for them."""

    ids: dict[str, int] = field(default_factory=dict)
    cardinality: int = 0

    def __post_init__(self) -> None:
        if any(type(row) is not int or row < 0 for row in (*self.ids.values(), self.cardinality)):
            raise ValueError("its speaker ids are not whole numbers")

    def extended(self, labels: Iterable[str], numbered: bool) -> Speakers:
        """Known labels keep their rows. A `numbered` label, like p225, gets that row if free."""
        ids, rows = dict(self.ids), self.cardinality
        new = sorted(set(labels) - set(ids))
        taken = set(ids.values())
        for label in new if numbered else ():
            number = int(label[1:])
            if number > _HIGHEST_ID:
                raise InputError(
                    f"the file names give the speaker id {number}, over the limit of "
                    f"{_HIGHEST_ID:,}. Rename the files, or label them with --labels."
                )
            if number not in taken:
                ids[label], rows = number, max(rows, number + 1)
        for label in new:
            if label not in ids:
                ids[label], rows = rows, rows + 1
        return Speakers(ids, rows)

    def find(self, speaker: object) -> int:
        """The row of a speaker that the model was trained on. Text is a label, or else an id."""
        if isinstance(speaker, str) and speaker in self.ids:
            return self.ids[speaker]
        number = _NUMBERED.fullmatch(str(speaker))
        if number:
            row = int(number.group(1))
            if not self.ids and row < self.cardinality:
                return row
            if str(speaker).isdigit() and row in self.ids.values():
                return row
        problem = (
            "this model needs a speaker"
            if speaker is None
            else f"this model was not trained on the speaker {printable(str(speaker))}"
        )
        raise InputError(f"{problem}. Choose with --speaker or --gc_id from: {self.describe()}.")

    def describe(self, most: int = 200) -> str:
        if not self.ids:
            return f"ids 0 to {self.cardinality - 1} (the checkpoint stores no labels)"
        return listing([f"{printable(label)} (id {row})" for label, row in self.ids.items()], most)
