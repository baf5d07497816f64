"""The slow reference behind `--fast_generation false`: the whole graph for every sample."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

import numpy as np

from wavenet.config.architecture import EMBEDDING, Architecture
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.features.frames import Frames
from wavenet.generation.kernel.drawing import draw_sample, pack_head
from wavenet.generation.kernel.packing import temperature_factors
from wavenet.generation.kernel.streams import Conditioning, Streams
from wavenet.generation.sampler import Sampler
from wavenet.model import WaveNetModel
from wavenet.runs.checkpoint import assign
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import gpu_count, open_session, tensorflow_errors_explained, tf


class _GraphStreams(Streams):
    def __init__(
        self,
        predict: Callable[[np.ndarray, np.ndarray | None, Frames | None], np.ndarray],
        conditions: Sequence[Conditioning],
        params: ModelParams,
    ) -> None:
        self._predict = predict
        self._conditions = conditions
        self._params = params
        self._windows = np.zeros((len(conditions), 0), np.float32)
        self._time = 0

    def feed(self, inputs: np.ndarray) -> None:
        self._windows = np.hstack([self._windows, inputs])[:, -self._params.receptive_field :]
        self._time += inputs.shape[1]

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        params = self._params
        head = pack_head(self._params)
        drawn = np.empty(uniforms.shape, np.float32)
        inputs = np.empty_like(drawn)
        masses = np.empty(head.choices)
        for t in range(uniforms.shape[1]):
            for stream, (vector, track, *_) in enumerate(self._conditions):
                span = (self._time - params.receptive_field, self._time + 1)
                frames = track.frames(*span) if track else None
                factor = temperature_factors(frames, params)[-1] if frames else 1.0
                outputs = self._predict(self._windows[stream], vector, frames)
                drawn[stream, t], inputs[stream, t] = draw_sample(
                    head, outputs, temperature * factor, top_p, uniforms[stream, t], masses
                )
            self.feed(inputs[:, t : t + 1])
        return drawn


class GraphSampler(Sampler):
    @tensorflow_errors_explained()
    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        super().__init__(architecture, weights, speakers, precision)
        channels = architecture.gc_channels
        with explained_if_slow("building the graph"), tf.Graph().as_default():
            # The Sampler looks speakers up, so the graph takes their vectors.
            model = WaveNetModel.from_architecture(Architecture(self.params, channels))
            self._window = tf.placeholder(tf.float32, [None])
            self._vector = tf.placeholder(tf.float32, [channels]) if channels else None
            self._frames = model.frame_placeholders()
            self._logits = model.next_logits(self._window, self._vector, self._frames)
            # Left to itself, TensorFlow opens every card, and takes all of its memory.
            one_card = {"allow_growth": True, "visible_device_list": "0" if gpu_count() else ""}
            self._session = open_session(tf.ConfigProto(gpu_options=one_card))
        without_table = {name: value for name, value in weights.items() if name != EMBEDDING}
        assign(self._session, model.named_variables, without_table)

    @tensorflow_errors_explained()
    def _predict(
        self, window: np.ndarray, vector: np.ndarray | None, frames: Frames | None
    ) -> np.ndarray:
        feed: dict[Any, Any] = {self._window: window}
        if vector is not None:
            feed[self._vector] = vector
        if frames is not None:
            assert self._frames is not None
            feed[self._frames.values] = frames.values[None]
            feed[self._frames.offsets] = [frames.offset]
        return self._session.run(self._logits, feed)

    def _start(self, conditions: Sequence[Conditioning]) -> Streams:
        return _GraphStreams(self._predict, conditions, self.params)
