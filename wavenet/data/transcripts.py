"""Finding the text of each recording: in a table, or in a file of its own."""

from __future__ import annotations

import logging
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from wavenet.config.settings import PathLike
from wavenet.config.speakers import normal_form
from wavenet.data.label_file import file_key, match_keys
from wavenet.data.scan import is_our_folder, walk_files
from wavenet.data.table import FILE_HEADERS, MAX_MEBIBYTES, TEXT_HEADERS, find_header, read_table
from wavenet.errors import InputError
from wavenet.system.files import read_text

log = logging.getLogger(__name__)

_TABLE = re.compile(r"\.([ctp]sv|jsonl|trans\.txt)$|(metadata|manifest)[^/]*\.(txt|json)$", re.I)
_OWN_FILE = re.compile(r"(\.normalized)?\.(txt|lab)$", re.I)
_MICROPHONE = re.compile(r"_mic[0-9]$")  # VCTK has one text for both.
_COMMON_VOICE = "validated.tsv"  # Its other tables repeat this one, or list rejected clips.
# Where corpora keep their text when --data_dir is their folder of clips.
_BESIDE_THE_CLIPS = ("metadata.csv", "metadata.jsonl", _COMMON_VOICE, "txt")


class Transcripts(NamedTuple):
    texts: dict[str, list[str]]  # By a recording's path. Several, if its table disagrees.
    unrecorded: list[str]  # The names that have a text, but no recording.
    files: list[str]  # That were read.


def find_transcripts(root: Path, paths: Sequence[str], table: PathLike | None) -> Transcripts:
    """Read the `table`, or else those in or beside `root`, and then each clip's own text file."""
    near = [] if table else _files_near(root)
    tables = [os.fspath(table)] if table else [path for path in near if _TABLE.search(path)]
    preferred = {os.path.dirname(each): each for each in tables if each.endswith(_COMMON_VOICE)}
    found = Transcripts({}, [], [])
    for path in tables:
        if preferred.get(os.path.dirname(path), path) == path:
            _add_table(found, path, paths, is_given=bool(table))
    _add_own_files(found, [p for p in near if _OWN_FILE.search(p) and p not in tables], paths)
    return found


def _files_near(root: Path) -> list[str]:
    """Return the files below `root`, and after them the usual transcripts beside it."""
    real = Path(os.path.realpath(root))
    beside = [real.parent / name for name in _BESIDE_THE_CLIPS]
    own = [real] if real.is_dir() else [real.with_suffix(each) for each in (".txt", ".lab")]
    files = []
    for place in (*own, *beside):
        if place.is_dir():
            files += [file.path for file in walk_files(str(place), is_our_folder)]
        elif place.is_file():
            files.append(str(place))
    return list(dict.fromkeys(files))


def _add_table(found: Transcripts, table: str, paths: Sequence[str], is_given: bool) -> None:
    texts: dict[str, list[str]] = defaultdict(list)
    try:
        for name, text in _rows(Path(table), is_given):
            if text and text not in texts[file_key(name)]:
                texts[file_key(name)].append(text)
    except InputError as error:
        if is_given or os.path.basename(table) in _BESIDE_THE_CLIPS:
            raise
        log.warning(f"no transcripts are taken from one file: {error.with_flags}")
        return
    # Each speaker's folder may have a table of its own, with the same names in it.
    folder = os.path.join(os.path.dirname(table), "")
    paths = [path for path in paths if is_given or path.startswith(folder)] or paths
    keys = match_keys(paths, texts)
    if any(keys):
        found.files.append(table)
        found.unrecorded.extend(sorted(texts.keys() - set(keys)))
    for path, key in zip(paths, keys):
        if key:
            found.texts.setdefault(path, texts[key])


def _rows(path: Path, is_given: bool) -> Iterator[tuple[str, str]]:
    """Yield each file's name and its text. A table of something else has no rows."""
    if path.name.lower().endswith(".trans.txt"):
        for line in read_text(path, MAX_MEBIBYTES).splitlines():
            name, _, text = line.strip().partition(" ")
            yield name, text.strip()
        return
    table = read_table(path, None, TEXT_HEADERS)
    if table.header:
        file, column = (
            table.header.index(str(find_header(usual, table.header)))
            for usual in (FILE_HEADERS, TEXT_HEADERS)
        )
        runs_on = column == table.width - 1
    elif table.rows and (is_given or table.delimiter == "|" or _is_named_for_text(path)):
        # Of LJSpeech's two texts, the longer has its numbers in words.
        whole = [row.cells for row in table.rows if len(row.cells) == table.width]
        sizes = {at: sum(len(cells[at]) for cells in whole) for at in range(table.width - 1, 0, -1)}
        file, column = 0, max(sizes, key=sizes.__getitem__)
        runs_on = table.delimiter not in "|\t" and any(r.written != table.width for r in table.rows)
        column = 1 if runs_on else column
    else:
        return
    for cells in (row.cells for row in table.rows if len(row.cells) > max(file, 1)):
        if runs_on:  # People leave a sentence's commas without quotes.
            yield cells[file], f"{table.delimiter} ".join(cells[column:])
        elif column < len(cells) or not table.header:
            yield cells[file], cells[min(column, len(cells) - 1)]


def _is_named_for_text(path: Path) -> bool:
    return bool(re.search("metadata|manifest|transcript|text|prompts", path.name, re.I))


def _add_own_files(found: Transcripts, files: Sequence[str], paths: Sequence[str]) -> None:
    """Give a clip the text file of its name: the one beside it, or else the only one elsewhere."""
    by_name = defaultdict(list)
    for file in sorted(files, key=lambda file: not file.lower().endswith(".txt")):
        by_name[normal_form(_OWN_FILE.sub("", os.path.basename(file)))].append(file)
    used = set()
    for path in paths:
        name = normal_form(Path(path).stem)
        namesakes = by_name.get(name) or by_name.get(_MICROPHONE.sub("", name), [])
        for nearby in (os.path.dirname, lambda each: Path(each).parent.name):
            namesakes = [each for each in namesakes if nearby(each) == nearby(path)] or namesakes
        used.update(namesakes)
        if path not in found.texts and len({os.path.dirname(each) for each in namesakes}) == 1:
            found.texts[path] = [" ".join(read_text(Path(namesakes[0])).split())]
            found.files.append(namesakes[0])
    folders = {os.path.dirname(file) for file in used}  # A README elsewhere is no transcript.
    unused = [file for file in files if file not in used and os.path.dirname(file) in folders]
    found.unrecorded.extend(map(os.path.basename, unused))
