"""A synthesised corpus of three instruments that differ in both register and timbre."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavenet.audio.encode import wav_bytes
from wavenet.config.settings import PathLike
from wavenet.data.cache import cache_folder
from wavenet.system.files import make_folder, replacing


class Instrument(NamedTuple):
    notes: tuple[float, ...]  # Hz
    harmonics: tuple[float, ...]  # Amplitudes, from the fundamental up.


INSTRUMENTS = {
    "bass": Instrument((110.0, 123.5, 130.8), tuple(1 / k for k in range(1, 9))),
    "clarinet": Instrument((293.7, 329.6, 349.2), (1.0, 0.0, 0.6, 0.0, 0.35, 0.0, 0.15)),
    "flute": Instrument((784.0, 880.0, 987.8), (1.0, 0.15)),
}
_SAMPLE_RATE = 8000
_TAKES = 80
_NOTE_SAMPLES = 2000
_NOTES_PER_TAKE = 2


def _play(instrument: Instrument, random: np.random.RandomState) -> np.ndarray:
    """Play slurred notes without rests, so that a model of them never falls silent."""
    pitch = np.repeat(random.choice(instrument.notes, _NOTES_PER_TAKE), _NOTE_SAMPLES)
    phase = 2 * np.pi * np.cumsum(pitch) / _SAMPLE_RATE
    tone = sum(level * np.sin(k * phase) for k, level in enumerate(instrument.harmonics, 1))
    # Breath noise teaches the model to recover from its own imperfect samples.
    return 0.5 * tone / np.abs(tone).max() + random.normal(0, 0.004, len(phase))


def demo_corpus(cache_dir: PathLike | None) -> Path:
    """Write whichever files are missing, and return their folder."""
    root = cache_folder(cache_dir).absolute() / "demo-v1"
    for number, (name, instrument) in enumerate(INSTRUMENTS.items()):
        for take in range(_TAKES):
            path = root / name / f"{name}-{take:02}.wav"
            if not path.exists():
                make_folder(path.parent, "Choose another with --cache_dir.")
                audio = _play(instrument, np.random.RandomState([number, take]))
                with replacing(path) as file:
                    file.write(wav_bytes(audio, _SAMPLE_RATE, is_marked=False))
    return root
