"""Finding the text of each recording: in a table, or in a file of its own."""

from __future__ import annotations

import html
import itertools
import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence

from wavenet.config.settings import PathLike
from wavenet.config.speakers import normal_form
from wavenet.data.label_file import file_key, match_keys, refuse_namesakes
from wavenet.data.layouts import Listing, Row, is_named, listings, speaker_in_name
from wavenet.data.scan import is_our_folder, take_of, walk_files
from wavenet.errors import InputError, count, listing, printable
from wavenet.system.files import read_text

_TABLE = re.compile(
    r"(?!invalidated|reported)(.*\.([ctp]sv|jsonl|data|txt|list|lst)|text"
    r"|.*(metadata|manifest|train|val|dev|test).*\.json)"
)
# A table with one of these names is the only one in its folder. The others are copies and notes.
_MAIN_TABLES = (
    "metadata.csv",
    "metadata.jsonl",
    "validated.tsv",
    "transcripts.txt",
    "txt.done.data",
)
_OWN_SUFFIXES = (".txt", ".lab", ".srt", ".vtt")  # Of several, the first is read.
_OWN_FILE = re.compile(
    r"(\.normalized|\.original|\.[a-z]{2}(?:-\w+)?(?=\.srt|\.vtt))?\.(txt|lab|srt|vtt)$",
    re.IGNORECASE,
)
# Times before a line's words: TIMIT's, Audacity's, an aligner's, and those of subtitles.
_TIMES = re.compile(
    r"(?m)^(?:0 \d{4,} |[\d.,]+\t[\d.,]+\t|\d+\.\d+ +\d+\.\d+ |\\\t.*"
    r"|\d+ \d+ (?=\S+\s*$)|[\[(]\d+:[\d:.,]+[])]|(?:\d+\r?\n)?\[?[\d:.,]+ --> [\d:.,]+\]?"
    r"|\d+(?::\d\d)+\r?\n(?=\S))"
)
_CUE = re.compile(r"(?m)^.* --> .*\n((?:(?!(?:\d+ *\n)?.* --> ).+\n?)*)")
_MARKUP = re.compile(r"<[^>\n]*>|\{\\[^}\n]*\}|\[[^]\n]*\]|(?m:^(?:- |>> ))")
_TIMED_PHONES = re.compile(r"(?m)^ *[\d.]+[ \t]+\d+[ \t]+\S+\s*\n *[\d.]+[ \t]+\d+[ \t]+\S+\s*$")

# Given a text for each clip's path, in several ways, it returns the ways that the audio allows.
AudioCheck = Callable[[Sequence[Mapping[str, str]]], Sequence[int]]


class Transcripts:
    """The texts and speakers of the clips at these `paths`."""

    def __init__(self, paths: Sequence[str], possible_texts: AudioCheck) -> None:
        self.texts: dict[str, list[str]] = {}  # By path. Several, if tables disagree.
        self.speakers: dict[str, str] = {}  # Likewise, where the layout names them.
        self.unrecorded: list[str] = []  # The names that have a text, but no recording.
        self.sources: dict[tuple[str, str], list[str]] = defaultdict(list)  # By layout and column.
        self._paths = paths
        self._possible_texts = possible_texts
        self._stems = {stem for path in paths for stem in _stems(path)}
        # A spreadsheet saves the name 007 as 7.
        self._padded = {
            stem.lstrip("0") or "0": stem
            for stem in self._stems
            if stem.isdecimal() and (stem.lstrip("0") or "0") not in self._stems
        }
        self._folders = set(map(os.path.dirname, paths))
        self._below: dict[Path, list[str]] = defaultdict(list)
        for path in paths:
            for folder in Path(path).parents:
                self._below[folder].append(path)

    @property
    def files(self) -> list[str]:
        return [file for files in self.sources.values() for file in files]

    def describe(self) -> str:
        """Return the likes of "Piper (column 3 of metadata.csv)"."""
        phrases = []
        for (layout, column), files in self.sources.items():
            names = listing([printable(os.path.basename(each)) for each in files])
            where = names if len(files) < 4 else count(len(files), "file")
            phrases.append(f"{layout} ({column and f'{column} of '}{where})")
        return ", and ".join(phrases)

    def search(self, root: Path) -> None:
        """Look below `root`. Failing that, look above: it may be a corpus's folder of clips."""
        root = Path(os.path.realpath(root))
        if root.is_dir():
            self._add(_files_in(root))
        else:
            own = (root.with_suffix(suffix) for suffix in _OWN_SUFFIXES)
            self._add([str(each) for each in own if each.is_file()])
        for above in list(root.parents)[:2]:
            if not self.texts:
                texts = above / "txt" / (root.name if above != root.parent else "")
                tables = [*above.glob("*"), *above.glob("etc/*.data")]
                self._add([str(each) for each in tables if is_named(each)] + _files_in(texts))

    def add_given_table(self, table: PathLike) -> None:
        self._add_table(os.fspath(table), self._paths, listings(Path(table), self._count_clips))

    def _key(self, name: str) -> str:
        return file_key(self._padded.get(name, name))

    def _count_clips(self, names: Iterable[str]) -> int:
        tails = (posixpath.basename(self._key(name)) for name in names)
        return sum(
            not self._stems.isdisjoint((tail, re.sub(r"\.\w+$", "", tail))) for tail in tails
        )

    def _add(self, files: Sequence[str]) -> None:
        """Plain tables come first, then the clips' own files, and last any other tables."""
        own = {file for file in files if _OWN_FILE.search(file) and _own_stem(file) in self._stems}
        tables = [f for f in files if f not in own and _TABLE.fullmatch(Path(f).name.lower())]
        settled, others = set(), []
        for table in sorted(filter(os.path.isfile, tables), key=lambda each: not _is_main(each)):
            folders = Path(table).parents
            if folders[0] not in settled:
                # Each speaker's folder may have a table of its own, with the same names in it.
                clips = next(self._below[each] for each in folders if each in self._below)
                ways = self._ways_to_read(Path(table))
                if ways and (ways[0].doubt or not ways[0].is_plain):
                    others.append((table, clips, ways))
                elif self._add_table(table, clips, ways) and _is_main(table):
                    settled.add(folders[0])
        read = {*self.files, *(table for table, _, _ in others)}
        self._add_own_files([f for f in files if _OWN_FILE.search(f) and f not in read])
        for table, clips, ways in sorted(others, key=lambda other: bool(other[2][0].doubt)):
            if not any(clip in self.texts for clip in self._listed(table, clips, ways[0])):
                self._add_table(table, clips, ways)

    def _ways_to_read(self, table: Path) -> list[Listing]:
        """A file that cannot be read is an error only if it seems to be a table of these clips."""
        try:
            return listings(table, self._count_clips)
        except InputError:
            text = os.fsdecode(table.read_bytes().replace(b"\0", b""))
            is_table = is_named(table) or table.suffix != ".txt"
            if is_table and self._count_clips(re.findall(r'[^\r\n\t|;,"]+', text)):
                raise
            return []

    def _add_table(self, table: str, clips: Sequence[str], ways: list[Listing]) -> bool:
        """Return whether the table has any texts. Of ways in doubt, the audio must leave one."""
        each_listed = [self._listed(table, clips, way) for way in ways]
        if not (ways and each_listed[0]):
            return False
        possible: Sequence[int] = [0]
        if ways[0].doubt:
            said = [{clip: rows[0].text for clip, rows in own.items()} for own in each_listed]
            possible = self._possible_texts(said)
        if len(possible) != 1:
            raise InputError(ways[0].doubt)
        way, listed = ways[possible[0]], each_listed[possible[0]]
        for clip, rows in listed.items():
            texts = self.texts.get(clip, []) + [row.text for row in rows if row.text]
            if texts:
                self.texts[clip] = list(dict.fromkeys(texts))
                self._name_speaker(clip, rows[0].speaker, way.names_speakers)
        used = {row.clip for rows in listed.values() for row in rows}
        self.unrecorded += sorted({row.clip for row in way.rows} - used)
        self.sources[way.layout, way.column].append(table)
        return True

    def _listed(self, table: str, clips: Sequence[str], way: Listing) -> dict[str, list[Row]]:
        """Return the rows of each clip that the table lists."""
        rows = defaultdict(list)
        for row in way.rows:
            rows[self._key(row.clip)].append(row)
        keys = match_keys(clips, rows)
        refuse_namesakes(zip(clips, keys), Path(table))
        return {clip: rows[key] for clip, key in zip(clips, keys) if key}

    def _name_speaker(self, clip: str, speaker: str, is_certain: bool = False) -> None:
        """A speaker who is only likely gives way to the clips' folders."""
        self.speakers[clip] = speaker if is_certain or len(self._folders) == 1 else ""

    def _add_own_files(self, files: Sequence[str]) -> None:
        """Give a clip the text file of its name: beside it, or else in a folder without clips."""
        # By a clip's name, and its folder, that folder's name, or nothing if there is no other.
        found: dict[tuple[str, str], list[str]] = defaultdict(list)
        for file in sorted(files, key=_precedence):
            folder = os.path.dirname(file)
            apart = [os.path.basename(folder)] + [""] * (len(self._folders) == 1)
            for place in [folder] if folder in self._folders else apart:
                found[_own_stem(file), place].append(file)
        used = set()
        for path in self._paths:
            places = (os.path.dirname(path), Path(path).parent.name, "")
            keys = ((stem, place) for place in places for stem in _stems(path))
            own = next((found[key] for key in keys if key in found), [])
            used.update(own)
            if path not in self.texts and len(set(map(os.path.dirname, own))) == 1:
                text = read_text(Path(own[0]))
                if not (own[0].lower().endswith(".lab") and _TIMED_PHONES.search(text)):
                    layout, speaker = speaker_in_name(path)
                    self._name_speaker(path, speaker)
                    is_beside = Path(own[0]).parent == Path(path).parent
                    layout = layout or ("a file beside each clip" if is_beside else "VCTK")
                    self.texts[path] = [_without_times(text, own[0])]
                    self.sources[layout, ""].append(own[0])
        folders = set(map(os.path.dirname, used))  # A README elsewhere is no transcript.
        unused = [file for file in files if file not in used and os.path.dirname(file) in folders]
        self.unrecorded += map(os.path.basename, unused)


def _precedence(file: str) -> tuple[bool, int]:
    return ".original." in file, _OWN_SUFFIXES.index(Path(file).suffix.lower())


def _without_times(text: str, file: str) -> str:
    if not file.lower().endswith((".srt", ".vtt")):
        return _TIMES.sub("", text).strip()
    cues = _CUE.findall(text.replace("\r\n", "\n"))
    lines = [line for cue in cues for line in html.unescape(_MARKUP.sub("", cue)).splitlines()]
    # Rolling captions show each line twice.
    return " ".join(line for line, _ in itertools.groupby(filter(None, map(str.strip, lines))))


def _files_in(folder: Path) -> list[str]:
    return [file.path for file in walk_files(str(folder), is_our_folder)] if folder.is_dir() else []


def _stems(clip: str) -> tuple[str, ...]:
    """Return what a clip's own file may be called, before its own extension."""
    stem = normal_form(Path(clip).stem)
    return stem, take_of(stem), normal_form(Path(clip).name)


def _own_stem(file: str) -> str:
    return normal_form(_OWN_FILE.sub("", os.path.basename(file)))


def _is_main(table: str) -> bool:
    return os.path.basename(table) in _MAIN_TABLES or table.endswith((".trans.txt", ".trans.tsv"))
