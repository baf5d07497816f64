"""Pitch read from log-mels, so that a vocoder needs nothing else.

The low bands are narrow enough to ripple with a voice's harmonics. The pitch is that of the
harmonic series whose ripple matches best.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Callable, NamedTuple

import numpy as np

from wavenet.audio.mel import band_edges, filterbank, hann_window
from wavenet.config.mel_formats import MelSettings
from wavenet.system.arrays import look_up, product

LOWEST, HIGHEST = 70.0, 500.0
DEEPEST = 55.0  # Of a voice that says text, whose pitch is tracked on the waveform.
CANDIDATES = np.geomspace(LOWEST, HIGHEST, 400)
VOICED = 0.6  # The least similarity, or autocorrelation, of a frame that has a pitch.
_ENVELOPE_HERTZ = 150  # Ripple is what remains after smoothing over about this much.
_RESOLVED_UP_TO = 1500
_OVERSAMPLING = 16
_NOISE_FLOOR = 0.03  # Relative to a harmonic.


class Pitch(NamedTuple):
    hertz: np.ndarray
    voicing: np.ndarray  # The similarity: near 1 in a vowel, and about 0.4 in noise.


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)


@lru_cache(maxsize=8)
def _templates(settings: MelSettings) -> tuple[np.ndarray, np.ndarray]:
    """Return two matrices: from log-mels to their ripple, and from that to each pitch's score."""
    centres = band_edges(settings)[1:-1]
    # The wider a band, the less it can tell two harmonics apart.
    weights = np.cos(np.pi / 2 * np.minimum(centres / _RESOLVED_UP_TO, 1)) ** 0.5
    ripple = (np.eye(len(centres)) - _smoothing(settings)) * weights
    return ripple, _unit(product(_mels_of_the_candidates(settings), ripple)).T.copy()


def _mels_of_the_candidates(settings: MelSettings) -> np.ndarray:
    """Return [candidates, bands]. Each harmonic is the window's spectrum, over a noise floor."""
    fine_size = _OVERSAMPLING * settings.fft
    lobe = np.abs(np.fft.rfft(hann_window(settings), fine_size))
    lobe_hertz = np.fft.rfftfreq(fine_size, 1 / settings.sample_rate)
    hertz = settings.bin_frequencies
    pitches = CANDIDATES[:, None]
    nearest_harmonic = pitches * np.maximum(np.rint(hertz / pitches), 1)
    spectra = np.interp(np.abs(hertz - nearest_harmonic), lobe_hertz, lobe)
    return np.log(product(spectra + _NOISE_FLOOR * lobe[0], filterbank(settings)) + 1e-9)


def pitch_similarities(
    mels: np.ndarray, settings: MelSettings, multiply: Callable[..., np.ndarray] = product
) -> np.ndarray:
    """Return [frames, candidates]: how like each pitch's harmonics a frame's ripple is."""
    ripple, templates = _templates(settings)
    return multiply(_unit(multiply(settings.natural_logarithms(mels), ripple)), templates)


def pitch_from_mels(mels: np.ndarray, settings: MelSettings) -> Pitch:
    similarity = pitch_similarities(mels, settings)
    return Pitch(CANDIDATES[similarity.argmax(axis=1)], similarity.max(axis=1))


def bridged_pitch(mels: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames] of log pitch, without stray frames, and going on through unvoiced ones."""
    hertz, voicing = pitch_from_mels(mels, settings)
    return bridged(hertz, voicing >= min(VOICED, voicing.max()), neighbours=2)


def bridged(hertz: np.ndarray, voiced: np.ndarray, neighbours: int) -> np.ndarray:
    """Return the log pitch of all frames, from a running median of the voiced ones' hertz."""
    frames, known = np.arange(len(voiced)), np.pad(hertz[voiced], neighbours, "reflect")
    around = np.arange(voiced.sum())[:, None] + np.arange(2 * neighbours + 1)
    return np.interp(frames, frames[voiced], np.log(np.median(known[around], axis=1)))


def harmonic_ripple(log_pitch: np.ndarray, settings: MelSettings) -> np.ndarray:
    """Return [frames, bands]: what the harmonics of each pitch add to a smooth log-mel frame.

    Under the lowest candidate, bands are too wide to show harmonics, so its ripple serves.
    """
    nearest = np.rint(np.interp(log_pitch, np.log(CANDIDATES), np.arange(len(CANDIDATES))))
    return look_up(nearest.astype(int), _ripples(settings))


@lru_cache(maxsize=8)
def _ripples(settings: MelSettings) -> np.ndarray:
    mels = _mels_of_the_candidates(settings)
    return (mels - product(mels, _smoothing(settings))).astype(np.float32)


def _smoothing(settings: MelSettings) -> np.ndarray:
    """Return the matrix from log-mels to their envelope."""
    centres = band_edges(settings)[1:-1]
    weights = np.exp(-0.5 * ((centres[:, None] - centres) / _ENVELOPE_HERTZ) ** 2)
    return weights / weights.sum(axis=0)
