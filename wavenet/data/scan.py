"""Finding the audio files under a folder."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from wavenet.audio.containers import is_audio_name
from wavenet.config.settings import PathLike
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)


SPREADSHEETS = (".xls", ".xlsx", ".ods", ".numbers")
_SUMMARY_FOLDER = re.compile(r"generate/\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d")
# Files that are passed over for another reason than their extension.
_OUR_FOLDERS = "in our own runs and summaries"
UNLISTED = "that --labels does not list"
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_TABLES = (".csv", ".tsv", ".psv", ".txt", ".lst", ".scp", ".json", ".jsonl", *SPREADSHEETS)
_DATASETS = (".parquet", ".arrow", ".tfrecord", ".tfrecords")


@dataclass(frozen=True)
class SourceFile:
    name: str  # Relative to the corpus, with forward slashes: the same wherever that moves.
    path: str


class Found(NamedTuple):
    files: list[SourceFile]
    passed_over: Counter[str]  # The other files, by extension.


def is_our_folder(folder: str, names: Sequence[str]) -> bool:
    """Return whether this is a run or a summary of `generate`, whose audio a model made."""
    is_run = "run.json" in names and "metrics.jsonl" in names
    last_two = "/".join(Path(folder).parts[-2:])
    return is_run or _SUMMARY_FOLDER.fullmatch(last_two) is not None


def take_of(stem: str) -> str:
    """Return a clip's name without its microphone. VCTK has each take from two."""
    return re.sub(r"_mic[0-9]$", "", stem)


def walk_folders(root: str, seen: set[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk as `os.walk` does, in a fixed order. Links are followed, into each folder once."""

    def warn(error: OSError) -> None:
        log.warning(f"skipped the folder {printable(str(error.filename))}: {error.strerror}")

    for folder, subfolders, names in os.walk(root, onerror=warn, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(s for s in subfolders if not s.startswith((".", "__MACOSX")))
        yield folder, subfolders, sorted(names)


def walk_files(
    root: str, skips_folder: Callable[[str, Sequence[str]], bool] | None = None
) -> Iterator[SourceFile]:
    """Yield every visible file. `skips_folder` gets each folder below `root`, and its files."""
    for folder, subfolders, names in walk_folders(root, seen=set()):
        if skips_folder and folder != root and skips_folder(folder, names):
            subfolders.clear()
            continue
        relative = Path(folder).relative_to(root).as_posix()
        prefix = "" if relative == "." else relative + "/"
        for name in names:
            if not name.startswith("."):
                yield SourceFile(prefix + name, os.path.join(folder, name))


def single_file(path: Path, flag: str) -> Found:
    """Take one file as a corpus, unless it holds or lists recordings."""
    suffix = path.suffix.lower()
    if suffix in _ARCHIVES:
        raise InputError(f"{path} is an archive. Unpack it, and point {flag} at the folder.")
    if suffix in _DATASETS:
        raise InputError(
            f"{path} is a packed dataset. Save each clip as a file, and point {flag} at the folder."
        )
    if suffix in _TABLES:
        raise InputError(
            f"{path} is a table or a list, not a recording. Point {flag} at the folder of "
            "recordings. To use the clips that it lists, give it as --labels, with --listed_only."
        )
    return Found([SourceFile(path.name, os.path.realpath(path))], Counter())


def find_audio(root: Path, flag: str) -> Found:
    if root.is_file():
        return single_file(root, flag)
    if not root.is_dir():
        raise InputError(
            f"there is no folder {root}. Point {flag} at your recordings, "
            "or try `wavenet train --demo`."
        )
    found = Found([], Counter())

    def skips_folder(folder: str, names: Sequence[str]) -> bool:
        is_ours = is_our_folder(folder, names)
        found.passed_over[_OUR_FOLDERS] += len(names) if is_ours else 0
        return is_ours

    for file in walk_files(os.path.realpath(root), skips_folder):
        if is_audio_name(file.name):
            found.files.append(file)
        else:
            found.passed_over[os.path.splitext(file.name)[1].lower()] += 1
    if not found.files:
        others = describe_passed_over(found.passed_over)
        is_packed = any(suffix in found.passed_over for suffix in _ARCHIVES + _DATASETS)
        fix = "Unpack your recordings" if is_packed else f"Point {flag} at your recordings"
        raise InputError(
            f"{root} has no audio files (WAV, FLAC, Ogg, Opus, MP3 or AIFF), in it or below it"
            f"{f', only {others}' if others else ''}. {fix}."
        )
    return found


def count_below(root: Path, paths: Iterable[PathLike]) -> Counter[str]:
    """Return how many of these files a search of `root` has met, by extension."""
    top = os.path.join(os.path.realpath(root), "")
    return Counter(
        os.path.splitext(path)[1].lower()
        for path in map(os.path.abspath, paths)
        if path.startswith(top) or os.path.realpath(path).startswith(top)
    )


def describe_passed_over(passed_over: Counter[str]) -> str:
    """Return the likes of "90 .txt files, 1 .csv file", or nothing."""
    phrases = []
    for kind, files in (+passed_over).most_common():
        if kind in (_OUR_FOLDERS, UNLISTED):
            phrases.append(f"{count(files, 'file')} {kind}")
        else:
            phrases.append(count(files, f"{printable(kind) or 'extensionless'} file"))
    return listing(phrases, most=12)
