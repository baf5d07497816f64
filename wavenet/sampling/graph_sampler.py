"""The slow reference behind `--fast_generation false`: the whole graph for every sample."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

import numpy as np

from wavenet.features.frames import Frames
from wavenet.model import WaveNetModel
from wavenet.runtime.tf_compat import tf
from wavenet.sampling.compiled.drawing import draw_sample, head_of
from wavenet.sampling.compiled.engines import Conditioning, Streams
from wavenet.sampling.frame_network import temperature_factors
from wavenet.sampling.sampler import Sampler
from wavenet.spec.architecture import EMBEDDING, Architecture
from wavenet.spec.params import ModelParams
from wavenet.spec.speakers import Speakers
from wavenet.storage.checkpoint import assign


class _GraphStreams(Streams):
    def __init__(
        self,
        predict: Callable[[np.ndarray, np.ndarray | None, Frames | None], np.ndarray],
        conditions: Sequence[Conditioning],
        params: ModelParams,
    ) -> None:
        self._predict, self._conditions, self._params = predict, conditions, params
        self._windows, self._time = np.zeros((len(conditions), 0), np.float32), 0

    def hear(self, inputs: np.ndarray) -> None:
        self._windows = np.hstack([self._windows, inputs])[:, -self._params.receptive_field :]
        self._time += inputs.shape[1]

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        params, head = self._params, head_of(self._params)
        drawn, inputs = np.empty((2, *uniforms.shape), np.float32)
        odds = np.empty(head.choices)
        for t in range(uniforms.shape[1]):
            for s, (vector, track) in enumerate(self._conditions):
                span = (self._time - params.receptive_field, self._time + 1)
                frames = track.frames(*span) if track else None
                factor = temperature_factors(frames, params)[-1] if frames else 1.0
                outputs = self._predict(self._windows[s], vector, frames)
                drawn[s, t], inputs[s, t] = draw_sample(
                    head, outputs, temperature * factor, top_p, uniforms[s, t], odds
                )
            self.hear(inputs[:, t : t + 1])
        return drawn


class GraphSampler(Sampler):
    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        super().__init__(architecture, weights, speakers, precision)
        channels = architecture.gc_channels
        with tf.Graph().as_default():
            # The Sampler looks speakers up, so the graph takes their vectors.
            model = WaveNetModel.from_architecture(Architecture(self.params, channels))
            self._window = tf.placeholder(tf.float32 if model.scalar_input else tf.int32, [None])
            self._vector = tf.placeholder(tf.float32, [channels]) if channels else None
            self._frames = model.frame_placeholders()
            self._logits = model.next_logits(self._window, self._vector, self._frames)
            self._session = tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True}))
        without_table = {name: value for name, value in weights.items() if name != EMBEDDING}
        assign(self._session, model.named_variables, without_table)

    def _predict(
        self, window: np.ndarray, vector: np.ndarray | None, frames: Frames | None
    ) -> np.ndarray:
        feed: dict[Any, Any] = {self._window: window}
        if vector is not None:
            feed[self._vector] = vector
        if frames is not None:
            feed[self._frames] = (frames.values[None], np.array([frames.offset]))
        return self._session.run(self._logits, feed)

    def _start(self, conditions: Sequence[Conditioning]) -> Streams:
        return _GraphStreams(self._predict, conditions, self.params)
