"""Between a recording and WORLD's F0 and frames."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import librosa
import numpy as np
import pyworld

RATE = 32_000
FRAME_SECONDS = 0.005
SPECTRUM_CHANNELS = 60  # At this rate, four bands of aperiodicity follow them.
_FFT = pyworld.get_cheaptrick_fft_size(RATE)


class Analysis(NamedTuple):
    f0: np.ndarray  # [frames], in hertz, and 0 where it is unvoiced.
    frames: np.ndarray  # [frames, 64]


def read_recording(path: Path) -> np.ndarray:
    return librosa.load(path, sr=RATE)[0].astype(np.float64)


def track_f0(audio: np.ndarray) -> np.ndarray:
    rough, times = pyworld.dio(audio, RATE, f0_ceil=1100, frame_period=1000 * FRAME_SECONDS)
    return pyworld.stonemask(audio, rough, times, RATE)


def analyse(audio: np.ndarray) -> Analysis:
    f0 = track_f0(audio)
    times = np.arange(len(f0)) * FRAME_SECONDS
    spectrum = pyworld.cheaptrick(audio, f0, times, RATE)
    aperiodicity = pyworld.d4c(audio, f0, times, RATE)
    frames = [
        pyworld.code_spectral_envelope(spectrum, RATE, SPECTRUM_CHANNELS),
        pyworld.code_aperiodicity(aperiodicity, RATE),
    ]
    return Analysis(f0, np.hstack(frames).astype(np.float32))


def power_spectrum(frames: np.ndarray) -> np.ndarray:
    """[frames, bins]"""
    coded = np.ascontiguousarray(frames[:, :SPECTRUM_CHANNELS], np.float64)
    return pyworld.decode_spectral_envelope(coded, RATE, _FFT)


def synthesise(f0: np.ndarray, frames: np.ndarray) -> np.ndarray:
    decibels = np.ascontiguousarray(np.minimum(frames[:, SPECTRUM_CHANNELS:], 0), np.float64)
    aperiodicity = pyworld.decode_aperiodicity(decibels, RATE, _FFT)
    return pyworld.synthesize(
        f0.astype(np.float64), power_spectrum(frames), aperiodicity, RATE, 1000 * FRAME_SECONDS
    )
