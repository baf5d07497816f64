"""Finding the audio files under a folder."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from wavenet.audio.names import is_audio_name
from wavenet.errors import InputError, count, listing, printable

log = logging.getLogger(__name__)

_SUMMARY_FOLDER = re.compile(r"generate/\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d")
_OUR_FOLDERS = "our own runs and summaries"


@dataclass(frozen=True)
class SourceFile:
    name: str  # Relative to the corpus, with forward slashes: the same wherever that moves.
    path: str


class Found(NamedTuple):
    files: list[SourceFile]
    passed_over: Counter[str]  # The other files, by extension.


def is_our_folder(folder: str, names: Sequence[str]) -> bool:
    """A run directory, or the summary of a `generate`: audio in these is what a model made."""
    is_run = "run.json" in names and "metrics.jsonl" in names
    last_two = "/".join(Path(folder).parts[-2:])
    return is_run or _SUMMARY_FOLDER.fullmatch(last_two) is not None


def _warn(error: OSError) -> None:
    log.warning(f"skipped the folder {printable(str(error.filename))}: {error.strerror}")


def walk_files(
    root: str, skips_folder: Callable[[str, Sequence[str]], bool] | None = None
) -> Iterator[SourceFile]:
    """Every visible file, in a fixed order. Links are followed, into each folder once.

    `skips_folder` gets each folder below `root`, and the names of its files.
    """
    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=_warn, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or (skips_folder and folder != root and skips_folder(folder, names)):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(s for s in subfolders if not s.startswith((".", "__MACOSX")))
        relative = Path(folder).relative_to(root).as_posix()
        prefix = "" if relative == "." else relative + "/"
        for name in sorted(names):
            if not name.startswith("."):
                yield SourceFile(prefix + name, os.path.join(folder, name))


def find_audio(root: Path, flag: str) -> Found:
    if root.is_file():
        return Found([SourceFile(root.name, os.path.realpath(root))], Counter())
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
        raise InputError(
            f"{root} has no audio files (WAV, FLAC, Ogg, Opus, MP3 or AIFF), in it or below it"
            f"{f', only {others}' if others else ''}. Point {flag} at your recordings."
        )
    return found


def describe_passed_over(passed_over: Counter[str]) -> str:
    """The likes of "90 .txt files, 1 .csv file", or nothing."""
    phrases = []
    for kind, files in (+passed_over).most_common():
        if kind == _OUR_FOLDERS:
            phrases.append(f"{count(files, 'file')} in {kind}")
        else:
            phrases.append(count(files, f"{printable(kind) or 'extensionless'} file"))
    return listing(phrases, most=12)
