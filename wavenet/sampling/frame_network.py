"""The part of the network that runs once a frame. It is small enough for NumPy."""

from __future__ import annotations

from typing import Iterator, Mapping

import numpy as np

from wavenet.audio.mel import product
from wavenet.features.frames import Frames, Track
from wavenet.spec.params import ModelParams

# Under the first voicing a frame keeps its temperature, and over the second it is a vowel.
_UNVOICED = 0.5
_VOICED = 0.8


def temperature_factors(frames: Frames, params: ModelParams) -> np.ndarray:
    """Less randomness makes a vowel's pitch clearer, but would thin out a fricative."""
    voicing = frames.values[frames.neighbours : len(frames.values) - frames.neighbours, -1]
    return np.interp(voicing, [_UNVOICED, _VOICED], [1, params.voiced_temperature])


class FrameNetwork:
    def __init__(
        self, params: ModelParams, weights: Mapping[str, np.ndarray], projections: np.ndarray
    ) -> None:
        """`projections` is [layer, hidden channel, gate]."""
        self._params = params
        self._weights = weights
        self._layers = len(projections)
        self._projection = np.hstack(list(projections))

    def _gate_biases(self, frames: Frames) -> np.ndarray:
        """[frames, layer, gate]"""
        weights = self._weights
        count = len(frames.values) - 2 * frames.neighbours
        normalised = (frames.values - weights["mean"]) * np.exp(-weights["log_deviation"])
        taps = [normalised[tap : tap + count] for tap in range(len(weights["filter"]))]
        filtered = product(np.hstack(taps), np.vstack(list(weights["filter"])))
        hidden = np.tanh(filtered + weights.get("filter_bias", 0))
        return product(hidden, self._projection).reshape(count, self._layers, -1)

    def by_frame(self, track: Track) -> Iterator[tuple[np.ndarray, float]]:
        """For each frame, endlessly: what it adds to the gates, and its temperature factor."""
        start = 0
        samples = track.frames_at_once * self._params.condition_hop
        while True:
            frames = track.frames(start, start + samples)
            yield from zip(self._gate_biases(frames), temperature_factors(frames, self._params))
            start += samples
