"""Who speaks in each recording: from file names, from folders, or from a CSV file."""

from __future__ import annotations

import csv
import io
import os
import posixpath
import re
import unicodedata
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Container, Sequence

from wavenet.corpus.recordings import Corpus, Recording
from wavenet.errors import InputError, count, listing, printable
from wavenet.runtime.files import read_text

_NUMBERED_PART = re.compile(r"(?<![A-Za-z])p([0-9]+)_[0-9]+")
# The classic tool also found an id inside a word, as in sp3_01.wav.
_NUMBERED_ANYWHERE = re.compile(r"p([0-9]+)_[0-9]+")

_FILE_HEADERS = ("file", "filename", "file name", "file_name", "path", "audio", "wav")
_LABEL_HEADERS = ("speaker", "label", "speaker_id", "speaker id")


def _number_label(name: str, pattern: re.Pattern[str]) -> str | None:
    match = pattern.search(posixpath.basename(name))
    return f"p{int(match.group(1))}" if match else None


def _folders(corpus: Corpus) -> list[list[str]]:
    """Each recording's folders, from the corpus's own down."""
    root = Path(os.path.abspath(corpus.root))
    top = (root.parent if root.is_file() else root).name
    return [[top, *recording.name.split("/")[:-1]] for recording in corpus.recordings]


def _at_level(folders: list[list[str]], level: int) -> list[str]:
    return [path[min(level, len(path) - 1)] for path in folders]


def _folder_labels(corpus: Corpus) -> list[str]:
    folders = _folders(corpus)
    level = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders))))
    return _at_level(folders, level)


def derive_labels(corpus: Corpus) -> tuple[list[str], bool]:
    """A label for each recording, and whether they are numbered like p225."""
    by_folder = _folder_labels(corpus)
    # clip1_01.wav is no speaker's name when the folders tell speakers apart.
    pattern = _NUMBERED_PART if len(set(by_folder)) > 1 else _NUMBERED_ANYWHERE
    by_number = [_number_label(recording.name, pattern) for recording in corpus.recordings]
    if all(by_number):
        return [str(label) for label in by_number], True
    return by_folder, False


def recognise_labels(corpus: Corpus, known: Container[str]) -> list[str | None]:
    """Known labels in a second corpus, whose folders may differ at another level or at none."""
    folders = _folders(corpus)
    by_level = [_at_level(folders, level) for level in range(max(map(len, folders)))]
    by_number = [_number_label(r.name, _NUMBERED_ANYWHERE) for r in corpus.recordings]
    # One rule for all: in LibriSpeech, a chapter's folder can have the name of a speaker.
    rules: list[Sequence[str | None]] = [*by_level[1:], by_number, by_level[0]]
    best = max(rules, key=lambda labels: sum(label in known for label in labels))
    return [label if label in known else None for label in best]


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace("\\", "/")))


class LabelFile:
    """Rows of file and speaker. A file is any tail of its path, with or without the extension."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._labels: dict[str, str] = {}
        for line, name, label in _label_rows(path):
            if self._labels.setdefault(_key(name), label) != label:
                raise InputError(
                    f"{path}, line {line}: {printable(name)} already has another speaker. "
                    "Keep one row for each file."
                )

    def find(self, recording: Recording) -> str | None:
        parts = _key(recording.path).split("/")
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            for key in (tail, posixpath.splitext(tail)[0]):
                if key in self._labels:
                    return self._labels[key]
        return None

    def require(self, recordings: Sequence[Recording]) -> list[str]:
        labels = [self.find(recording) for recording in recordings]
        missing = [printable(r.name) for r, label in zip(recordings, labels) if label is None]
        if missing:
            raise InputError(
                f"{self._path} has no speaker for {count(len(missing), 'file')}: "
                f"{listing(missing)}. Add a row of file,speaker for each."
            )
        return [str(label) for label in labels]


def _table(path: Path) -> list[tuple[int, list[str]]]:
    """Line numbers and cells of the rows with two values, by the delimiter that gives most."""
    text = read_text(path)
    tables: list[list[tuple[int, list[str]]]] = [[]]
    for delimiter in "\t;|,":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        with suppress(csv.Error):
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            tables.append([row for row in rows if sum(map(bool, row[1])) >= 2])
    return max(tables, key=len)


def _label_rows(path: Path) -> list[tuple[int, str, str]]:
    rows = _table(path)
    file_column, label_column = 0, 1
    for index, (_, cells) in enumerate(rows):
        headers = [cell.lower() for cell in cells]
        files = [headers.index(name) for name in _FILE_HEADERS if name in headers]
        labels = [headers.index(name) for name in _LABEL_HEADERS if name in headers]
        if files and labels:
            file_column, label_column, rows = files[0], labels[0], rows[index + 1 :]
            break
    found = [
        (line, cells[file_column], cells[label_column])
        for line, cells in rows
        if len(cells) > max(file_column, label_column) and cells[label_column]
    ]
    if not found:
        raise InputError(f"{path} has no rows of file,speaker. Write one for each recording.")
    return found
