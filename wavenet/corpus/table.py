"""Parsing a table as people save it: its delimiter, its quoting and its header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from wavenet.errors import InputError
from wavenet.runtime.files import read_text
from wavenet.spec.speakers import normal_form

# Of two that suit a table equally, the earlier is less likely to stand in its text.
_DELIMITERS = "\t|;, "
_MOST_TITLE_ROWS = 50
# Headers as `header_key` spells them, the most telling first.
FILE_HEADERS = (
    "file filename filepath path audio audiofile audiofilename audiofilepath audiopath wav wavfile "
    "wavfilename wavpath clip recording fileid uttid utteranceid utt utterance id name"
)
SPEAKER_HEADERS = (
    "speaker speakerid speakername spk spkid clientid reader readerid talker singer voice label"
)


class Row(NamedTuple):
    line: int
    cells: list[str]  # Without the empty ones at its end.
    written: int  # How many there were with those.


class Table(NamedTuple):
    rows: list[Row]  # Below the header.
    header: list[str]  # Empty if none was recognised.
    width: int


def header_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", normal_form(cell).casefold())


def read_table(path: Path, wanted: Sequence[str] | None) -> Table:
    """By the delimiter, and with or without quotes, that gives a header or the most even rows."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".numbers"):
        raise InputError(f"{path} is a spreadsheet. Export it as CSV, in UTF-8.")
    text = read_text(path)
    tables: list[Table] = []
    for delimiter in _DELIMITERS:
        if delimiter == " " and any(table.rows for table in tables):
            break
        # Transcripts are often written with bare quotes, which would swallow the next rows.
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if delimiter in text else ():
            with suppress(csv.Error):
                tables.append(_as_table(_rows(text, delimiter, quoting), wanted))
        if any(table.header for table in tables):
            break

    def merit(table: Table) -> tuple[bool, int]:
        if table.header:
            return True, len(table.rows)
        return False, sum(len(row.cells) == table.width for row in table.rows)

    best = max(tables, key=merit, default=None)
    if best is None or not best.rows:
        raise InputError(f"{path} has no rows of file,speaker. Write one for each recording.")
    return best


def _rows(text: str, delimiter: str, quoting: int) -> list[Row]:
    """Those with two values or more. The rest are titles, notes and blank lines."""
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
    )
    rows = []
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if quoting == csv.QUOTE_NONE:
            cells = [re.sub(r'^"(.*)"$', r"\1", cell) for cell in cells]
        written = len(cells)
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) - cells.count("") >= 2:
            rows.append(Row(reader.line_num, cells, written))
    return rows


def _as_table(rows: list[Row], wanted: Sequence[str] | None) -> Table:
    names = {header_key(name) for name in wanted or () if not name.isdecimal()}
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        keys = [header_key(cell) for cell in row.cells]
        if names:
            is_header = names <= set(keys)
        else:
            has_files = first_of(FILE_HEADERS, keys) is not None
            is_header = has_files and first_of(SPEAKER_HEADERS, keys) is not None
        if is_header:
            return Table(rows[index + 1 :], header=keys, width=len(keys))
    widths = Counter(len(row.cells) for row in rows)
    return Table(rows, header=[], width=max(widths, key=lambda w: (widths[w], -w), default=0))


def first_of(usual: str, keys: Sequence[str]) -> str | None:
    return next((name for name in usual.split() if name in keys), None)
