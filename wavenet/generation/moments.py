"""Streams that Python advances one moment at a time: all frames, and samples from the graph."""

from __future__ import annotations

from abc import abstractmethod
from typing import Callable, Mapping

import numpy as np

from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.config.params import ModelParams
from wavenet.generation.kernel.drawing import draw_gaussian_mixtures, draw_sample, pack_head
from wavenet.generation.kernel.packing import network_inputs
from wavenet.generation.kernel.streams import Streams

# From each stream's newest input to its outputs, and to the factor of its temperature.
Advance = Callable[[np.ndarray], "tuple[np.ndarray, np.ndarray]"]


class MomentStreams(Streams):
    def __init__(self, advance: Advance, silence: np.ndarray) -> None:
        self._advance = advance
        self._newest = silence  # The network has not been given these inputs yet.

    def predict_next(self) -> np.ndarray:
        """Return the outputs for the next moment, as [stream, the head's width]."""
        return self._advance(self._newest)[0]

    def push(self, values: np.ndarray) -> None:
        """Say what each stream has at the moment that was last predicted."""
        self._newest = values

    def feed(self, inputs: np.ndarray) -> None:
        for values in inputs.swapaxes(0, 1):
            self.predict_next()
            self.push(values)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        outputs = []
        for values in inputs.swapaxes(0, 1):
            outputs.append(self.predict_next().copy())
            self.push(values)
        return np.stack(outputs, axis=1)

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        drawn, inputs = np.empty((2, *uniforms.shape), np.float32)
        for time in range(uniforms.shape[1]):
            for stream, (outputs, factor) in enumerate(zip(*self._advance(self._newest))):
                own = (stream, time)
                drawn[own], inputs[own] = self._draw(
                    outputs, temperature * factor, top_p, uniforms[own]
                )
            self.push(inputs[:, time])
        return drawn

    @abstractmethod
    def _draw(
        self, outputs: np.ndarray, temperature: float, top_p: float, uniform: np.ndarray
    ) -> tuple:
        """Return one stream's next value, and that value as `push` takes it."""


class SampleStreams(MomentStreams):
    def __init__(self, advance: Advance, streams: int, params: ModelParams) -> None:
        super().__init__(advance, network_inputs(np.zeros(streams), params))
        self._head = pack_head(params)
        self._masses = np.empty(self._head.choices)

    def _draw(
        self, outputs: np.ndarray, temperature: float, top_p: float, uniform: np.ndarray
    ) -> tuple:
        return draw_sample(self._head, outputs, temperature, top_p, uniform, self._masses)


class FrameStreams(MomentStreams):
    """Its arrays are [stream, time, channel], in the user's units. Silence is the mean frame."""

    def __init__(
        self, advance: Advance, streams: int, params: ModelParams, weights: Mapping[str, np.ndarray]
    ) -> None:
        super().__init__(advance, np.zeros((streams, params.target_channels), np.float32))
        self._mean = weights[TARGET_MEAN]
        self._varies = weights[TARGET_LOG_DEVIATION] > CONSTANT
        self._deviation = np.exp(weights[TARGET_LOG_DEVIATION]) * self._varies
        self._masses = np.empty(params.mixture_components)

    def push(self, values: np.ndarray) -> None:
        np.divide(values - self._mean, self._deviation, out=self._newest, where=self._varies)

    def _draw(
        self, outputs: np.ndarray, temperature: float, top_p: float, uniform: np.ndarray
    ) -> tuple:
        scores = np.empty(len(self._mean))
        draw_gaussian_mixtures(outputs, temperature, top_p, uniform, self._masses, scores)
        frame = self._mean + self._deviation * scores
        return frame, frame
