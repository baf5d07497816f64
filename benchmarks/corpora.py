"""The standard splits of the benchmarks' audio, as folders of links."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, NamedTuple

_AUDIO_SUFFIXES = (".wav", ".flac")


class Split(NamedTuple):
    training: Path
    held_out: Path


def _recordings(folder: Path) -> list[Path]:
    found = [path for path in folder.rglob("*") if path.suffix in _AUDIO_SUFFIXES]
    if not found:
        raise SystemExit(f"There is no audio in {folder}.")
    return sorted(found, key=lambda path: path.name)


def _last_two_of_each_speaker(recordings: list[Path]) -> list[Path]:
    speakers = sorted({path.name[:4] for path in recordings})
    by_speaker = [[path for path in recordings if path.name[:4] == name] for name in speakers]
    return [path for clips in by_speaker for path in clips[-2:]]


def _last_ten(recordings: list[Path]) -> list[Path]:
    return recordings[-10:]


def _highest_twenty_readers(recordings: list[Path]) -> list[Path]:
    return sorted(recordings, key=lambda path: int(path.name.split("-")[0]))[-20:]


_HELD_OUT: dict[str, Callable[[list[Path]], list[Path]]] = {
    "vctk": _last_two_of_each_speaker,
    "ljspeech": _last_ten,
    "librispeech": _highest_twenty_readers,
}


def split(audio: Path, name: str, work: Path, tuning: bool = False) -> Split:
    """Split `audio/name`. For `tuning`, the training audio is split again by the same rule."""
    training = _recordings(audio / name)
    held_out: list[Path] = []
    for _ in range(2 if tuning else 1):
        held_out = _HELD_OUT[name](training)
        training = [path for path in training if path not in held_out]
    root = work / (f"{name}-tuning" if tuning else name)
    folders = Split(root / "training", root / "held_out")
    for folder, recordings in zip(folders, (training, held_out)):
        folder.mkdir(parents=True, exist_ok=True)
        for path in recordings:
            if not (folder / path.name).exists():
                (folder / path.name).symlink_to(path.resolve())
    return folders
