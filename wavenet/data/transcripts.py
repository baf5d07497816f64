"""Finding the text of each recording: in a table, or in a file of its own."""

from __future__ import annotations

import logging
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from wavenet.audio.containers import is_audio_name
from wavenet.config.settings import PathLike
from wavenet.config.speakers import normal_form
from wavenet.data.label_file import file_key, match_keys, refuse_namesakes
from wavenet.data.scan import is_our_folder, walk_files
from wavenet.data.table import (
    FILE_HEADERS,
    MAX_MEBIBYTES,
    TEXT_HEADERS,
    Table,
    find_header,
    read_table,
)
from wavenet.errors import InputError
from wavenet.system.files import read_text

log = logging.getLogger(__name__)

_TABLE = re.compile(r"\.([ctp]sv|jsonl|trans\.txt)$|(metadata|manifest|train|val).*\.(txt|json)$")
_NAMED_FOR_TEXT = re.compile("metadata|manifest|transcript|text|prompts")
_OWN_FILE = re.compile(r"(\.normalized|\.original)?\.(txt|lab)$", re.IGNORECASE)
_MICROPHONE = re.compile(r"_mic[0-9]$")  # VCTK has one text for both.
_TIMIT_SPAN = re.compile(r"^0 [0-9]{4,} ")
# In its folder, such a table is the only one. The others are copies, or list rejected clips.
_MAIN_TABLES = ("metadata.csv", "metadata.jsonl", "validated.tsv")


class Transcripts(NamedTuple):
    texts: dict[str, list[str]]  # By a recording's path. Several, if tables disagree.
    unrecorded: list[str]  # The names that have a text, but no recording.
    files: list[str]  # That were read.


def find_transcripts(root: Path, paths: Sequence[str], table: PathLike | None) -> Transcripts:
    """Read the `table`, or else the tables below `root`, the clips' own files, and those beside."""
    found = Transcripts({}, [], [])
    if table:
        _add_tables(found, [os.fspath(table)], paths, is_given=True)
        return found
    real = Path(os.path.realpath(root))
    below = (
        _files_in(real)
        or _files_in(real.with_suffix(".txt"))
        or _files_in(real.with_suffix(".lab"))
    )
    stems = {os.path.splitext(path)[0] for path in paths}
    tables = [
        file
        for file in below
        if _TABLE.search(os.path.basename(file).lower()) and _OWN_FILE.sub("", file) not in stems
    ]
    _add_tables(found, tables, paths)
    own = [file for file in below if _OWN_FILE.search(file) and file not in found.files]
    _add_own_files(found, own, paths)
    if not found.texts:  # Corpora keep their text there when `root` is their folder of clips.
        _add_tables(
            found, [f for name in _MAIN_TABLES for f in _files_in(real.parent / name)], paths
        )
        _add_own_files(found, _files_in(real.parent / "txt"), paths)
    return found


def _files_in(place: Path) -> list[str]:
    if place.is_dir():
        return [file.path for file in walk_files(str(place), is_our_folder)]
    return [str(place)] if place.is_file() and not is_audio_name(place.name) else []


def _add_tables(
    found: Transcripts, tables: Sequence[str], paths: Sequence[str], is_given: bool = False
) -> None:
    main = {
        os.path.dirname(each): each for each in tables if os.path.basename(each) in _MAIN_TABLES
    }
    for table in (each for each in tables if main.get(os.path.dirname(each), each) == each):
        texts: dict[str, list[str]] = defaultdict(list)
        try:
            for name, text in _rows(Path(table), is_given):
                texts[file_key(name)] += [text] if text else []
        except InputError as error:
            if is_given or table in main.values():
                raise
            log.warning(f"no transcripts are taken from one file: {error.with_flags}")
            continue
        # Each speaker's folder may have a table of its own, with the same names in it.
        folder = os.path.join(os.path.dirname(table), "")
        listed = [path for path in paths if is_given or path.startswith(folder)] or paths
        keys = match_keys(listed, texts)
        refuse_namesakes(zip(listed, keys), Path(table))
        if any(keys):
            found.files.append(table)
            found.unrecorded.extend(sorted(texts.keys() - set(keys)))
        for path, key in zip(listed, keys):
            if texts.get(key):
                found.texts[path] = list(dict.fromkeys(found.texts.get(path, []) + texts[key]))


def _rows(path: Path, is_given: bool) -> Iterator[tuple[str, str]]:
    """Yield each file's name and its text. A table of something else has no rows."""
    if path.name.lower().endswith(".trans.txt") or path.name == "text":  # That is Kaldi's.
        for words in map(str.split, read_text(path, MAX_MEBIBYTES).splitlines()):
            yield from [(words[0], " ".join(words[1:]))] if words else []
        return
    table = read_table(path, None, TEXT_HEADERS)
    is_named = is_given or table.delimiter == "|" or _NAMED_FOR_TEXT.search(path.name.lower())
    if not (table.rows and (table.header or is_named)):
        return
    file, columns, width = _columns(table, path)
    for row in (row for row in table.rows if len(row.cells) > file):
        cells = row.cells
        if len(cells) > width and columns == [width - 1]:  # Its commas have no quotes around them.
            text = f"{table.delimiter} ".join(cells[width - 1 :])
            yield cells[file], re.sub(r"(?<=[0-9],) (?=[0-9]{3}\b)", "", text)
        elif len(cells) > width and table.delimiter not in "|\t":
            raise InputError(
                f"{path}, line {row.line} has {len(cells)} columns, not {width}, so its text is "
                "in doubt. Put quotes around the text."
            )
        else:
            yield cells[file], next((cells[at] for at in columns if cells[at : at + 1] > [""]), "")


def _columns(table: Table, path: Path) -> tuple[int, list[int], int]:
    """Return the column of files, those of texts with the best first, and how many there are."""
    if table.header:
        file = table.header.index(str(find_header(FILE_HEADERS, table.header)))
        names = [name for name in TEXT_HEADERS.split() if name in table.header]
        return file, [table.header.index(name) for name in names], table.width
    if table.delimiter in "|\t":
        # LJSpeech's last column has its numbers in words. A far shorter one is a speaker.
        whole = [row.cells for row in table.rows if len(row.cells) == table.width]
        sizes = {at: sum(len(cells[at]) for cells in whole) for at in range(table.width - 1, 0, -1)}
        return 0, sorted(sizes, key=lambda at: 2 * sizes[at] < max(sizes.values())), table.width
    if table.delimiter != " " and min(len(row.cells) for row in table.rows) > 2:
        raise InputError(
            f"{path} has three columns or more, and no header that says which holds the text. "
            f"Add one, such as file{table.delimiter}text."
        )
    return 0, [1], 2


def _add_own_files(found: Transcripts, files: Sequence[str], paths: Sequence[str]) -> None:
    """Give a clip the text file of its name: beside it, or else in a folder that has no clips."""
    by_name = defaultdict(list)
    for file in sorted(files, key=lambda file: (".original." in file, file.endswith(".lab"))):
        by_name[normal_form(_OWN_FILE.sub("", os.path.basename(file)))].append(file)
    clip_folders = set(map(os.path.dirname, paths))
    used = set()
    for path in map(Path, paths):
        name = normal_form(path.stem)
        namesakes = by_name.get(name) or by_name.get(_MICROPHONE.sub("", name), [])
        apart = [each for each in namesakes if os.path.dirname(each) not in clip_folders]
        own = (
            [each for each in namesakes if Path(each).parent == path.parent]
            or [each for each in apart if Path(each).parent.name == path.parent.name]
            or (apart if len(clip_folders) == 1 else [])
        )
        used.update(own)
        if str(path) not in found.texts and len(set(map(os.path.dirname, own))) == 1:
            text = " ".join(read_text(Path(own[0])).split())
            found.texts[str(path)] = [_TIMIT_SPAN.sub("", text)]
            found.files.append(own[0])
    folders = set(map(os.path.dirname, used))  # A README elsewhere is no transcript.
    unused = [file for file in files if file not in used and os.path.dirname(file) in folders]
    found.unrecorded.extend(map(os.path.basename, unused))
