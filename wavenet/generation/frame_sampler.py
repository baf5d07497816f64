"""Generating frames: the compiled network, with a first layer and a draw for vectors."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from wavenet.config import checks
from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.config.settings import PathLike
from wavenet.errors import InputError
from wavenet.features.frame_arrays import checked_targets, read_targets
from wavenet.features.frames import Track
from wavenet.generation.kernel.drawing import draw_gaussian_mixtures
from wavenet.generation.kernel.packing import PackedModel
from wavenet.generation.kernel.stack import advance_from_first_layer
from wavenet.generation.kernel.streams import CompiledStreams, Conditioning
from wavenet.generation.sampler import Sampler
from wavenet.system.arrays import product
from wavenet.system.console import explained_if_slow


class FrameStreams(CompiledStreams):
    """Its arrays are [stream, time, channel], in the user's units."""

    def __init__(
        self,
        model: PackedModel,
        conditions: Sequence[Conditioning],
        statistics: Mapping[str, np.ndarray],
    ) -> None:
        super().__init__(model, conditions)
        params = model.params
        self._mean = statistics[TARGET_MEAN]
        self._varies = statistics[TARGET_LOG_DEVIATION] > CONSTANT
        self._deviation = np.exp(statistics[TARGET_LOG_DEVIATION]) * self._varies
        self._first_filter = np.vstack(list(model.network.first))
        # The first layer's inputs, as standard scores. Before the first frame they are the mean.
        shape = (len(conditions), params.input_width, params.target_channels)
        self._window = np.zeros(shape, np.float32)

    def feed(self, inputs: np.ndarray) -> None:
        for frames in inputs.swapaxes(0, 1):
            self._predict_next()
            self._push(frames)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        outputs = []
        for frames in inputs.swapaxes(0, 1):
            outputs.append(self._predict_next().copy())
            self._push(frames)
        return np.stack(outputs, axis=1)

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        drawn = np.empty(uniforms.shape, np.float32)
        scores = np.empty(self._params.target_channels)
        for time in range(uniforms.shape[1]):
            for stream, outputs in enumerate(self._predict_next()):
                own = uniforms[stream, time]
                draw_gaussian_mixtures(outputs, temperature, top_p, own, self._state.masses, scores)
                drawn[stream, time] = self._mean + self._deviation * scores
            self._push(drawn[:, time])
        return drawn

    def _predict_next(self) -> np.ndarray:
        """Return the outputs for the next frame, as [stream, the head's width]."""
        self._enter_next_frame()
        for residual, window in zip(self._state.residual, self._window):
            residual[:] = product(window.reshape(1, -1), self._first_filter)[0]
        advance_from_first_layer(self._network, self._state)
        return self._state.logits[:, : self._params.output_channels]

    def _push(self, frames: np.ndarray) -> None:
        self._window[:, :-1] = self._window[:, 1:]
        scores = self._window[:, -1]
        np.divide(frames - self._mean, self._deviation, out=scores, where=self._varies)


def compile_for_frames(model: PackedModel) -> None:
    with explained_if_slow("compiling the sampler, which happens once after an install"):
        advance_from_first_layer(model.network, model.new_state([None]))


class FrameSampler(Sampler):
    """A `Sampler` whose samples are frames: each of its arrays has a last axis of channels."""

    def save_audio(self, path: PathLike, audio: np.ndarray, sample_format: str = "int16") -> Path:
        raise InputError("this model predicts frames, not audio. Save them with numpy.save.")

    def _read_signal(self, path: Path) -> np.ndarray:
        return read_targets(str(path), self.params)

    def _signal(self, value: Any, name: str) -> np.ndarray:
        return checked_targets(checks.copied_array(value, name), self.params, name)

    def _inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        return audio

    def _reference_streams(self, conditions: Sequence[Conditioning]) -> CompiledStreams:
        return FrameStreams(self._model, conditions, self._statistics)

    def _start(self, conditions: Sequence[Conditioning]) -> CompiledStreams:
        compile_for_frames(self._model)
        return self._reference_streams(conditions)
