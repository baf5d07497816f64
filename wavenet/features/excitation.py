"""Audio to the excitation that a network models, and back: by linear prediction or pre-emphasis.

The filter carries the spectrum and the level, so a network has only pitch and texture to learn.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wavenet.audio.mel import band_edges, filterbank, hann_window
from wavenet.config.mel_formats import MelSettings
from wavenet.config.params import ModelParams
from wavenet.features.frames import Track
from wavenet.system.arrays import product
from wavenet.system.compiling import entry_point

FILTERS_PER_FRAME = 4
HEADROOM = 12  # The excitation's RMS is about 1 / HEADROOM, so that its pulses stay under 1.
_NOISE_FLOOR = 1e-7  # Relative to the power. It keeps the equations well conditioned.

_EMPTY = 0.01  # The band's power in each hertz, relative to the power under it.
_TRANSITION = 1.05  # A resampler's filter has closed by this factor above the last mel.
_NOISE_LEVEL = 0.6 / HEADROOM  # Speech falls a little from the last mel upwards.


class Filters(NamedTuple):
    """Sample t is `coefficients[r] @ (x[t - order], ..., x[t - 1]) + gains[r] * excitation[t]`."""

    coefficients: np.ndarray
    gains: np.ndarray
    rows: np.ndarray  # r for each sample.


@lru_cache(maxsize=8)
def _autocorrelation_of_each_band(settings: MelSettings, order: int) -> np.ndarray:
    """Return [bands, lags], for a spectrum that is linear in power between bands' centres."""
    centres = band_edges(settings)[1:-1]
    hertz = settings.bin_frequencies
    shapes = np.stack([np.interp(hertz, centres, unit) for unit in np.eye(settings.bands)])
    power = 1 / (np.sum(hann_window(settings) ** 2) * filterbank(settings).sum(axis=0) ** 2)
    return np.fft.irfft(shapes * power[:, None], settings.fft)[:, : order + 1].copy()


@entry_point
def _levinson(correlations: np.ndarray, coefficients: np.ndarray, gains: np.ndarray) -> None:
    """Solve for each row's predictor, one lag at a time. Lag k is at `order - k`."""
    order = coefficients.shape[1]
    for row in range(len(gains)):
        correlation = correlations[row]
        predictor = coefficients[row]
        error = correlation[0] * (1 + _NOISE_FLOOR)
        for lag in range(1, order + 1):
            reflection = correlation[lag]
            for k in range(1, lag):
                reflection -= predictor[order - k] * correlation[lag - k]
            reflection /= error
            for k in range(1, lag // 2 + 1):
                at_k = predictor[order - k]
                mirrored = predictor[order - lag + k]
                predictor[order - k] = at_k - reflection * mirrored
                predictor[order - lag + k] = mirrored - reflection * at_k
            predictor[order - lag] = reflection
            error *= 1 - reflection**2
        gains[row] = HEADROOM * error**0.5


def filters_from_mels(mels: np.ndarray, settings: MelSettings, order: int) -> Filters:
    """Return the filters for the samples of `mels[1:-1]`, which lean towards the outer frames."""
    frames = len(mels) - 2
    mels = settings.natural_logarithms(mels)
    places = (np.arange(frames * FILTERS_PER_FRAME) + 0.5) / FILTERS_PER_FRAME
    centres = 1 - settings.first_centre + places  # Of the filters, as indices of `mels`.
    earlier = centres.astype(int)
    share = (centres % 1)[:, None]
    powers = np.exp(2 * ((1 - share) * mels[earlier] + share * mels[earlier + 1]))
    coefficients = np.zeros((len(centres), order))
    gains = np.zeros(len(centres))
    _levinson(product(powers, _autocorrelation_of_each_band(settings, order)), coefficients, gains)
    rows = np.arange(frames * settings.hop) * FILTERS_PER_FRAME // settings.hop
    return Filters(coefficients, gains, rows)


def emphasis_filters(strength: float, samples: int) -> Filters:
    """Return pre-emphasis as a fixed predictor of the first order."""
    return Filters(np.full((1, 1), strength), np.ones(1), np.zeros(samples, np.int64))


@entry_point
def _run(filters: Filters, audio: np.ndarray, excitation: np.ndarray, synthesise: bool) -> None:
    order = filters.coefficients.shape[1]
    for t in range(len(excitation)):
        row = filters.rows[t]
        predicted = 0.0
        for k in range(order):
            predicted += filters.coefficients[row, k] * audio[t + k]
        if synthesise:
            audio[t + order] = predicted + filters.gains[row] * excitation[t]
        else:
            excitation[t] = (audio[t + order] - predicted) / filters.gains[row]


def analyse(filters: Filters, audio: np.ndarray) -> np.ndarray:
    """Return the excitation of `audio[order:]`."""
    excitation = np.empty(len(filters.rows))
    if len(audio) != len(excitation) + filters.coefficients.shape[1]:
        raise ValueError("the audio and its filters differ in length")
    _run(filters, audio.astype(np.float64), excitation, False)
    return excitation.astype(np.float32)


def synthesise(filters: Filters, excitation: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Invert `analyse`: return the audio that follows the `order` samples in `past`."""
    if len(excitation) != len(filters.rows) or len(past) != filters.coefficients.shape[1]:
        raise ValueError("the excitation and its filters differ in length")
    audio = np.concatenate([past, np.empty(len(excitation))])
    _run(filters, audio, excitation.astype(np.float64), True)
    return audio[len(past) :]


def _filters(params: ModelParams, track: Track | None, start: int, samples: int) -> Filters:
    if track is None or not params.lpc_order:
        return emphasis_filters(params.pre_emphasis, samples)
    first, skipped = divmod(start, params.hop_length)
    mels = track.rows(first - 1, (start + samples) // params.hop_length + 2)
    filters = filters_from_mels(mels, params.mel_settings, params.lpc_order)
    return filters._replace(rows=filters.rows[skipped : skipped + samples])


def to_excitation(
    audio: np.ndarray, params: ModelParams, track: Track | None, start: int
) -> np.ndarray:
    """Return the excitation from the track's sample `start`. `audio` begins an order earlier."""
    if not params.filter_order:
        return audio
    filters = _filters(params, track, start, len(audio) - params.filter_order)
    return np.clip(analyse(filters, audio), -1, 1)


class Synthesis:
    """The inverse of `to_excitation`, block by block, after the audio in `prime`."""

    def __init__(self, params: ModelParams, track: Track | None, prime: np.ndarray) -> None:
        self._params = params
        self._track = track
        self._time = len(prime)
        self._past = np.pad(prime, (params.filter_order, 0))[len(prime) :]

    def filter(self, excitation: np.ndarray) -> np.ndarray:
        if not self._params.filter_order:
            return excitation
        filters = _filters(self._params, self._track, self._time, len(excitation))
        audio = synthesise(filters, excitation, self._past)
        self._past = np.append(self._past, audio)[len(audio) :]
        self._time += len(audio)
        # Only what leaves is clipped. Fed back, a clipped peak would make the filter howl.
        return np.clip(np.nan_to_num(audio), -1, 1).astype(np.float32)


def with_high_band(excitation: np.ndarray, params: ModelParams, seed: list[int]) -> np.ndarray:
    """Fill an empty band above the last mel with noise, which the filter then shapes."""
    size = 1 << len(excitation).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / params.sample_rate)
    powers = np.abs(np.fft.rfft(excitation * np.hanning(len(excitation)), size)) ** 2
    above = powers[hertz >= min(_TRANSITION * params.highest_mel, hertz[-1])]
    if above.mean() >= _EMPTY * powers[hertz <= params.highest_mel].mean():
        return excitation
    white = np.random.RandomState(seed).normal(0, _NOISE_LEVEL, size)
    noise = np.fft.irfft(np.fft.rfft(white) * (hertz > params.highest_mel))
    return np.clip(excitation + noise[: len(excitation)], -1, 1).astype(np.float32)
