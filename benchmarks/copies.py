"""Ways to make audio from a vocoder's mels, and the judges of what they make."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Mapping, Sequence

import librosa
import numpy as np
import soxr
from rapidfuzz.distance import Levenshtein

import wavenet
from benchmarks.harness import RATE, run_in_peer_environment
from wavenet.features.excitation import HEADROOM, Synthesis
from wavenet.features.frames import Track
from wavenet.features.refinement import Refiner

_NO_PRIME = np.zeros(0)


def network_alone(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    return vocoder.generate(condition=mels, seed=len(mels), refine=0, mel_format="own")


def refined(
    vocoder: wavenet.Sampler, mels: np.ndarray, audio: np.ndarray, passes: int | None = None
) -> np.ndarray:
    """What `generate` would make of this output of the network."""
    params = vocoder.params
    track = Track.from_array(params, mels)
    refiner = Refiner(params.mel_settings, track.rows, passes or params.refine, _NO_PRIME)
    return refiner.add(audio, is_last=True)


def filtered_noise(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    """White noise in the network's place."""
    params = vocoder.params
    noise = np.random.default_rng(0).normal(0, 1 / HEADROOM, len(mels) * params.hop_length)
    return Synthesis(params, Track.from_array(params, mels), _NO_PRIME).filter(noise)


def griffin_lim(vocoder: wavenet.Sampler, mels: np.ndarray) -> np.ndarray:
    """librosa's, with its default of 32 passes with momentum."""
    settings = vocoder.params.mel_settings
    magnitudes = librosa.feature.inverse.mel_to_stft(
        np.exp(mels).T, sr=settings.sample_rate, n_fft=settings.fft, power=1, fmax=settings.highest
    )
    copy = librosa.griffinlim(
        magnitudes, hop_length=settings.hop, win_length=settings.window, random_state=0
    )
    return np.pad(copy, (settings.hop // 2, 0))  # The frames are centred half a hop later.


def at_16_khz(audio: np.ndarray, rate: int) -> np.ndarray:
    return audio if rate == RATE else soxr.resample(audio, rate, RATE)


def distill_mos(rows: Mapping[str, Sequence[np.ndarray]], rate: int) -> dict[str, float]:
    """The mean of each row's clips."""
    clips = {
        f"{title} {index}": at_16_khz(audio, rate)
        for title, row in rows.items()
        for index, audio in enumerate(row)
    }
    np.savez("clips.npz", **clips)  # type: ignore[arg-type]
    scores = run_in_peer_environment("distill_mos.py", "clips.npz")
    return {
        title: float(np.mean([scores[f"{title} {index}"] for index in range(len(row))]))
        for title, row in rows.items()
    }


def word_errors(texts: Sequence[str], clips: Sequence[np.ndarray], rate: int) -> tuple[int, int]:
    """Whisper's errors in the clips of these texts, and the number of words."""
    numbered = {str(index): at_16_khz(audio, rate) for index, audio in enumerate(clips)}
    np.savez("clips.npz", **numbered)  # type: ignore[arg-type]
    Path("truths.json").write_text(json.dumps(dict(zip(numbered, texts))))
    truths, recognised = run_in_peer_environment("whisper.py", "clips.npz", "truths.json")
    errors = sum(Levenshtein.distance(truths[name], words) for name, words in recognised.items())
    return errors, sum(map(len, truths.values()))
