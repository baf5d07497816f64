"""Parsing a table as people save it: its delimiter, quoting, header and columns."""

from __future__ import annotations

import csv
import io
import json
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

from wavenet.audio.containers import AUDIO_SUFFIXES, is_audio_name
from wavenet.config.speakers import normal_form
from wavenet.data.scan import SPREADSHEETS
from wavenet.errors import InputError, listing, printable
from wavenet.system.files import read_text

log = logging.getLogger(__name__)


# Of two that suit a table equally, the earlier is less likely to stand in its text.
_DELIMITERS = "\t|;,"
# A field that starts with a quote: its text, and its closing quote if that ends the field.
_QUOTED = r'(?<![^{0}\r\n]) *"([^"]*(?:""[^"]*)*)(" *(?![^{0}\r\n]))?'
_LINE_END = re.compile(r"\r\n?|\n")
MAX_MEBIBYTES = 1024
_MAX_TITLE_ROWS = 50
# Headers as `header_key` spells them, the most telling first.
FILE_HEADERS = (
    "file filename filepath path audio audiofile audiofilename audiofilepath audiopath wav wavfile "
    "wavfilename wavpath clip recording fileid uttid utteranceid utt utterance id name"
)
SPEAKER_HEADERS = (
    "speaker speakerid speakername spk spkid clientid reader readerid talker singer voice label"
)

TEXT_HEADERS = (
    "normalizedtext textnormalized normalizedtranscription text sentence transcript transcription"
)
_NAME_THE_COLUMNS = "Name the two with --label_columns FILE,SPEAKER, by header or by number from 1"


class TableRow(NamedTuple):
    line: int
    cells: list[str]  # Without the empty ones at its end.
    written: int  # How many there were with those.


class Table(NamedTuple):
    rows: list[TableRow]  # Below the header.
    header: list[str]  # Empty if none was recognised.
    width: int
    lone_values: list[str]  # Titles and notes, or files that have no speaker.
    delimiter: str = ""  # Empty for JSON Lines.


def header_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", normal_form(cell).casefold())


def read_table(path: Path, wanted: Sequence[str] | None, usual: str = SPEAKER_HEADERS) -> Table:
    """Read JSON Lines, or delimited text.

    A header must hold the `wanted` names, if any, or else a name for files and a `usual` one.
    """
    if path.suffix.lower() in SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet. Export it as CSV, in UTF-8.")
    text = read_text(path, MAX_MEBIBYTES)
    if path.suffix.lower() == ".jsonl" or re.match(r'[\s\[]*\{\s*"', text):
        return _as_table(_json_rows(text, path), wanted, usual)

    # A spreadsheet takes "name|a, b" for one cell, and saves the whole row in quotes.
    text = re.sub(r'(?m)^"([^"|\r\n,;]+\|(?:[^"\r\n]|"")*)"(?=\r?$)', _unquoted, text)
    delimiter, usual_count = _sniff_delimiter(text)
    may_be_bare = delimiter in "\t|"  # LJSpeech and Common Voice leave quotes as they were typed.
    has_bare_quotes = False
    for field in re.finditer(_QUOTED.format(delimiter), text):
        is_closed = bool(field[2])
        if not _LINE_END.search(field[1]):
            has_bare_quotes |= may_be_bare and not is_closed
            continue
        if not (is_closed or may_be_bare):
            line = len(_LINE_END.findall(text, 0, field.start())) + 1
            raise InputError(
                f"{path}, line {line}: a quote is not closed, so it would swallow the next rows. "
                "Put quotes around the whole value, and double those within it."
            )
        if not is_closed or (may_be_bare and _spans_whole_rows(field, delimiter, usual_count)):
            has_bare_quotes = True
            break
    table = _as_table(_csv_rows(text, delimiter, has_bare_quotes, path), wanted, usual)
    return table._replace(delimiter=delimiter)


def _unquoted(field: re.Match[str]) -> str:
    return field[1].replace('""', '"')


def _sniff_delimiter(text: str) -> tuple[str, int]:
    """Return the delimiter that most lines hold equally often outside quotes, and how often."""
    start = re.sub(_QUOTED.format(_DELIMITERS), lambda m: "" if m[2] else m[0], text[: 2**20])
    lines = _LINE_END.split(start.lower())

    def evenness(delimiter: str) -> tuple[int, bool, int]:
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        usual_count, agreeing = (counts.most_common(1) or [(0, 0)])[0]
        cells = (cell for line in lines for cell in line.split(delimiter)[:-1])
        return agreeing, any(cell.endswith(AUDIO_SUFFIXES) for cell in cells), usual_count

    best = max(_DELIMITERS, key=lambda delimiter: evenness(delimiter)[:2])
    return best if best in start else " ", evenness(best)[2]


def _spans_whole_rows(field: re.Match[str], delimiter: str, usual_count: int) -> bool:
    """Return whether each line that a quoted field touches is a full row without it."""
    text = field.string
    stop = text.find("\n", field.end())
    lines = text[text.rfind("\n", 0, field.start()) + 1 : len(text) if stop < 0 else stop]
    return all(line.count(delimiter) == usual_count for line in _LINE_END.split(lines) if line)


def _csv_rows(text: str, delimiter: str, has_bare_quotes: bool, path: Path) -> Iterator[TableRow]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if has_bare_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
    )
    try:
        for cells in reader:
            if has_bare_quotes:
                cells = [re.sub(r'^"(.*)"$', r"\1", cell.strip()) for cell in cells]
            yield _row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Correct it there.") from error


def _json_rows(text: str, path: Path) -> list[TableRow]:
    """Parse JSON Lines as rows under a header of keys. An inner key is like `audio.path`."""
    records = {}
    for number, line in enumerate(_LINE_END.split(text), 1):
        try:
            values = json.loads(line.strip() or "{}", parse_int=str, parse_float=str)
            for key, inner in list(values.items()):
                if isinstance(inner, dict):
                    values.update({f"{key}.{name}": value for name, value in inner.items()})
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number} is not one JSON object. Write one for each clip, each on "
                "a line of its own."
            ) from error
        records[number] = {key: value for key, value in values.items() if isinstance(value, str)}
        if "audio_filepath" in values and records[number].get("offset", "").strip("0."):
            raise InputError(
                f'{path}, line {number} has an "offset", so it lists a part of a file. Save each '
                "part as a file of its own."
            )
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = [_row(line, [each.get(key, "") for key in keys]) for line, each in records.items()]
    return [_row(0, keys), *rows]


def _row(line: int, written: Sequence[str]) -> TableRow:
    cells = [cell.strip() for cell in written]
    while cells and not cells[-1]:
        cells.pop()
    return TableRow(line, cells, len(written))


def _as_table(lines: Iterable[TableRow], wanted: Sequence[str] | None, usual: str) -> Table:
    rows: list[TableRow] = []
    lone_values: list[str] = []
    for row in lines:
        if len(row.cells) - row.cells.count("") >= 2:
            rows.append(row)
        else:
            lone_values += row.cells[-1:]
    names = {header_key(name) for name in wanted or () if not name.isdecimal()}
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        keys = [header_key(cell) for cell in row.cells]
        if names:
            is_header = names <= set(keys)
        else:
            has_files = find_header(FILE_HEADERS, keys) is not None
            is_header = has_files and find_header(usual, keys) is not None
        if is_header:
            return Table(rows[index + 1 :], keys, len(keys), lone_values)
    widths = Counter(len(row.cells) for row in rows)
    return Table(rows, [], max(widths, key=lambda w: (widths[w], -w), default=0), lone_values)


def find_header(usual: str, keys: Sequence[str]) -> str | None:
    return next((name for name in usual.split() if name in keys), None)


class Columns(NamedTuple):
    file: int
    speaker: int


def choose_columns(table: Table, wanted: Sequence[str] | None, path: Path) -> Columns:
    """Choose the columns of files and speakers. `wanted` is the two of `--label_columns`."""
    if not table.rows:
        raise InputError(f"{path} has no rows of file,speaker. Write one for each recording.")
    return _named_columns(table, wanted, path) if wanted else _usual_columns(table, path)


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
            f"It has {table.width}, numbered from 1, and starts with {describe_row(table.rows[0])}."
        )

    return Columns(file=column(wanted[0]), speaker=column(wanted[1]))


def _usual_columns(table: Table, path: Path) -> Columns:
    if table.header:
        if table.width > 2 and find_header(SPEAKER_HEADERS, table.header) == "label":
            _warn_of_an_assumed_column("label", path)
        return Columns(
            file=_column_called(table, find_header(FILE_HEADERS, table.header), path),
            speaker=_column_called(table, find_header(SPEAKER_HEADERS, table.header), path),
        )
    rows = [row for row in table.rows if len(row.cells) == table.width]
    filled = [i for i in range(table.width) if any(row.cells[i] for row in rows)]
    keys = [header_key(cell) for cell in rows[0].cells]
    if len(filled) > 2 or find_header(f"{TEXT_HEADERS} duration", keys):
        raise InputError(
            f"{path} has {len(filled)} columns, and no header that says which holds the speaker. "
            f"It starts with {describe_row(rows[0])}. {_NAME_THE_COLUMNS}."
        )
    first, second = filled
    if find_header(FILE_HEADERS, keys[first : first + 1]):
        _warn_of_an_assumed_column(rows[0].cells[second], path)
    last_row = rows[-1].cells
    is_reversed = is_audio_name(last_row[second]) and not is_audio_name(last_row[first])
    return Columns(second, first) if is_reversed else Columns(first, second)


def _warn_of_an_assumed_column(header: str, path: Path) -> None:
    log.warning(
        f'taking the column "{printable(header)}" of {path} for the speakers. To confirm that, or '
        "to choose another, use --label_columns."
    )


def describe_row(row: TableRow) -> str:
    return listing([f'"{printable(cell)[:30]}"' for cell in row.cells], most=6)
