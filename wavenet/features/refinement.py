"""Refinement: bringing audio's spectrum back to the mels that it was made from, keeping its phase.

Passes over a whole recording would each look a window further ahead. Here they are made hop by
hop, over the newest few frames alone, so the delay is short and no block boundary can matter.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from wavenet.audio.mel import filterbank, hann_window, padded
from wavenet.audio.stft import synthesis_window
from wavenet.config.mel_formats import MelSettings
from wavenet.features.mel_conversion import Bands
from wavenet.system.arrays import SlidingBuffer, ceil_div
from wavenet.system.compiling import entry_point

_OPEN_FRAMES = 12  # How many can still change.
_MOMENTUM = 0.95
_STEP_SIZE = 1.25  # With that momentum, it would diverge above 4 / 3.
_FLOOR = 1e-5


class Refiner:
    """Gives back the audio that it is given, at most `delay` samples later."""

    def __init__(
        self,
        settings: MelSettings,
        read_frames: Callable[[int, int], np.ndarray],
        passes: int,
        prime: np.ndarray,
    ) -> None:
        """Each frame is corrected about `passes` times. The `prime` before it is kept."""
        self._settings = settings
        self._read_frames = read_frames
        self._bands = Bands.of(filterbank(settings))
        self._window = synthesis_window(hann_window(settings), settings.hop)
        self._passes_per_hop = ceil_div(passes, _OPEN_FRAMES)
        self._open_frames = ceil_div(passes, self._passes_per_hop)
        self.delay = (self._open_frames - 1) * settings.hop + settings.window
        # Along the open frames. A sample comes to rest before it is given back.
        windows = np.arange(self.delay) / settings.window
        self._freedom = np.interp(windows, [0, 0.5], [0, _STEP_SIZE])
        self._momentum = np.interp(windows, [0.25, 1.25], [0, _MOMENTUM])

        self._audio = SlidingBuffer(prime.astype(np.float64))
        self._velocity = np.zeros(self.delay)  # Of each sample under the open frames.
        self._primed = self._given_back = len(prime)
        self._newest_frame = max(len(prime) - settings.window, 0) // settings.hop

    def add(self, audio: np.ndarray, is_last: bool) -> np.ndarray:
        """Take more audio, and return the samples that are now final."""
        settings = self._settings
        self._audio.append(audio)
        length = self._audio.length
        frames = ceil_div(length, settings.hop)
        while True:
            oldest_frame = self._newest_frame + 1 - self._open_frames
            still_open, needed = settings.span(oldest_frame, self._newest_frame + 1)
            if oldest_frame >= frames if is_last else needed > length:
                break
            self._correct(oldest_frame, frames, length)
            self._newest_frame += 1

        still_open = length if is_last else int(np.clip(still_open, self._audio.start, length))
        final = self._audio.read(self._given_back, still_open)
        self._given_back += len(final)
        self._audio.forget_before(still_open)
        return np.clip(final, -1, 1).astype(np.float32)

    def _correct(self, oldest_frame: int, frames: int, length: int) -> None:
        """Make one hop's passes over those of the open frames that the recording has."""
        settings = self._settings
        self._velocity = np.pad(self._velocity[settings.hop :], (0, settings.hop))
        first = max(oldest_frame, 0)
        last = min(self._newest_frame, frames - 1)
        mels = np.exp(settings.natural_logarithms(self._read_frames(first, last + 1)))

        start, stop = settings.span(first, last + 1)
        before = max(-start, 0)
        audio = self._audio.read(start + before, stop)
        skipped = (first - oldest_frame) * settings.hop + before
        own = slice(skipped, skipped + len(audio))
        freedom = self._freedom[own]
        if self._primed:  # Changes fade in, so that the join makes no click.
            places = start + before + np.arange(len(audio))
            freedom = freedom * np.clip((places - self._primed) / settings.hop, 0, 1)

        windows = np.empty((len(mels), settings.window))
        for _ in range(self._passes_per_hop):
            whole = padded(audio, before, max(stop - length, 0), settings)
            _cut_windows(whole, hann_window(settings), settings.hop, windows)
            spectra = np.fft.rfft(windows, settings.fft)
            gains = self._bands.gains_towards(mels, np.abs(spectra), _FLOOR)
            corrections = np.fft.irfft((gains - 1) * spectra, settings.fft)
            change = np.zeros(len(whole))
            _overlap_and_add(corrections, self._window, settings.hop, change)
            _step(
                audio,
                freedom * change[before : before + len(audio)],
                self._velocity[own],
                self._momentum[own],
            )


@entry_point
def _cut_windows(audio: np.ndarray, window: np.ndarray, hop: int, frames: np.ndarray) -> None:
    for frame in range(len(frames)):
        samples = audio[frame * hop :]
        for t in range(len(window)):
            frames[frame, t] = window[t] * samples[t]


@entry_point
def _overlap_and_add(frames: np.ndarray, window: np.ndarray, hop: int, audio: np.ndarray) -> None:
    for frame in range(len(frames)):
        samples = audio[frame * hop :]
        for t in range(len(window)):
            samples[t] += window[t] * frames[frame, t]


@entry_point
def _step(
    audio: np.ndarray, change: np.ndarray, velocity: np.ndarray, momentum: np.ndarray
) -> None:
    """Apply a change with Nesterov's momentum, as fast Griffin-Lim does."""
    for t in range(len(audio)):
        velocity[t] = momentum[t] * velocity[t] + change[t]
        audio[t] += change[t] + momentum[t] * velocity[t]
