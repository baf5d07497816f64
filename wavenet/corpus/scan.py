"""Finding the audio files under a folder."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from wavenet.errors import InputError, printable

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".m4a", ".m4b", ".aac", ".wma", ".mka", ".amr", ".ape", ".wv"),  # These need ffmpeg.
)


@dataclass(frozen=True)
class SourceFile:
    name: str  # Relative to the corpus, with forward slashes: the same wherever that moves.
    path: str


def is_audio_name(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def _warn(error: OSError) -> None:
    log.warning(f"skipped the folder {printable(str(error.filename))}: {error.strerror}")


def walk_files(root: str) -> Iterator[SourceFile]:
    """Every visible file, in a fixed order. Links are followed, into each folder once."""
    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=_warn, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(s for s in subfolders if not s.startswith((".", "__MACOSX")))
        relative = Path(folder).relative_to(root).as_posix()
        prefix = "" if relative == "." else relative + "/"
        for name in sorted(names):
            if not name.startswith("."):
                yield SourceFile(prefix + name, os.path.join(folder, name))


def find_audio(root: Path, flag: str) -> list[SourceFile]:
    if root.is_file():
        return [SourceFile(root.name, os.path.realpath(root))]
    if not root.is_dir():
        raise InputError(
            f"there is no folder {root}. Point {flag} at your recordings, "
            "or try `wavenet train --demo`."
        )
    files = [f for f in walk_files(os.path.realpath(root)) if is_audio_name(f.name)]
    if not files:
        raise InputError(
            f"{root} has no audio files (WAV, FLAC, Ogg, Opus, MP3 or AIFF), in it or below it. "
            f"Point {flag} at your recordings."
        )
    return files
