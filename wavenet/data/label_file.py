"""`--labels`: which recordings a table lists, and the speaker of each."""

from __future__ import annotations

import logging
import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Collection, Iterable, Sequence

from wavenet.audio.containers import is_audio_name
from wavenet.config.options import CorpusOptions
from wavenet.config.speakers import Speakers, normal_form
from wavenet.data.corpus import Recording
from wavenet.data.scan import UNLISTED, Found, count_below
from wavenet.data.table import (
    FILE_HEADERS,
    MAX_MEBIBYTES,
    SPEAKER_HEADERS,
    TableRow,
    choose_columns,
    find_header,
    read_table,
)
from wavenet.errors import InputError, count, listing, printable
from wavenet.system.files import read_text

log = logging.getLogger(__name__)


_PLACEHOLDERS = ("#n/a", "n/a", "na", "nan", "null", "none", "#ref!", "#value!", "-", "?")
_MAX_FOLDERS_COMPARED = 4


def _bare_spelling(label: str) -> str:
    """Return a label without case, spaces or punctuation, but for what parts two digits."""
    text = re.sub(r"(?<=\d)[\W_]+(?=\d)", "+", unicodedata.normalize("NFKC", label).casefold())
    return "".join(each for each in text if unicodedata.category(each)[0] not in "PZ")


class LabelFile:
    """A file is any tail of its path, with or without the extension.

    `columns` is the text of `--label_columns`. A model's `known` speakers are never doubted.
    """

    def __init__(
        self, path: Path, columns: str | None = None, known: Speakers | None = None
    ) -> None:
        self._path = path
        self._known = known or Speakers()
        self._wanted = _column_names(columns)
        table = read_table(path, self._wanted)
        chosen = choose_columns(table, self._wanted, path)
        self._says_speaker = find_header(SPEAKER_HEADERS, table.header) not in (None, "label")
        self._rows: dict[str, list[TableRow]] = {}
        for row in table.rows:
            if len(row.cells) > max(chosen) and row.cells[chosen.speaker]:
                self._rows.setdefault(file_key(row.cells[chosen.file]), []).append(row)
        self._key_by_path: dict[str, str] = {}  # By path, in the held-out folder too.
        self._speaker_column = chosen.speaker
        self._width = table.width
        self._usually_written = Counter(row.written for row in table.rows).most_common(1)[0][0]
        # An unquoted delimiter shifts only later columns, and is far likelier in text than a name.
        self._text_comes_later = max(chosen) == 1 and table.width > 2

    def require(self, recordings: Sequence[Recording]) -> list[str]:
        """Return each recording's label."""
        paths = [recording.path for recording in recordings]
        keys = match_keys(paths, self._rows)
        missing = [printable(each.name) for each, key in zip(recordings, keys) if not key]
        if missing:
            first = printable(next(iter(self._rows), "nothing"))
            fix = "Add a row for each, or leave them out with --listed_only."
            if not any(keys):
                fix = (
                    f'Its column of files starts with "{first[:60]}"; --label_columns chooses '
                    "another. If it lists speakers and not files, use --speaker_pattern instead."
                )
            raise InputError(
                f"{self._path} has no speaker for {count(len(missing), 'file')}: "
                f"{listing(missing)}. {fix}"
            )
        labels = [self._label_in(self._rows[key], key) for key in keys]
        self._key_by_path.update(zip(paths, keys))
        if not self._are_stored(labels):
            refuse_namesakes(self._key_by_path.items(), self._path)
        if not _exact_key(file_key(paths[0]), self._rows):
            log.info(f"{self._path} has other paths, such as {printable(keys[0])}: going by name.")
        rows = (row for key in dict.fromkeys(keys) for row in self._rows[key])
        wide = [str(row.line) for row in rows if self._is_wide(row)]
        if wide:
            log.warning(
                f"{self._path} has extra columns on line {listing(wide)}. If a speaker's name "
                "holds the delimiter, put quotes around it."
            )
        return labels

    def check(self, labels: Sequence[str]) -> None:
        """Refuse unlikely labels, unless the user named their column or a model has them."""
        distinct = sorted({normal_form(label) for label in labels})
        fewest = 4 if any(" " in label or "." in label for label in distinct) else 20
        is_vouched_for = self._says_speaker or any(self._are_stored([each]) for each in distinct)
        if len(labels) >= fewest and len(distinct) >= 0.8 * len(labels) and not is_vouched_for:
            self._doubt(
                f"nearly every file has a label of its own ({len(distinct):,} for {len(labels):,} "
                f'files, such as "{printable(labels[0])[:60]}"). Is it the column of speakers?',
                labels,
            )
        spellings = defaultdict(list)
        for label in distinct:
            spellings[_bare_spelling(label)].append(label)
            if label.lower() in _PLACEHOLDERS:
                self._doubt(f'"{label}" looks like a missing value. Name that speaker.', [label])
        for twins in (group for group in spellings.values() if len(group) > 1):
            both = " and ".join(f'"{printable(label)}"' for label in twins)
            self._doubt(f"{both} would be different speakers. Spell them alike.", twins)

    def _doubt(self, doubt: str, labels: Sequence[str]) -> None:
        if not self._wanted and not self._are_stored(labels):
            raise InputError(
                f"{self._path}: {doubt} To take a column as it is, name it with --label_columns."
            )
        log.warning(f"{self._path}: {doubt}")

    def _are_stored(self, labels: Sequence[str]) -> bool:
        return all(self._known.lookup(label) is not None for label in labels)

    def _is_wide(self, row: TableRow) -> bool:
        has_extra_cell = self._width > 2 and row.written > max(self._usually_written, self._width)
        return has_extra_cell or len(row.cells) > self._width

    def _label_in(self, rows: list[TableRow], name: str) -> str:
        label = rows[0].cells[self._speaker_column]
        for row in rows:
            where = f"{self._path}, line {row.line}"
            is_plausible = self._text_comes_later or self._known.lookup(label) is not None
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


def chosen_files(found: Found, root: Path, flag: str, options: CorpusOptions) -> Found:
    """Return all the files that were found, or with `--listed_only` those in the table."""
    if not options.labels:
        if options.listed_only:
            raise InputError("--listed_only needs the table of clips. Give it as --labels.")
        return found
    path = Path(options.labels)
    found = found._replace(passed_over=found.passed_over - count_below(root, [path]))
    if not options.listed_only:
        return found
    columns = ({*map(file_key, each)} for each in _file_columns(path, options.label_columns))
    paths = [file.path for file in found.files]
    keys = max((match_keys(paths, each) for each in columns), key=lambda keys: sum(map(bool, keys)))
    # Of several files of one name, a row means the one beside the table, as Hugging Face has it.
    folder = os.path.realpath(path.parent)
    beside = [
        _without_suffix(file_key(file.path)) == _without_suffix(file_key(f"{folder}/{key}"))
        for file, key in zip(found.files, keys)
    ]
    settled = {key for key, is_beside in zip(keys, beside) if is_beside}
    keys = ["" if key in settled and not is_beside else key for key, is_beside in zip(keys, beside)]
    refuse_namesakes(zip(paths, keys), path)
    files = [file for file, key in zip(found.files, keys) if key]
    if not files and flag == "--validation_dir":  # The table is the training set's alone.
        return found
    if not files:
        raise InputError(
            f"{path} lists none of the files in {root}, such as {printable(found.files[0].name)}. "
            f"Point {flag} at its clips, or choose their column with --label_columns."
        )
    return Found(files, found.passed_over + Counter({UNLISTED: len(keys) - len(files)}))


def _file_columns(path: Path, columns: str | None) -> list[list[str]]:
    """Return the values of each column that may hold the files."""
    wanted = _column_names(columns)
    table = read_table(path, wanted)
    numbers: Sequence[int] = range(table.width)
    if wanted:
        numbers = [choose_columns(table, wanted, path).file]
    elif table.header:
        numbers = [table.header.index(str(find_header(FILE_HEADERS, table.header)))]
    values = [
        [row.cells[i] for row in table.rows if len(row.cells) > i] + table.lone_values
        for i in numbers
    ]
    if wanted or table.header:
        return values
    # In a plain list, a comma or a space is part of a name.
    whole_lines = [line.strip() for line in read_text(path, MAX_MEBIBYTES).splitlines()]
    return [*values, table.lone_values, whole_lines]


def _column_names(columns: str | None) -> list[str] | None:
    return [name.strip() for name in columns.split(",")] if columns else None


def _exact_key(path: str, keys: Collection[str]) -> str:
    tails = (_tail(path, depth) for depth in range(path.count("/") + 1, 0, -1))
    names = (name for tail in tails for name in (tail, posixpath.splitext(tail)[0]))
    return next((name for name in names if name in keys), "")


def match_keys(paths: Sequence[str], keys: Collection[str]) -> list[str]:
    """Return the key that names each path, or an empty string."""
    paths = [file_key(path) for path in paths]
    exact = [_exact_key(path, keys) for path in paths]
    if any(exact):
        return exact
    # The corpus was moved or converted. Compare as few folders as tell all files apart.
    for depth in range(1, _MAX_FOLDERS_COMPARED + 2):
        by_tail = {_tail(_without_suffix(key), depth): key for key in keys}
        tails = [_tail(_without_suffix(path), depth) for path in paths]
        if len(by_tail) == len(keys) and len(set(tails)) == len(tails):
            return [by_tail.get(tail, "") for tail in tails]
    return exact


def refuse_namesakes(paths_and_keys: Iterable[tuple[str, str]], table: Path) -> None:
    folders = defaultdict(set)
    for path, key in paths_and_keys:
        folders[key].add(os.path.dirname(path))
    shared = [printable(key) for key in folders if key and len(folders[key]) > 1]
    if shared:
        raise InputError(
            f"a row of {table} fits files of its name in several folders: {listing(shared)}. "
            "Add the folders to the table."
        )


def file_key(name: str) -> str:
    return normal_form(posixpath.normpath(name.replace("\\", "/")))


def _tail(path: str, depth: int) -> str:
    return "/".join(path.split("/")[-depth:])


def _without_suffix(path: str) -> str:
    has_suffix = is_audio_name(path) or path.lower().endswith(".npy")
    return posixpath.splitext(path)[0] if has_suffix else path
