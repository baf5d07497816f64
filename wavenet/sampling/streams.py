"""What a `Sampler` needs of an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from wavenet.features.frames import Track


class Conditioning(NamedTuple):
    """What one stream is conditioned on."""

    speaker_vector: np.ndarray | None
    track: Track | None


class Streams(ABC):
    """Waveforms in progress, each of which begins after silence. Arrays are [stream, time]."""

    @abstractmethod
    def feed(self, inputs: np.ndarray) -> None:
        """Advance over given network inputs."""

    @abstractmethod
    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        """Draw an amplitude for each random number, and feed it back."""
