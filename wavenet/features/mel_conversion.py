"""Between spectra and mel bands, and from the mels of one format to those of another."""

from __future__ import annotations

import math
from typing import Callable, Iterable, Iterator, NamedTuple

import numpy as np

from wavenet.audio.mel import band_edges, filters_at
from wavenet.config.mel_formats import MelSettings
from wavenet.system.arrays import SlidingBuffer, product
from wavenet.system.compiling import entry_point

_FITTING_PASSES = 12
_TINY = 1e-30
_UNCOVERED = 0.1  # The spectrum outside the given bands falls to this, relative to the last band.
_FRAMES_AT_ONCE = 1024
_TAPS = np.arange(-1, 3)  # Of cubic interpolation, around the frame before.


class Bands(NamedTuple):
    """A filterbank without its zeros. Each field has a row for each bin."""

    lower: np.ndarray  # The first of its two bands.
    weights: np.ndarray  # In those two.
    shares: np.ndarray  # How much of each band's gain it takes.

    @classmethod
    def of(cls, filterbank: np.ndarray) -> Bands:
        """Compress a `filterbank` of [bins, bands]."""
        bins = np.arange(len(filterbank))
        covered = np.flatnonzero(filterbank.any(axis=1))
        # A bin that no filter covers goes with the nearest that one does.
        nearest = covered[np.searchsorted(covered[:-1], bins)]
        lower = (filterbank[nearest] > 0).argmax(axis=1)
        padded = np.pad(filterbank, [(0, 0), (0, 1)])
        weights = padded[bins[:, None], lower[:, None] + [0, 1]]
        return cls(lower, weights, weights[nearest] / weights[nearest].sum(axis=1, keepdims=True))

    def gains_towards(self, mels: np.ndarray, magnitudes: np.ndarray, floor: float) -> np.ndarray:
        """Return the [frames, bins] of gains that bring `magnitudes` closer to having `mels`."""
        if magnitudes.shape != (len(mels), len(self.lower)) or mels.shape[1] <= self.lower[-1]:
            raise ValueError("the mels and the magnitudes do not fit these bands")
        gains = np.empty(magnitudes.shape)
        _find_gains(*self, mels, magnitudes, floor, np.empty(mels.shape[1] + 1), gains)
        return gains


@entry_point
def _find_gains(
    lower: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    mels: np.ndarray,
    magnitudes: np.ndarray,
    floor: float,
    ratios: np.ndarray,
    gains: np.ndarray,
) -> None:
    for frame in range(len(mels)):
        ratios[:] = floor  # It holds the magnitudes' own mels first.
        for k in range(len(lower)):
            ratios[lower[k]] += weights[k, 0] * magnitudes[frame, k]
            ratios[lower[k] + 1] += weights[k, 1] * magnitudes[frame, k]
        for band in range(mels.shape[1]):
            ratios[band] = (mels[frame, band] + floor) / ratios[band]
        for k in range(len(lower)):
            gains[frame, k] = shares[k, 0] * ratios[lower[k]] + shares[k, 1] * ratios[lower[k] + 1]


class MelConversion:
    """Finds a spectrum that has each given frame's mels, filters it anew, and resamples time."""

    def __init__(self, source: MelSettings, target: MelSettings) -> None:
        self._source = source
        self._target = target
        # In given frames.
        self._step = (target.hop * source.sample_rate) / (source.hop * target.sample_rate)
        bin_width = source.sample_rate / source.fft
        hertz = np.arange(0, max(source.highest, target.highest) + bin_width, bin_width)
        self._source_bands = Bands.of(filters_at(hertz, source))
        self._target_filters = filters_at(hertz, target) * _level(target) / _level(source)
        lowest, first_peak, *_, last_peak, highest = band_edges(source)
        corners = [2 * lowest - first_peak, lowest, highest, 2 * highest - last_peak]
        self._first_guess = np.interp(hertz, corners, [_UNCOVERED, 1, 1, _UNCOVERED])

    def length(self, given: int) -> int:
        """Count the converted frames. Those given fix a length only to a hop: take the middle."""
        is_rounded_down = self._source.is_reflected and not self._source.is_centred
        hops = given + (0.5 if is_rounded_down else -0.5)
        return max(math.ceil(hops / self._step - 0.5), 1)

    def between(
        self, read: Callable[[int, int], np.ndarray], given: int, frames: range
    ) -> np.ndarray:
        """Return some converted [frames, bands]. `read` gives any stretch of the `given`."""
        places = self._source_positions(np.arange(frames.start, frames.stop))
        before = np.floor(places).astype(int)
        taps = np.clip(before[:, None] + _TAPS, 0, given - 1)
        first = taps.min()
        # Roots, between logarithms, which ring after silence, and magnitudes, which smear onsets.
        roots = np.sqrt(self._refiltered(read(first, taps.max() + 1)))[taps - first]
        between = (roots * _cubic_weights(places - before)[:, :, None]).sum(axis=1)
        return self._target.frames_of_magnitudes(np.maximum(between, roots.min(axis=1)) ** 2)

    def convert_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield converted [frames, bands], each frame as soon as the ones around it have come."""
        given = SlidingBuffer(np.zeros((0, self._source.bands)))
        done = 0
        for block in blocks:
            for first in range(0, len(block), _FRAMES_AT_ONCE):
                given.forget_before(given.length - 2 * len(_TAPS) - math.ceil(self._step))
                given.append(block[first : first + _FRAMES_AT_ONCE])
                places = self._source_positions(np.arange(done, self.length(given.length)))
                ready = done + int((places + _TAPS[-1] < given.length).sum())
                if ready > done:
                    yield self.between(given.read, given.length, range(done, ready))
                    done = ready
        if given.length and done < self.length(given.length):
            yield self.between(given.read, given.length, range(done, self.length(given.length)))

    def _source_positions(self, frames: np.ndarray) -> np.ndarray:
        return (frames + self._target.first_centre) * self._step - self._source.first_centre

    def _refiltered(self, frames: np.ndarray) -> np.ndarray:
        mels = np.exp(self._source.natural_logarithms(frames))
        spectra = np.tile(self._first_guess, (len(frames), 1))
        for _ in range(_FITTING_PASSES):
            spectra *= self._source_bands.gains_towards(mels, spectra, _TINY)
        return product(spectra, self._target_filters)


def _level(settings: MelSettings) -> float:
    """Return what a steady noise's mels are proportional to, besides their filters."""
    return settings.fft * math.sqrt(settings.window / settings.sample_rate)


def _cubic_weights(shares: np.ndarray) -> np.ndarray:
    """Return Keys' kernel as [frames, taps], for places this far from one frame to the next."""
    distances = np.abs(shares[:, None] - _TAPS)
    near = np.polyval([1.5, -2.5, 0, 1], distances)
    far = np.polyval([-0.5, 2.5, -4, 2], distances)
    return np.where(distances <= 1, near, far)
