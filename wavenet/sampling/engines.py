"""Engines run the network for a `Sampler`. This one is the compiled kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Sequence

import numpy as np

from wavenet.sampling import kernel
from wavenet.sampling.layout import PackedModel


class Streams(ABC):
    """Waveforms in progress, each of which has so far heard silence. Arrays are [stream, time]."""

    @abstractmethod
    def hear(self, inputs: np.ndarray) -> None: ...

    @abstractmethod
    def draw(self, uniforms: np.ndarray, temperature: float) -> np.ndarray:
        """Draw a code for each random number, and hear it."""


class CompiledStreams(Streams):
    def __init__(self, model: PackedModel, conditions: Sequence[np.ndarray | None]) -> None:
        self._network = model.network
        self._state = model.new_state(conditions)
        self._no_inputs = np.zeros((len(conditions), 0), np.float32)
        self._no_uniforms = np.zeros((len(conditions), 0))

    def _advance(
        self, inputs: np.ndarray, levels: int, uniforms: np.ndarray, temperature: float
    ) -> tuple[np.ndarray, np.ndarray]:
        logits = np.empty((*inputs.shape, levels), np.float32)
        codes = np.empty(uniforms.shape, np.int32)
        kernel.advance(self._network, self._state, inputs, logits, uniforms, temperature, codes)
        return logits, codes

    def hear(self, inputs: np.ndarray) -> None:
        self._advance(inputs, 0, self._no_uniforms, 0.0)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Hear `inputs`, and return the logits with which each was expected."""
        return self._advance(inputs, len(self._network.feedback), self._no_uniforms, 0.0)[0]

    def draw(self, uniforms: np.ndarray, temperature: float) -> np.ndarray:
        return self._advance(self._no_inputs, 0, uniforms, temperature)[1]
