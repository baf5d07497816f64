"""Which columns of a table hold the files and the speakers."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from wavenet.audio.names import is_audio_name
from wavenet.corpus.table import (
    FILE_HEADERS,
    SPEAKER_HEADERS,
    Row,
    Table,
    first_of,
    header_key,
)
from wavenet.errors import InputError, listing, printable
from wavenet.spec.speakers import Speakers

log = logging.getLogger(__name__)

_TEXT_HEADERS = "text sentence transcript transcription normalizedtext duration"
_NAME_THE_COLUMNS = "Name the two with --label_columns FILE,SPEAKER, by header or by number from 1"


class Columns(NamedTuple):
    file: int
    speaker: int


def choose_columns(
    table: Table, wanted: Sequence[str] | None, known: Speakers, path: Path
) -> Columns:
    """`wanted` is the two names or numbers of `--label_columns`."""
    if not table.rows:
        raise InputError(f"{path} has no rows of file,speaker. Write one for each recording.")
    return _named_columns(table, wanted, path) if wanted else _found_columns(table, known, path)


def _column_called(table: Table, key: str | None, path: Path) -> int:
    if table.header.count(str(key)) > 1:
        raise InputError(f'{path} has two columns called "{key}". {_NAME_THE_COLUMNS}.')
    return table.header.index(str(key))


def _named_columns(table: Table, wanted: Sequence[str], path: Path) -> Columns:
    def column(name: str) -> int:
        if name.isdecimal() and 1 <= int(name) <= table.width:
            return int(name) - 1
        if not name.isdecimal() and header_key(name) in table.header:
            return _column_called(table, header_key(name), path)
        raise InputError(
            f"{path} does not have both columns of --label_columns {printable(','.join(wanted))}. "
            f"It has {table.width}, numbered from 1, and starts with {_shown(table.rows[0])}."
        )

    return Columns(file=column(wanted[0]), speaker=column(wanted[1]))


def _usual_columns(table: Table, path: Path) -> Columns:
    if table.header:
        if table.width > 2 and first_of(SPEAKER_HEADERS, table.header) == "label":
            _warn_of_an_assumed_column("label", path)
        return Columns(
            file=_column_called(table, first_of(FILE_HEADERS, table.header), path),
            speaker=_column_called(table, first_of(SPEAKER_HEADERS, table.header), path),
        )
    rows = [row for row in table.rows if len(row.cells) == table.width]
    filled = [i for i in range(table.width) if any(row.cells[i] for row in rows)]
    keys = [header_key(cell) for cell in rows[0].cells]
    if len(filled) > 2 or first_of(_TEXT_HEADERS, keys):
        raise InputError(
            f"{path} has {len(filled)} columns, and no header that says which holds the speaker. "
            f"It starts with {_shown(rows[0])}. {_NAME_THE_COLUMNS}."
        )
    first, second = filled
    if first_of(FILE_HEADERS, keys[first : first + 1]):
        _warn_of_an_assumed_column(rows[0].cells[second], path)
    last_row = rows[-1].cells
    is_reversed = is_audio_name(last_row[second]) and not is_audio_name(last_row[first])
    return Columns(second, first) if is_reversed else Columns(first, second)


def _warn_of_an_assumed_column(header: str, path: Path) -> None:
    log.warning(
        f'taking the column "{printable(header)}" of {path} for the speakers. To confirm that, or '
        "to choose another, use --label_columns."
    )


def _found_columns(table: Table, known: Speakers, path: Path) -> Columns:
    """The usual ones, unless a stored run took another.

    Earlier releases took the column called "label", or else the second, whatever it held.
    """
    former = table.header.index("label") if "label" in table.header else 1
    if not _holds_known_labels(table, former, known):
        return _usual_columns(table, path)
    file_column = 0
    with suppress(InputError):
        usual = _usual_columns(table, path)
        if _holds_known_labels(table, usual.speaker, known):
            return usual
        if usual.file != former:
            file_column = usual.file
    log.warning(
        f"the model's speakers are the values in column {former + 1} of {path}, so that column "
        "is used. --label_columns chooses another."
    )
    return Columns(file_column, former)


def _holds_known_labels(table: Table, column: int, known: Speakers) -> bool:
    values = {row.cells[column] for row in table.rows if len(row.cells) > column}
    stored = sum(known.row_of(value) is not None for value in values)
    return stored > 0 and 2 * stored >= min(len(values), len(known.ids))


def _shown(row: Row) -> str:
    return listing([f'"{printable(cell)[:30]}"' for cell in row.cells], most=6)
