"""The standard splits of the benchmarks' audio, as folders of links."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np
import soundfile

_AUDIO_SUFFIXES = (".wav", ".flac")


class Split(NamedTuple):
    training: Path
    held_out: Path


def _recordings(folder: Path) -> list[Path]:
    found = [path for path in folder.rglob("*") if path.suffix in _AUDIO_SUFFIXES]
    if not found:
        raise SystemExit(f"There is no audio in {folder}.")
    return sorted(found, key=lambda path: path.name)


# The ARCTIC prompts have no question marks. These prompts are questions, as model-labelled from
# their words alone.
_QUESTIONS = """
a0005 a0042 a0071 a0072 a0080 a0081 a0098 a0109 a0116 a0155 a0158 a0184 a0207 a0222 a0230 a0236
a0350 a0379 a0435 a0500 a0533 a0549 b0033 b0065 b0069 b0129 b0145 b0196 b0231 b0269 b0297 b0300
b0336 b0343 b0348 b0351 b0381 b0400 b0406 b0410 b0435 b0486 b0507 b0511 b0536 b0537
"""


def transcripts(corpus: Path) -> dict[str, str]:
    rows = (corpus / "metadata.csv").read_text(encoding="utf-8").splitlines()
    texts = {row.split("|")[0]: row.split("|")[-1] for row in rows}
    questions = texts.keys() & {f"arctic_{name}" for name in _QUESTIONS.split()}
    return {**texts, **{name: texts[name].rstrip(".") + "?" for name in questions}}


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


class Reader(NamedTuple):
    """A corpus with transcripts. A voice is scored on `report`, and tuned on `tuning`."""

    training: Path  # A folder with its `metadata.csv`.
    report: dict[Path, str]  # The text of each recording.
    tuning: dict[Path, str]


# By each reader's name: the corpus, the clips that are held out, the minutes of training audio
# that are kept, and the factor that scales its pitch and speed.
READERS = {
    "kathleen": ("kathleen", 80, None, 1.0),
    "bdl": ("bdl", 80, None, 1.0),
    "bdl_5m": ("bdl", 80, 5, 1.0),
    "bdl_deep": ("bdl", 80, None, 85 / 124),
    "ljspeech": ("ljspeech", 10, None, 1.0),
    "flemishguy": ("voices/flemishguy", 60, None, 1.0),
}
_MISREAD_BY_BDL = ("arctic_a0252", "arctic_b0515", "arctic_b0537")
_REPORTED = 60


def reader(audio: Path, name: str, work: Path) -> Reader:
    corpus, held_out, minutes, factor = READERS[name]
    texts = transcripts(audio / corpus)
    sources = _recordings(audio / corpus)
    sources = [path for path in sources if corpus != "bdl" or path.stem not in _MISREAD_BY_BDL]
    training, rest = sources[:-held_out], sources[-held_out:]
    if minutes:
        ends = np.cumsum([soundfile.info(path).duration for path in training])
        training = training[: np.searchsorted(ends, 60 * minutes)]

    def copied(paths: list[Path], part: str) -> dict[Path, str]:
        folder = work / name / part
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            if not (folder / path.name).exists():
                samples, rate = soundfile.read(path)
                soundfile.write(folder / path.name, samples, round(rate * factor))
        rows = "".join(f"{path.stem}|{texts[path.stem]}\n" for path in paths)
        (folder / "metadata.csv").write_text(rows, encoding="utf-8")
        return {folder / path.name: texts[path.stem] for path in paths}

    copied(training, "training")
    report, tuning = copied(rest[:_REPORTED], "report"), copied(rest[_REPORTED:], "tuning")
    return Reader(work / name / "training", report, tuning)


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
