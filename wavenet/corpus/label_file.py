"""`--labels`: finding each recording's speaker in a table."""

from __future__ import annotations

import logging
import posixpath
from collections import Counter, defaultdict
from pathlib import Path
from typing import Sequence

from wavenet.audio.names import is_audio_name
from wavenet.corpus.recordings import Recording
from wavenet.corpus.table import (
    Row,
    read_table,
)
from wavenet.corpus.table_columns import choose_columns
from wavenet.errors import InputError, count, listing, printable
from wavenet.spec.speakers import Speakers, normal_form

log = logging.getLogger(__name__)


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
        table = read_table(path, wanted)
        chosen = choose_columns(table, wanted, self._known, path)
        self._rows: dict[str, list[Row]] = {}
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

    def _is_wide(self, row: Row) -> bool:
        has_extra_cell = self._width > 2 and row.written > max(self._usually_written, self._width)
        return has_extra_cell or len(row.cells) > self._width

    def _label_in(self, rows: list[Row], name: str) -> str:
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
