"""Refinement: bringing audio's spectrum back to the mels that it was made from, keeping its phase.

Passes over a whole recording would each look a window further ahead. Here they are made hop by
hop, over the newest few frames alone, so the delay is short and no block boundary can matter.
"""

from __future__ import annotations

from typing import Callable

import numpy as np

from wavenet.audio.bands import Bands
from wavenet.audio.mel import filterbank, hann_window, padded, spectra_of_span
from wavenet.runtime.arithmetic import ceil_div
from wavenet.spec.mel_formats import MelSettings

_OPEN_FRAMES = 8  # How many can still change.
_FLOOR = 1e-5
_LEAST_OVERLAP = 0.5  # Where windows hardly overlap, their ends must not be amplified.


class Refiner:
    """Gives back the audio that it is given, at most `delay` samples later."""

    def __init__(
        self,
        settings: MelSettings,
        read_frames: Callable[[int, int], np.ndarray],
        passes: int,
        prime: np.ndarray,
    ) -> None:
        """Each frame is corrected `passes` times. The audio follows `prime`, which is kept."""
        self._settings = settings
        self._read_frames = read_frames
        self._bands = Bands(filterbank(settings))
        self._window = _synthesis_window(settings)
        # At each hop, a pass is made over each of these numbers of frames.
        sweeps = np.array_split(np.arange(passes), ceil_div(passes, _OPEN_FRAMES))
        self._depths = [len(sweep) for sweep in sweeps]
        self.delay = (self._depths[0] - 1) * settings.hop + settings.window

        self._audio = prime.astype(np.float64)
        self._offset = 0  # Of `_audio` in the recording.
        self._primed = self._given_back = len(prime)
        self._newest_frame = max(len(prime) - settings.window, 0) // settings.hop

    def add(self, audio: np.ndarray, is_last: bool) -> np.ndarray:
        """The samples that are now final."""
        settings = self._settings
        self._audio = np.append(self._audio, audio)
        length = self._offset + len(self._audio)
        frames = ceil_div(length, settings.hop)
        while True:
            oldest_frame = self._newest_frame + 1 - self._depths[0]
            still_open, needed = settings.span(oldest_frame, self._newest_frame + 1)
            if oldest_frame >= frames if is_last else needed > length:
                break
            for depth in self._depths:
                first = max(self._newest_frame + 1 - depth, 0)
                self._correct(first, min(self._newest_frame + 1, frames), length)
            self._newest_frame += 1

        still_open = length if is_last else int(np.clip(still_open, self._offset, length))
        final = self._audio[self._given_back - self._offset : still_open - self._offset]
        self._given_back += len(final)
        self._audio = self._audio[still_open - self._offset :]
        self._offset = still_open
        return np.clip(final, -1, 1).astype(np.float32)

    def _correct(self, first_frame: int, stop_frame: int, length: int) -> None:
        if first_frame >= stop_frame:
            return
        settings = self._settings
        start, stop = settings.span(first_frame, stop_frame)
        before = max(-start, 0)
        audio = self._audio[start + before - self._offset : stop - self._offset]
        spectra = spectra_of_span(padded(audio, before, max(stop - length, 0), settings), settings)
        mels = np.exp(settings.natural_logarithms(self._read_frames(first_frame, stop_frame)))
        gains = self._bands.gains_towards(mels, np.abs(spectra), _FLOOR)

        changes = np.fft.irfft((gains - 1) * spectra, settings.fft)[:, : settings.window]
        places = settings.hop * np.arange(len(changes))[:, None] + np.arange(settings.window)
        change = np.bincount(places.ravel(), (changes * self._window).ravel())
        if self._primed:  # Faded in, so that the join makes no click.
            change *= np.clip((np.arange(start, stop) - self._primed) / settings.hop, 0, 1)
        audio += change[before : before + len(audio)]


def _synthesis_window(settings: MelSettings) -> np.ndarray:
    """Overlapped and added under it, the analysis windows' frames give their audio again."""
    window = hann_window(settings)
    place_in_hop = np.arange(settings.window) % settings.hop
    overlap = np.bincount(place_in_hop, window**2)
    return window / np.maximum(overlap, _LEAST_OVERLAP)[place_in_hop]
