"""The stock `Network` on all frames of a sentence at once, in NumPy.

It is the accelerator of a voice that says text, as the compiled sampler is of other models.
"""

from __future__ import annotations

from typing import Callable, Mapping

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.system.arrays import neighbours, pad_time


class SentenceNetwork:
    def __init__(self, architecture: Architecture, weights: Mapping[str, np.ndarray]) -> None:
        self._params = architecture.params
        self._tree = tree = architecture.nested(lambda name, _shape: weights[name])
        self._layers = layers = tree["dilated_stack"]
        self._gates = [_rows(_both(each, "filter", "gate")) for each in layers]
        self._skip = np.vstack([each["skip"][0] for each in layers])
        self._skip_bias = sum(each.get("skip_bias", 0) for each in layers)

    def conditioned(
        self, conditions: np.ndarray, speaker: np.ndarray | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the network for [frames, channels] of conditions.

        It takes the standard scores of all frames. Row t of its outputs predicts frame t from
        the frames before that.
        """
        own, params = self._tree["local_condition"], self._params
        standard = (conditions - own["mean"]) * np.exp(-own["log_deviation"])
        window = neighbours(standard, range(-params.frame_neighbours, params.frame_neighbours + 1))
        frames = np.tanh(window @ _rows(own["filter"]) + own.get("filter_bias", 0))
        biases = []
        for layer in self._layers:
            bias = frames @ _both(layer, "lc_filter", "lc_gate")[0]
            if params.use_biases:
                bias += _both(layer, "filter_bias", "gate_bias")
            if speaker is not None:
                bias += speaker @ _both(layer, "gc_filtweights", "gc_gateweights")[0]
            biases.append(bias)
        return lambda scores: self._outputs(scores, biases)

    def _outputs(self, scores: np.ndarray, biases: list[np.ndarray]) -> np.ndarray:
        params, last = self._params, self._tree["postprocessing"]
        window = neighbours(pad_time(scores[:-1], 1, 0), range(1 - params.input_width, 1))
        x = window @ _rows(self._tree["causal_layer"]["filter"])
        outputs = []
        for layer, gates, bias, dilation in zip(
            self._layers, self._gates, biases, params.dilations
        ):
            offsets = range((1 - params.filter_width) * dilation, 1, dilation)
            filter_, gate = np.hsplit(neighbours(x, offsets) @ gates + bias, 2)
            outputs.append(np.tanh(filter_) * (0.5 + 0.5 * np.tanh(0.5 * gate)))
            x = x + outputs[-1] @ layer["dense"][0] + layer.get("dense_bias", 0)
        hidden = np.maximum(np.hstack(outputs) @ self._skip + self._skip_bias, 0)
        hidden = np.maximum(hidden @ last["postprocess1"][0] + last.get("postprocess1_bias", 0), 0)
        return hidden @ last["postprocess2"][0] + last.get("postprocess2_bias", 0)


def _both(layer: Mapping[str, np.ndarray], filter_: str, gate: str) -> np.ndarray:
    return np.concatenate([layer[filter_], layer[gate]], axis=-1)


def _rows(filter_: np.ndarray) -> np.ndarray:
    """Turn [taps, inputs, outputs] into the matrix that `neighbours` are multiplied by."""
    return filter_.reshape(-1, filter_.shape[-1])
