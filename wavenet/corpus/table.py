"""Reading a table of files and speakers, as people save it: `--labels`."""

from __future__ import annotations

import csv
import io
import logging
import posixpath
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from wavenet.audio.names import is_audio_name
from wavenet.corpus.recordings import Recording
from wavenet.errors import InputError, count, listing, printable
from wavenet.runtime.files import read_text
from wavenet.spec.speakers import Speakers, normal_form

log = logging.getLogger(__name__)

# Of two that suit a table equally, the earlier is less likely to stand in its text.
_DELIMITERS = "\t|;, "
_MOST_TITLE_ROWS = 50
# Headers as `_header_key` spells them, the most telling first.
_FILE_HEADERS = (
    "file filename filepath path audio audiofile audiofilename audiofilepath audiopath wav wavfile "
    "wavfilename wavpath clip recording fileid uttid utteranceid utt utterance id name"
)
_SPEAKER_HEADERS = (
    "speaker speakerid speakername spk spkid clientid reader readerid talker singer voice label"
)
_TEXT_HEADERS = "text sentence transcript transcription normalizedtext"
_NAME_THE_COLUMNS = "Name the two with --label_columns FILE,SPEAKER, by header or by number from 1"


class _Row(NamedTuple):
    line: int
    cells: list[str]  # Without the empty ones at its end.
    written: int  # How many there were with those.


class _Columns(NamedTuple):
    file: int
    speaker: int


class _Table(NamedTuple):
    rows: list[_Row]  # Below the header.
    header: list[str]  # Empty if none was recognised.
    width: int


class LabelFile:
    """A file is any tail of its path, with or without the extension.

    `columns` is the text of `--label_columns`. A model's `known` speakers keep their column.
    """

    def __init__(
        self, path: Path, columns: str | None = None, known: Speakers | None = None
    ) -> None:
        self._path = path
        self._known = known or Speakers()
        wanted = [name.strip() for name in columns.split(",")] if columns else None
        table = _read_table(path, wanted)
        chosen = (
            _named_columns(table, wanted, path) if wanted else _found_columns(table, known, path)
        )
        self._rows: dict[str, list[_Row]] = {}
        for row in table.rows:
            if len(row.cells) > max(chosen) and row.cells[chosen.speaker]:
                self._rows.setdefault(_file_key(row.cells[chosen.file]), []).append(row)
        self._speaker_column = chosen.speaker
        self._width = table.width
        self._usually_written = Counter(row.written for row in table.rows).most_common(1)[0][0]
        # An unquoted delimiter shifts only later columns, and is far likelier in text than a name.
        self._text_comes_later = max(chosen) == 1 and table.width > 2

    def find(self, recording: Recording) -> str | None:
        key = self._key_of(recording)
        return None if key is None else self._label_in(self._rows[key], key)

    def require(self, recordings: Sequence[Recording]) -> list[str]:
        keys = [self._key_of(recording) for recording in recordings]
        if not any(keys):
            keys = self._keys_by_name_alone(recordings) or keys
        missing = [printable(each.name) for each, key in zip(recordings, keys) if key is None]
        if missing:
            first = printable(next(iter(self._rows), "nothing"))
            raise InputError(
                f"{self._path} has no speaker for {count(len(missing), 'file')}: "
                f"{listing(missing)}. Add a row for each. Its column of files starts with "
                f'"{first[:60]}"; --label_columns chooses another. If it lists speakers and not '
                "files, use --speaker_pattern instead."
            )
        found = [str(key) for key in keys]
        labels = [self._label_in(self._rows[key], key) for key in found]
        self._warn_of_doubts(recordings, found)
        return labels

    def _key_of(self, recording: Recording) -> str | None:
        parts = _file_key(recording.path).split("/")
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            for key in (tail, posixpath.splitext(tail)[0]):
                if key in self._rows:
                    return key
        return None

    def _keys_by_name_alone(self, recordings: Sequence[Recording]) -> list[str | None] | None:
        """For a corpus that was moved or converted, if no name is used twice on either side."""
        by_stem = {_stem(key): key for key in self._rows}
        stems = [_stem(_file_key(recording.name)) for recording in recordings]
        are_unique = len(by_stem) == len(self._rows) and len(set(stems)) == len(stems)
        if not are_unique or not all(stem in by_stem for stem in stems):
            return None
        log.warning(
            f"the files in {self._path}, such as {printable(by_stem[stems[0]])}, have other "
            "folders or extensions than the recordings, so they are matched by name alone."
        )
        return [by_stem[stem] for stem in stems]

    def _warn_of_doubts(self, recordings: Sequence[Recording], keys: Sequence[str]) -> None:
        folders = defaultdict(set)
        for recording, key in zip(recordings, keys):
            folders[key].add(posixpath.dirname(recording.name))
        shared = [printable(key) for key in folders if len(folders[key]) > 1]
        if shared:
            log.warning(
                f"a row of {self._path} labels files of its name in several folders: "
                f"{listing(shared)}. If their speakers differ, add the folders to the table."
            )
        wide = [str(row.line) for key in folders for row in self._rows[key] if self._is_wide(row)]
        if wide:
            log.warning(
                f"{self._path} has extra columns on line {listing(wide)}. If a speaker's name "
                "holds the delimiter, put quotes around it."
            )

    def _is_wide(self, row: _Row) -> bool:
        has_extra_cell = self._width > 2 and row.written > max(self._usually_written, self._width)
        return has_extra_cell or len(row.cells) > self._width

    def _label_in(self, rows: list[_Row], name: str) -> str:
        label = rows[0].cells[self._speaker_column]
        for row in rows:
            where = f"{self._path}, line {row.line}"
            is_plausible = self._text_comes_later or self._known.row_of(label) is not None
            if self._is_wide(row) and not is_plausible:
                raise InputError(
                    f"{where} has {row.written} columns, not {self._width}, so its speaker "
                    "is in doubt. Put quotes around any value that holds the delimiter."
                )
            if normal_form(row.cells[self._speaker_column]) != normal_form(label):
                raise InputError(
                    f"{where}: {printable(name)} already has another speaker. Keep one row for "
                    "each file."
                )
        return label


def _file_key(name: str) -> str:
    return normal_form(posixpath.normpath(name.replace("\\", "/")))


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return posixpath.splitext(name)[0] if is_audio_name(name) else name


def _header_key(cell: str) -> str:
    return re.sub(r"[\W_]+", "", normal_form(cell).casefold())


def _read_table(path: Path, wanted: Sequence[str] | None) -> _Table:
    """By the delimiter, and with or without quotes, that gives a header or the most even rows."""
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".numbers"):
        raise InputError(f"{path} is a spreadsheet. Export it as CSV, in UTF-8.")
    text = read_text(path)
    tables: list[_Table] = []
    for delimiter in _DELIMITERS:
        if delimiter == " " and any(table.rows for table in tables):
            break
        # Transcripts are often written with bare quotes, which would swallow the next rows.
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if delimiter in text else ():
            with suppress(csv.Error):
                tables.append(_as_table(_rows(text, delimiter, quoting), wanted))
        if any(table.header for table in tables):
            break

    def merit(table: _Table) -> tuple[bool, int]:
        if table.header:
            return True, len(table.rows)
        return False, sum(len(row.cells) == table.width for row in table.rows)

    best = max(tables, key=merit, default=None)
    if best is None or not best.rows:
        raise InputError(f"{path} has no rows of file,speaker. Write one for each recording.")
    return best


def _rows(text: str, delimiter: str, quoting: int) -> list[_Row]:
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
            rows.append(_Row(reader.line_num, cells, written))
    return rows


def _as_table(rows: list[_Row], wanted: Sequence[str] | None) -> _Table:
    names = {_header_key(name) for name in wanted or () if not name.isdecimal()}
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        keys = [_header_key(cell) for cell in row.cells]
        if names:
            is_header = names <= set(keys)
        else:
            has_files = _first_of(_FILE_HEADERS, keys) is not None
            is_header = has_files and _first_of(_SPEAKER_HEADERS, keys) is not None
        if is_header:
            return _Table(rows[index + 1 :], header=keys, width=len(keys))
    widths = Counter(len(row.cells) for row in rows)
    return _Table(rows, header=[], width=max(widths, key=lambda w: (widths[w], -w), default=0))


def _first_of(usual: str, keys: Sequence[str]) -> str | None:
    return next((name for name in usual.split() if name in keys), None)


def _column_called(table: _Table, key: str | None, path: Path) -> int:
    if table.header.count(str(key)) > 1:
        raise InputError(f'{path} has two columns called "{key}". {_NAME_THE_COLUMNS}.')
    return table.header.index(str(key))


def _named_columns(table: _Table, wanted: Sequence[str], path: Path) -> _Columns:
    def column(name: str) -> int:
        if name.isdecimal() and 1 <= int(name) <= table.width:
            return int(name) - 1
        if not name.isdecimal() and _header_key(name) in table.header:
            return _column_called(table, _header_key(name), path)
        raise InputError(
            f"{path} does not have both columns of --label_columns {printable(','.join(wanted))}. "
            f"It has {table.width}, numbered from 1, and starts with {_shown(table.rows[0])}."
        )

    return _Columns(file=column(wanted[0]), speaker=column(wanted[1]))


def _usual_columns(table: _Table, path: Path) -> _Columns:
    if table.header:
        if table.width > 2 and _first_of(_SPEAKER_HEADERS, table.header) == "label":
            _warn_of_an_assumed_column("label", path)
        return _Columns(
            file=_column_called(table, _first_of(_FILE_HEADERS, table.header), path),
            speaker=_column_called(table, _first_of(_SPEAKER_HEADERS, table.header), path),
        )
    rows = [row for row in table.rows if len(row.cells) == table.width]
    filled = [i for i in range(table.width) if any(row.cells[i] for row in rows)]
    keys = [_header_key(cell) for cell in rows[0].cells]
    if len(filled) > 2 or _first_of(_TEXT_HEADERS, keys):
        raise InputError(
            f"{path} has {len(filled)} columns, and no header that says which holds the speaker. "
            f"It starts with {_shown(rows[0])}. {_NAME_THE_COLUMNS}."
        )
    first, second = filled
    if _first_of(_FILE_HEADERS, keys[first : first + 1]):
        _warn_of_an_assumed_column(rows[0].cells[second], path)
    last_row = rows[-1].cells
    is_reversed = is_audio_name(last_row[second]) and not is_audio_name(last_row[first])
    return _Columns(second, first) if is_reversed else _Columns(first, second)


def _warn_of_an_assumed_column(header: str, path: Path) -> None:
    log.warning(
        f'taking the column "{printable(header)}" of {path} for the speakers. To confirm that, or '
        "to choose another, use --label_columns."
    )


def _found_columns(table: _Table, known: Speakers | None, path: Path) -> _Columns:
    """The usual ones, unless a stored run took another.

    Earlier releases took the column called "label", or else the second, whatever it held.
    """
    former = table.header.index("label") if "label" in table.header else 1
    if known is None or not _holds_known_labels(table, former, known):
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
    return _Columns(file_column, former)


def _holds_known_labels(table: _Table, column: int, known: Speakers) -> bool:
    values = {row.cells[column] for row in table.rows if len(row.cells) > column}
    stored = sum(known.row_of(value) is not None for value in values)
    return stored > 0 and 2 * stored >= min(len(values), len(known.ids))


def _shown(row: _Row) -> str:
    return listing([f'"{printable(cell)[:30]}"' for cell in row.cells], most=6)
