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


def transcripts(corpus: Path) -> dict[str, str]:
    rows = (corpus / "metadata.csv").read_text().splitlines()
    return {row.split("|")[0]: row.split("|")[-1] for row in rows}


def _last_two_of_each_speaker(recordings: list[Path]) -> list[Path]:
    speakers = sorted({path.name[:4] for path in recordings})
    by_speaker = [[path for path in recordings if path.name[:4] == name] for name in speakers]
    return [path for clips in by_speaker for path in clips[-2:]]


def _last_ten(recordings: list[Path]) -> list[Path]:
    return recordings[-10:]


def _last_forty(recordings: list[Path]) -> list[Path]:
    return recordings[-40:]


def _first_five_takes(recordings: list[Path]) -> list[Path]:
    return [path for path in recordings if int(path.stem.split("_")[2]) < 5]


def _highest_twenty_readers(recordings: list[Path]) -> list[Path]:
    return sorted(recordings, key=lambda path: int(path.name.split("-")[0]))[-20:]


_HELD_OUT: dict[str, Callable[[list[Path]], list[Path]]] = {
    "vctk": _last_two_of_each_speaker,
    "ljspeech": _last_ten,
    "librispeech": _highest_twenty_readers,
}
# Of the corpora that no vocoder is trained on.
_ALSO_HELD_OUT: dict[str, Callable[[list[Path]], list[Path]]] = {
    "kathleen": _last_forty,
    "digits": _first_five_takes,
    "piano": lambda recordings: recordings[-1:],
}


def split(audio: Path, name: str, work: Path) -> Split:
    """Split `audio/name`."""
    everything = _recordings(audio / name)
    held_out = {**_HELD_OUT, **_ALSO_HELD_OUT}[name](everything)
    training = [path for path in everything if path not in held_out]

    root = work / name
    folders = Split(root / "training", root / "held_out")
    for folder, recordings in zip(folders, (training, held_out)):
        folder.mkdir(parents=True, exist_ok=True)
        for path in recordings:
            if not (folder / path.name).exists():
                (folder / path.name).symlink_to(path.resolve())
    return folders


# Of the voices that no model is trained on.
_UNSEEN_STUDIO_SPEAKERS = ("p243", "p244", "p254", "p258", "p301")


def unseen_voices(audio: Path) -> dict[str, list[Path]]:
    studio = _recordings(audio / "voices" / "vctk")
    return {
        "librispeech": _highest_twenty_readers(_recordings(audio / "librispeech")),
        "libritts": _recordings(audio / "voices" / "libritts"),
        "vctk": [path for path in studio if path.name[:4] in _UNSEEN_STUDIO_SPEAKERS],
    }


def scored_sets(audio: Path) -> dict[str, list[Path]]:
    return {"ljspeech": _last_ten(_recordings(audio / "ljspeech")), **unseen_voices(audio)}


def many_voices(audio: Path, work: Path) -> Split:
    """What `anyvoice` is trained on, and the voices that its settings are tuned on.

    Neither has any of the standard held-out audio.
    """
    left_out = {path for paths in unseen_voices(audio).values() for path in paths}
    for name, held_out_of in _HELD_OUT.items():
        left_out.update(held_out_of(_recordings(audio / name)))

    def usable(name: str) -> list[Path]:
        return [path for path in _recordings(audio / name) if path not in left_out]

    tuning = _highest_twenty_readers(usable("librispeech"))[-4:] + usable("voices/vctk")[::3]
    everything = [path for name in (*_HELD_OUT, "voices") for path in usable(name)]
    folders = Split(work / "voices" / "training", work / "voices" / "tuning")
    for path in everything:
        link = (folders.held_out if path in tuning else folders.training) / path.relative_to(audio)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.symlink_to(path.resolve())
    return folders
