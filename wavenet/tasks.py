"""Tasks: what a model predicts. The parameter `"target"` stores which one it is.

The reader asks the task for examples, the towers for a loss, and `wavenet.load` for a sampler.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Mapping

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.example import Example
from wavenet.data.kinds import AUDIO_EXAMPLES, FRAME_EXAMPLES, ExampleKind
from wavenet.runs.stored_model import StoredModel

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler
    from wavenet.model import SummedLoss, WaveNetModel
    from wavenet.network.layers import Shortcuts
    from wavenet.network.weights import Weights


class Task(ABC):
    examples: ExampleKind

    @abstractmethod
    def summed_loss(
        self, model: WaveNetModel, piece: Example, weights: Weights, shortcuts: Shortcuts
    ) -> SummedLoss:
        """A sum and its weight, so that the pieces of a step add up to the step."""

    @abstractmethod
    def sampler(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None,
        precision: str = "float32",
    ) -> Sampler:
        """What generates from these weights."""


class AudioTask(Task):
    """Predicting the next sample of a waveform, or of its excitation."""

    examples = AUDIO_EXAMPLES

    def summed_loss(
        self, model: WaveNetModel, piece: Example, weights: Weights, shortcuts: Shortcuts
    ) -> SummedLoss:
        return model.summed_loss(piece, weights, shortcuts)

    def sampler(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None,
        precision: str = "float32",
    ) -> Sampler:
        from wavenet.generation.sampler import Sampler  # A run starts without waiting for numba.

        return Sampler(architecture, weights, speakers, precision)


class FrameTask(Task):
    """Predicting the next frame of features."""

    examples = FRAME_EXAMPLES

    def summed_loss(
        self, model: WaveNetModel, piece: Example, weights: Weights, shortcuts: Shortcuts
    ) -> SummedLoss:
        # Both import TensorFlow, which generation does without.
        from wavenet.model import SummedLoss
        from wavenet.network.heads import Standardisation

        standardisation = Standardisation(weights)
        losses = model.piece_losses(standardisation.of_piece(piece), weights, shortcuts)
        return SummedLoss.of(standardisation.nats_a_value(losses), piece.length)

    def sampler(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None,
        precision: str = "float32",
    ) -> Sampler:
        from wavenet.generation.frame_sampler import FrameSampler

        return FrameSampler(architecture, weights, speakers, precision)


TASKS: dict[str, Task] = {"audio": AudioTask(), "npy": FrameTask()}


def task_of(params: ModelParams) -> Task:
    return TASKS[params.target]


def sampler_of(model: StoredModel, precision: str) -> Sampler:
    task = task_of(model.architecture.params)
    sampler = task.sampler(model.architecture, model.weights, model.speakers, precision)
    sampler.source = model.path
    return sampler
