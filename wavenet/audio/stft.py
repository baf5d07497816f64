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
        self._parts = [min(hop, window - start) for start in range(0, window, hop)]  # Of a frame.

    def spectra(self, audio: np.ndarray) -> np.ndarray:
        """Return [frames, bins], with a frame for each hop of [time]."""
        count, hop = ceil_div(audio.shape[0], self.hop), self.hop
        hops = pad_time(audio, self._lead, len(self.window) + hop)
        hops = hops[: (count + len(self._parts) - 1) * hop].reshape(-1, hop)
        frames = np.hstack([hops[at : at + count, :size] for at, size in enumerate(self._parts)])
        frames *= self._scaled
        # With a norm, NumPy keeps to float32, which is several times as fast.
        return np.fft.rfft(frames, self._fft, norm="ortho")

    def audio(self, spectra: np.ndarray) -> np.ndarray:
        """Return [frames x hop] of audio for [frames, bins]."""
        hop, parts = self.hop, len(self._parts)
        frames = np.fft.irfft(spectra, self._fft)[:, : len(self.window)]
        frames *= self._synthesis
        if len(self.window) % hop:
            frames = np.hstack([frames, np.zeros_like(frames[:, :1]) + np.zeros(hop, np.float32)])
        hops = pad_time(frames[:, :hop], 0, parts - 1)
        for at in range(1, parts):
            hops += pad_time(frames[:, at * hop : (at + 1) * hop], at, parts - 1 - at)
        audio = hops.ravel()[self._lead : self._lead + spectra.shape[0] * hop]
        return audio.astype(np.float32)  # NumPy 1 transforms in float64.
