"""Log-mel frames. Frame k is centred on, and stands for, samples k x hop up to (k + 1) x hop.

The filters are librosa's defaults. They are built here because librosa takes seconds to import,
and because a stored model depends on their exact values.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Iterable, NamedTuple

import numpy as np

from wavenet.runtime.arithmetic import ceil_div

FLOOR = 1e-5
# Slaney's scale is linear up to a knee, and logarithmic above it.
_KNEE_HERTZ = 1000.0
_KNEE_MELS = 15.0
_LOG_STEP = math.log(6.4) / 27


class MelSettings(NamedTuple):
    sample_rate: int
    bands: int
    hop: int
    window: int
    fft: int
    lowest: float
    highest: float

    @property
    def bin_frequencies(self) -> np.ndarray:
        return np.fft.rfftfreq(self.fft, 1 / self.sample_rate)

    def span(self, first: int, stop: int) -> tuple[int, int]:
        """Start and stop of the samples that frames `first` to `stop` are computed from."""
        lead = (self.window - self.hop) // 2
        return first * self.hop - lead, (stop - 1) * self.hop - lead + self.window


def _in_mels(hertz: float) -> float:
    relative = hertz / _KNEE_HERTZ
    return min(relative, 1) * _KNEE_MELS + math.log(max(relative, 1)) / _LOG_STEP


def band_edges(settings: MelSettings) -> np.ndarray:
    """In hertz. Band i rises from edge i, peaks at i + 1 and ends at i + 2."""
    mels = np.linspace(_in_mels(settings.lowest), _in_mels(settings.highest), settings.bands + 2)
    above_knee = np.exp(_LOG_STEP * np.maximum(mels - _KNEE_MELS, 0))
    return _KNEE_HERTZ * np.minimum(mels / _KNEE_MELS, 1) * above_knee


@lru_cache(maxsize=8)
def filterbank(settings: MelSettings) -> np.ndarray:
    """[bins, bands]: triangles of equal area."""
    edges = band_edges(settings)
    hertz = settings.bin_frequencies
    triangles = [
        np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0])
        for i in range(settings.bands)
    ]
    return np.stack(triangles, axis=1)


def hann_window(settings: MelSettings) -> np.ndarray:
    return np.hanning(settings.window + 1)[:-1]


def log_mels_of_span(samples: np.ndarray, settings: MelSettings) -> np.ndarray:
    """[frames, bands], the natural logarithm of magnitudes, from the samples of a `span`."""
    starts = np.arange(0, len(samples) - settings.window + 1, settings.hop)
    windows = samples[starts[:, None] + np.arange(settings.window)] * hann_window(settings)
    magnitudes = np.abs(np.fft.rfft(windows, settings.fft))
    return np.log(np.maximum(product(magnitudes, filterbank(settings)), FLOOR)).astype(np.float32)


def log_mels(blocks: Iterable[np.ndarray], settings: MelSettings) -> np.ndarray:
    """A frame for each hop that the audio in `blocks` begins, with silence around it."""
    held = np.zeros(-settings.span(0, 1)[0], np.float32)  # The silence before the first frame.
    samples = 0
    frames = []
    for block in blocks:
        samples += len(block)
        for start in range(0, len(block), 2**16):
            held = np.append(held, block[start : start + 2**16])
            frames.append(log_mels_of_span(held, settings))
            held = held[len(frames[-1]) * settings.hop :]
    frames.append(log_mels_of_span(np.pad(held, (0, settings.window)), settings))
    return np.concatenate(frames)[: ceil_div(samples, settings.hop)]


def product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Without BLAS, whose threads fight training's, and whose sums vary with the row count."""
    return np.einsum("ij,jk->ik", rows, matrix)
