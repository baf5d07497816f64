"""The short-time Fourier transform of a whole clip, and its inverse, in float32."""

from __future__ import annotations

import numpy as np

from wavenet.system.arrays import ceil_div, pad_time

_MIN_OVERLAP = 0.5  # Where windows hardly overlap, their ends must not be amplified.


def synthesis_window(window: np.ndarray, hop: int) -> np.ndarray:
    """Return the window under which the analysed frames add up to their audio again."""
    place_in_hop = np.arange(len(window)) % hop
    overlap = np.bincount(place_in_hop, window**2)
    return window / np.maximum(overlap, _MIN_OVERLAP)[place_in_hop]


class Stft:
    """Frame k starts `lead` samples before sample k x hop. Beyond the clip is silence."""

    def __init__(self, window: int, hop: int, fft: int, lead: int) -> None:
        self.hop = hop
        self.window = np.hanning(window + 1)[:-1].astype(np.float32)
        self._synthesis = synthesis_window(self.window, hop).astype(np.float32)
        self._scaled = self.window * np.float32(fft**0.5)
        self._fft = fft
        self._lead = lead

    def spectra(self, audio: np.ndarray) -> np.ndarray:
        """Return [frames, bins], with a frame for each hop of [time]."""
        padded = pad_time(audio, self._lead, len(self.window))
        shape = (ceil_div(len(audio), self.hop), len(self.window))
        strides = (self.hop * padded.itemsize, padded.itemsize)
        frames = np.lib.stride_tricks.as_strided(padded, shape, strides)
        # With a norm, NumPy keeps to float32, which is several times as fast.
        return np.fft.rfft(frames * self._scaled, self._fft, norm="ortho")

    def audio(self, spectra: np.ndarray) -> np.ndarray:
        """Return [frames x hop] of audio for [frames, bins]."""
        size, hop = len(self.window), self.hop
        frames = np.fft.irfft(spectra, self._fft)[:, :size]
        frames *= self._synthesis
        hops = np.zeros((len(frames) + ceil_div(size, hop), hop), np.float32)
        for index, start in enumerate(range(0, size, hop)):
            part = frames[:, start : start + hop]
            hops[index : index + len(frames), : part.shape[1]] += part
        return hops.ravel()[self._lead :][: len(frames) * hop]
