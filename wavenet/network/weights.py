"""The weights as the network multiplies by them: a few large tensors, not hundreds of small ones.

L is layers, W taps, and Q levels. R, D and S are the residual, dilation and skip channels, G the
speaker's and H the frames' hidden ones. A last axis of 2D is filter and gate side by side.

    causal [W, Q, R]        gates [L, W x R, 2D]    dense [L, D, R]     skip [L x D, S]
    hidden [S, S]           output [S, the head's width]
    With biases             gate_biases [L, 2D], dense_biases [L, R], skip_biases [L, S],
                            hidden_bias, output_bias
    With speakers           speaker_table [speakers, G], speaker_gates [G, L x 2D]
    With frames             frame_mean, frame_log_deviation, frame_filter [taps x channels, H],
                            frame_bias, frame_gates [L, H, 2D]
    To predict frames       target_mean, target_log_deviation
    To predict mels         flow_input, flow_layers, flow_output
    In a changed network    extra/NAME
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterable, Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import EXTRA, Architecture, Shape, is_bias
from wavenet.config.stack import StackParams
from wavenet.network.rows import Reach, reaches
from wavenet.system.arrays import FlatLayout
from wavenet.system.tf_compat import Tensor, tf

Weights = Dict[str, Tensor]


class Layer(NamedTuple):
    """One dilated layer's weights. A model without biases, speakers or frames has None there."""

    index: int  # type: ignore[assignment]
    reach: Reach
    gates: Tensor  # [W x R, 2D]
    gate_bias: Tensor
    dense: Tensor  # [D, R]
    dense_bias: Tensor
    speaker_gates: Tensor  # [G, 2D]
    frame_gates: Tensor  # [H, 2D]


def weights_by_layer(
    params: StackParams, weights: Weights, as_activation: Callable[[Tensor], Tensor]
) -> list[Layer]:
    count = len(params.dilations)
    keys = ("gates", "gate_biases", "dense", "dense_biases", "speaker_gates", "frame_gates")

    def by_layer(key: str) -> list[Tensor]:
        if key not in weights:
            return [None] * count
        if key == "speaker_gates":
            by_channel = tf.reshape(weights[key], [-1, count, 2 * params.dilation_channels])
            return tf.unstack(tf.transpose(by_channel, [1, 0, 2]))
        # One cast serves all layers. The conditions stay in float32.
        return tf.unstack(weights[key] if key == "frame_gates" else as_activation(weights[key]))

    return list(map(Layer, range(count), reaches(params)[1:], *map(by_layer, keys)))


def merge_weights(variables: Mapping[str, Any], library: Any = tf) -> Weights:
    """Merge the nested `WaveNetModel.variables`. For arrays, give NumPy as the `library`."""
    layers = variables["dilated_stack"]
    last = variables["postprocessing"]
    as_it_is = np.asarray if library is np else tf.identity
    join = np.concatenate if library is np else tf.concat

    def per_layer(key: str) -> Tensor:
        return library.stack([layer[key] for layer in layers])

    def side_by_side(filter_key: str, gate_key: str) -> Tensor:
        return join([per_layer(filter_key), per_layer(gate_key)], axis=-1)

    def as_matrices(stack: Tensor) -> Tensor:
        return library.reshape(stack, [len(layers), -1, int(stack.shape[-1])])

    def as_matrix(tensor: Tensor) -> Tensor:
        return library.reshape(tensor, [-1, int(tensor.shape[-1])])

    weights = {
        "causal": as_it_is(variables["causal_layer"]["filter"]),
        "gates": as_matrices(side_by_side("filter", "gate")),
        "dense": as_matrices(per_layer("dense")),
        "skip": as_matrix(per_layer("skip")),
        "hidden": as_matrix(last["postprocess1"]),
        "output": as_matrix(last["postprocess2"]),
    }
    if "filter_bias" in layers[0]:
        weights["gate_biases"] = side_by_side("filter_bias", "gate_bias")
        weights["dense_biases"] = per_layer("dense_bias")
        weights["skip_biases"] = per_layer("skip_bias")
        weights["hidden_bias"] = as_it_is(last["postprocess1_bias"])
        weights["output_bias"] = as_it_is(last["postprocess2_bias"])
    if "embeddings" in variables:
        weights["speaker_table"] = as_it_is(variables["embeddings"]["gc_embedding"])
    if "gc_filtweights" in layers[0]:
        by_layer = as_matrices(side_by_side("gc_filtweights", "gc_gateweights"))
        by_channel = library.transpose(by_layer, [1, 0, 2])
        weights["speaker_gates"] = library.reshape(by_channel, [int(by_layer.shape[1]), -1])
    if "local_condition" in variables:
        own = {key: as_it_is(value) for key, value in variables["local_condition"].items()}
        weights["frame_mean"] = own["mean"]
        weights["frame_log_deviation"] = own["log_deviation"]
        weights["frame_filter"] = as_matrix(own["filter"])
        if "filter_bias" in own:
            weights["frame_bias"] = own["filter_bias"]
        weights["frame_gates"] = as_matrices(side_by_side("lc_filter", "lc_gate"))
    for group, prefix in (("target", "target_"), ("flow", "flow_"), (EXTRA, f"{EXTRA}/")):
        for key, value in variables.get(group, {}).items():
            weights[prefix + key] = as_it_is(value)
    return weights


def constant_weights(architecture: Architecture, values: Mapping[str, np.ndarray]) -> Weights:
    """Merge a checkpoint's weights into constants."""
    merged = merge_weights(architecture.nested(lambda name, _shape: values[name]), np)
    return {key: tf.constant(value, tf.float32) for key, value in merged.items()}


class Merging:
    """How the merged weights, laid end to end in `layout`, hold those of a checkpoint."""

    def __init__(self, architecture: Architecture) -> None:
        def merged(make: Callable[[str, Shape], np.ndarray]) -> dict[str, np.ndarray]:
            return merge_weights(architecture.nested(make), np)

        self._stored = architecture.layout
        numbers = np.arange(self._stored.size, dtype=np.int32)
        numbered = self._stored.unflatten(numbers)
        self._positions = merged(lambda name, _shape: numbered[name])
        self.layout = FlatLayout({name: each.shape for name, each in self._positions.items()})
        # For each weight of a checkpoint, and in its shape: where in `layout` its values are.
        self.indices = self._stored.unflatten(self._inverse(self._positions))

        names = merged(lambda name, shape: np.full([1] * len(shape), name))
        self._parts = {key: each.ravel().tolist() for key, each in names.items()}
        shapes = self._stored.shapes
        self.biases = {key for key, parts in self._parts.items() if is_bias(shapes[parts[0]])}

    def order(self, merged: Iterable[str], is_sorted: bool = True) -> np.ndarray:
        """Return the indices that put these weights, laid end to end, in a checkpoint's order.

        That is the order of `Architecture.layout`, or if it is not sorted, layer after layer.
        """
        slices = [self._stored.slices[name] for key in merged for name in self._parts[key]]
        if is_sorted:
            slices.sort(key=lambda each: each.start)
        inverse = self._inverse(merged)
        return np.concatenate([inverse[each] for each in slices])

    def unmerged(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """Turn a vector in `layout` into a checkpoint's weights."""
        return {name: flat[indices] for name, indices in self.indices.items()}

    def _inverse(self, merged: Iterable[str]) -> np.ndarray:
        positions = np.concatenate([self._positions[key].ravel() for key in merged])
        inverse = np.zeros(self._stored.size, np.int32)
        inverse[positions] = np.arange(len(positions), dtype=np.int32)
        return inverse
