"""A synthesised corpus: three instruments, of different register and timbre, that improvise."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, NamedTuple

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.config.settings import PathLike
from wavenet.data.cache import cache_folder
from wavenet.system.files import make_folder, replacing


class Instrument(NamedTuple):
    keynote: float  # Hz
    harmonics: tuple[float, ...]  # Amplitudes, from the fundamental up.
    slurred_notes: tuple[float, ...]  # Hz, in the first version of the corpus.


INSTRUMENTS = {
    "bass": Instrument(130.8, tuple(1 / k for k in range(1, 9)), (110.0, 123.5, 130.8)),
    "clarinet": Instrument(261.6, (1.0, 0.0, 0.6, 0.0, 0.35, 0.0, 0.15), (293.7, 329.6, 349.2)),
    "flute": Instrument(523.3, (1.0, 0.15), (784.0, 880.0, 987.8)),
}
_SAMPLE_RATE = 8000
_TAKES = 80
_NOTE_SAMPLES = 2000
_NOTES_IN_A_TUNE = 8
# A pentatonic scale in semitones, with the notes that may follow each.
_NEXT_NOTES = {0: (2, 4), 2: (0, 4), 4: (2, 7), 7: (4, 9), 9: (7, 4)}
_FADE = 1.8  # Nats, in the course of a note.


def _tune(instrument: Instrument, random: np.random.RandomState) -> np.ndarray:
    """The model remembers only 16 ms, so each note's fading tells it when the next is due."""
    notes = [random.choice(list(_NEXT_NOTES))]
    while len(notes) < _NOTES_IN_A_TUNE:
        notes.append(random.choice(_NEXT_NOTES[notes[-1]]))
    level = np.exp(-_FADE * np.arange(_NOTE_SAMPLES) / _NOTE_SAMPLES)
    pitches = instrument.keynote * 2 ** (np.array(notes) / 12)
    return np.concatenate([level * _played(instrument, [each], 0.015, random) for each in pitches])


def _two_slurred_notes(instrument: Instrument, random: np.random.RandomState) -> np.ndarray:
    return _played(instrument, random.choice(instrument.slurred_notes, 2), 0.004, random)


def _played(
    instrument: Instrument, pitches: Iterable[float], breath: float, random: np.random.RandomState
) -> np.ndarray:
    """The noise of the `breath` teaches the model to recover from its own imperfect samples."""
    phase = 2 * np.pi * np.cumsum(np.repeat([*pitches], _NOTE_SAMPLES)) / _SAMPLE_RATE
    tone = sum(level * np.sin(k * phase) for k, level in enumerate(instrument.harmonics, 1))
    return 0.5 * tone / np.abs(tone).max() + random.normal(0, breath, len(phase))


def demo_corpus(cache_dir: PathLike | None, stored_folder: PathLike | None = None) -> Path:
    """Write whichever files are missing, and return their folder.

    A run keeps to the version of the corpus that its `stored_folder` names.
    """
    version = 1 if Path(stored_folder or "").name == "demo-v1" else 2
    root = cache_folder(cache_dir).absolute() / f"demo-v{version}"
    play = _two_slurred_notes if version == 1 else _tune
    for number, (name, instrument) in enumerate(INSTRUMENTS.items()):
        for take in range(_TAKES):
            path = root / name / f"{name}-{take:02}.wav"
            if not path.exists():
                make_folder(path.parent, "Choose another with --cache_dir.")
                audio = play(instrument, np.random.RandomState([number, take]))
                with replacing(path) as file:
                    file.write(wav_bytes(audio, _SAMPLE_RATE, is_marked=False))
    return root
