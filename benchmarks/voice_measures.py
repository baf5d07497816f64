"""Measures of free generation that the product's own sound check does not make."""

from __future__ import annotations

from typing import Sequence

import librosa
import numpy as np

from benchmarks.copies import at_16_khz
from benchmarks.harness import run_in_peer_environment
from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MEL_FORMATS

Clips = Sequence[np.ndarray]

RATE = 22_050  # Of all clips here.
_MELS = MEL_FORMATS["hifigan"]
_SECOND = RATE // _MELS.hop
_CLOSE_SEMITONES = 0.2  # So noise has 40% of its energy that close to a key.
_KEY_HERTZ = (100, 4_200)


def levelled_mels(audio: np.ndarray) -> np.ndarray:
    """[frames, bands], at one RMS."""
    return log_mels([audio * (0.05 / audio.std())], _MELS)


def distance_to_nearest_second(clips: Clips, training: Clips) -> float:
    """The RMS difference of log-mels from the nearest second, as a mean over the clips' seconds."""
    known = np.concatenate([levelled_mels(audio) for audio in training])
    centre = known.mean(axis=0)
    known -= centre
    starts = len(known) - _SECOND + 1
    squares = np.convolve((known**2).sum(axis=1, dtype=np.float64), np.ones(_SECOND), "valid")
    distances = []
    for mels in (levelled_mels(audio) - centre for audio in clips):
        for second in mels[: len(mels) // _SECOND * _SECOND].reshape(-1, _SECOND, _MELS.bands):
            products = sum(row[t : t + starts] for t, row in enumerate(second @ known.T))
            nearest = (squares - 2 * products).min() + (second**2).sum()
            distances.append(np.sqrt(max(nearest, 0) / second.size))
    return float(np.mean(distances))


def digits_heard(clips: Clips) -> list[int]:
    np.savez("clips.npz", *(at_16_khz(audio, RATE) for audio in clips))
    return list(run_in_peer_environment("whisper_digits.py", "clips.npz").values())


def share_close_to_keys(clips: Clips) -> float:
    """Of the energy in the range of a piano's melodies, with each clip counting alike."""
    hertz = librosa.fft_frequencies(sr=RATE, n_fft=8_192)
    is_in_range = (hertz > _KEY_HERTZ[0]) & (hertz < _KEY_HERTZ[1])
    semitones = librosa.hz_to_midi(hertz[is_in_range])
    is_close = np.abs(semitones - np.rint(semitones)) < _CLOSE_SEMITONES
    spectra = ((np.abs(librosa.stft(a, n_fft=8_192)) ** 2).sum(axis=1)[is_in_range] for a in clips)
    return float(np.mean([energy[is_close].sum() / energy.sum() for energy in spectra]))


def onsets_a_second(clips: Clips) -> float:
    onsets = sum(len(librosa.onset.onset_detect(y=audio, sr=RATE)) for audio in clips)
    return onsets * RATE / sum(map(len, clips))


def level_range(audio: np.ndarray) -> float:
    """The decibels between the loudest and the quietest ten seconds."""
    parts = np.array_split(audio, round(len(audio) / RATE / 10))
    return float(np.ptp([20 * np.log10(part.std()) for part in parts]))
