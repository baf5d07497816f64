"""The slow reference behind `--fast_generation false`: the whole graph for every sample."""

from __future__ import annotations

from typing import Callable, Mapping, Sequence

import numpy as np

from wavenet.architecture import EMBEDDING, Architecture
from wavenet.checkpoint import assign
from wavenet.model import WaveNetModel
from wavenet.sampling.drawing import draw_code
from wavenet.sampling.engines import Streams
from wavenet.sampling.sampler import Sampler
from wavenet.speakers import Speakers
from wavenet.tf_compat import tf


class _GraphStreams(Streams):
    def __init__(
        self,
        predict: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
        conditions: Sequence[np.ndarray | None],
        feedback: np.ndarray,
        receptive_field: int,
    ) -> None:
        self._predict, self._conditions = predict, conditions
        self._feedback, self._receptive_field = feedback, receptive_field
        self._windows = np.zeros((len(conditions), 0), np.float32)

    def hear(self, inputs: np.ndarray) -> None:
        self._windows = np.hstack([self._windows, inputs])[:, -self._receptive_field :]

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        codes, odds = np.empty(uniforms.shape, np.int32), np.empty(len(self._feedback))
        for t in range(uniforms.shape[1]):
            for s, condition in enumerate(self._conditions):
                logits = self._predict(self._windows[s], condition)
                codes[s, t] = draw_code(logits, temperature, top_p, uniforms[s, t], odds)
            self.hear(self._feedback[codes[:, t : t + 1]])
        return codes


class GraphSampler(Sampler):
    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
    ) -> None:
        super().__init__(architecture, weights, speakers)
        channels = architecture.gc_channels
        with tf.Graph().as_default():
            # The Sampler looks speakers up, so the graph takes their vectors.
            model = WaveNetModel.from_architecture(Architecture(self.params, channels))
            self._window = tf.placeholder(tf.float32 if model.scalar_input else tf.int32, [None])
            self._vector = tf.placeholder(tf.float32, [channels]) if channels else None
            self._logits = model.next_logits(self._window, self._vector)
            self._session = tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True}))
        without_table = {name: value for name, value in weights.items() if name != EMBEDDING}
        assign(self._session, model.named_variables, without_table)

    def _predict(self, window: np.ndarray, condition: np.ndarray | None) -> np.ndarray:
        feed = {} if condition is None else {self._vector: condition}
        return self._session.run(self._logits, {self._window: window, **feed})

    def _start(self, conditions: Sequence[np.ndarray | None]) -> Streams:
        feedback = self._model.network.feedback
        return _GraphStreams(self._predict, conditions, feedback, self.params.receptive_field)
