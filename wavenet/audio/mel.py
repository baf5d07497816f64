"""Log-mel frames in any format. Frame k stands for samples k x hop up to (k + 1) x hop.

The filters are librosa's. They are built here because librosa takes seconds to import,
and because a stored model depends on their exact values.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Callable, Iterable

import numpy as np

from wavenet.config.mel_formats import MelSettings
from wavenet.system.arrays import SlidingBuffer

# Slaney's scale is linear up to a knee, and logarithmic above it.
_KNEE_HERTZ = 1000.0
_KNEE_MELS = 15.0
_LOG_STEP = math.log(6.4) / 27
_HTK_HERTZ = 700.0  # HTK's scale is the logarithm of the frequency plus this.
_SAMPLES_AT_ONCE = 2**16


def _in_mels(hertz: float) -> float:
    relative = hertz / _KNEE_HERTZ
    return min(relative, 1) * _KNEE_MELS + math.log(max(relative, 1)) / _LOG_STEP


def band_edges(settings: MelSettings) -> np.ndarray:
    """Return [bands + 2] in hertz. Band i rises from edge i, peaks at i + 1 and ends at i + 2."""
    if settings.is_htk:
        limits = (_HTK_HERTZ + settings.lowest, _HTK_HERTZ + settings.highest)
        return np.geomspace(*limits, settings.bands + 2) - _HTK_HERTZ
    mels = np.linspace(_in_mels(settings.lowest), _in_mels(settings.highest), settings.bands + 2)
    above_knee = np.exp(_LOG_STEP * np.maximum(mels - _KNEE_MELS, 0))
    return _KNEE_HERTZ * np.minimum(mels / _KNEE_MELS, 1) * above_knee


@lru_cache(maxsize=8)
def filterbank(settings: MelSettings) -> np.ndarray:
    """Return the triangular filters as [bins, bands]."""
    return filters_at(settings.bin_frequencies, settings)


@lru_cache(maxsize=8)
def _sparse_filterbank(settings: MelSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bins of one band after another, their weights, and where each band starts."""
    filters = filterbank(settings).T
    is_kept = filters > 0
    is_kept[:, 0] = True  # No band may be empty.
    bands, bins = np.nonzero(is_kept)
    return bins, filters[is_kept], np.searchsorted(bands, np.arange(settings.bands))


def filters_at(hertz: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return the filters' values at these frequencies, as [frequencies, bands]."""
    edges = band_edges(settings)
    peaks = np.ones(settings.bands) if settings.is_htk else 2 / (edges[2:] - edges[:-2])
    triangles = [np.interp(hertz, edges[i : i + 3], [0, peak, 0]) for i, peak in enumerate(peaks)]
    return np.stack(triangles, axis=1)


@lru_cache(maxsize=8)
def hann_window(settings: MelSettings) -> np.ndarray:
    return np.hanning(settings.window + 1)[:-1]


def rms_of_frames(frames: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return about the level of the audio of each of [frames, bands], by Parseval's theorem."""
    squares = np.exp(2 * settings.natural_logarithms(frames))
    return np.sqrt((squares * _power_in_each_band(settings)).sum(axis=-1))


@lru_cache(maxsize=8)
def _power_in_each_band(settings: MelSettings) -> np.ndarray:
    filters = filterbank(settings)
    # A band is its mean magnitude times its area, and stands for area / height bins.
    weights = 1 / np.maximum(filters.sum(axis=0) * filters.max(axis=0), 1e-9)
    return 2 * weights / (settings.fft * np.sum(hann_window(settings) ** 2))


def padded(audio: np.ndarray, before: int, after: int, settings: MelSettings) -> np.ndarray:
    """Pad audio with what the format puts beyond a recording's ends."""
    if not before and not after:
        return audio
    return np.pad(audio, (before, after), "reflect" if settings.is_reflected else "constant")


def log_mels_of_span(samples: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames, bands], from the samples of a `span`."""
    starts = np.arange(0, len(samples) - settings.window + 1, settings.hop)
    windows = samples[starts[:, None] + np.arange(settings.window)] * hann_window(settings)
    magnitudes = np.abs(np.fft.rfft(windows, settings.fft))
    if settings.added_power:
        magnitudes = np.sqrt(magnitudes**2 + settings.added_power)
    bins, weights, starts = _sparse_filterbank(settings)
    mels = np.add.reduceat(magnitudes[:, bins] * weights, starts, axis=1)
    return settings.frames_of_magnitudes(mels)


def log_mels_between(
    read: Callable[[int, int], np.ndarray], length: int, frames: range, settings: MelSettings
) -> np.ndarray:
    """Return some [frames, bands] of a recording of `length` samples, which `read` gives."""
    start, stop = settings.span(frames.start, frames.stop)
    # Near an end, a window more is read, for the mirror.
    first = max(start - (settings.window if stop > length else 0), 0)
    last = min(stop + (settings.window if start < 0 else 0), length)
    before = max(-start, 0)
    samples = padded(read(first, last), before, max(stop - length, 0), settings)
    return log_mels_of_span(samples[start - first + before :][: stop - start], settings)


def log_mels(blocks: Iterable[np.ndarray], settings: MelSettings) -> np.ndarray:
    """Return [frames, bands] for the audio in `blocks`, of which little is held at a time."""
    audio = SlidingBuffer(np.zeros(0, np.float32))
    frames = [np.zeros((0, settings.bands), np.float32)]
    done = 0
    for block in blocks:
        for start in range(0, len(block), _SAMPLES_AT_ONCE):
            audio.forget_before(audio.length - 4 * settings.window)
            audio.append(block[start : start + _SAMPLES_AT_ONCE])
            ready = range(done, (audio.length - settings.window) // settings.hop)
            if ready:
                frames.append(log_mels_between(audio.read, audio.length, ready, settings))
                done = ready.stop
    if audio.length:
        rest = range(done, settings.frame_count(audio.length))
        frames.append(log_mels_between(audio.read, audio.length, rest, settings))
    return np.concatenate(frames)
