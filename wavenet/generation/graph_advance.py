"""Generation through `Network`'s own graph, for any network that the compiled sampler is not."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.generation.arguments import Stream
from wavenet.generation.kernel.packing import temperature_factors
from wavenet.network.passes import moment_outputs
from wavenet.network.rows import MomentRows
from wavenet.network.weights import constant_weights
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import (
    ON_THIS_THREAD,
    Tensor,
    open_session,
    session_config,
    tensorflow_errors_explained,
    tf,
)


class GraphAdvance:
    """An `Advance`. It runs on the CPU, as one moment is too little work for a GPU."""

    @tensorflow_errors_explained()
    def __init__(
        self,
        architecture: Architecture,
        values: Mapping[str, np.ndarray],
        streams: Sequence[Stream],
    ) -> None:
        self._params = params = architecture.params
        self._tracks = [each.track for each in streams if each.track]
        self._time = -1  # The first input is silence.
        self._frames: list[np.ndarray] = []
        self._factors = np.ones(len(streams))

        with explained_if_slow("building the graph"), tf.Graph().as_default():
            channels = [params.target_channels] if params.scalar_input else []
            self._shape = [len(streams), *channels]
            time, newest = tf.placeholder(tf.int64, []), tf.placeholder(tf.float32, self._shape)
            window = [len(streams), params.lc_filter_width, params.frame_inputs]
            frames = tf.placeholder(tf.float32, window)
            self._fed = [time, newest, frames] if self._tracks else [time, newest]

            speaker = None
            if architecture.gc_channels:
                speaker = tf.constant(np.stack([each.vector for each in streams]), tf.float32)
            rings: list[Tensor] = []
            rows = MomentRows(len(streams), time, rings)
            weights = constant_weights(architecture, values)
            self._outputs = moment_outputs(architecture, weights, rows, newest, speaker, frames)
            self._session = open_session(session_config())
            self._session.run([ring.initializer for ring in rings])

    @tensorflow_errors_explained()
    def __call__(self, newest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted = self._time + 1
        if self._tracks and predicted % self._params.condition_hop == 0:
            frames = [track.frames(predicted, predicted + 1) for track in self._tracks]
            self._frames = [each.values for each in frames]
            self._factors = np.hstack([temperature_factors(each, self._params) for each in frames])
        feed = dict(zip(self._fed, (self._time, newest.reshape(self._shape), self._frames)))
        self._time = predicted
        return self._session.run(self._outputs, feed, ON_THIS_THREAD), self._factors
