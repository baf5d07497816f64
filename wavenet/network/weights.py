"""The weights as the network multiplies by them: a few large tensors, not hundreds of small ones.

L is layers, W taps, and Q levels. R, D and S are the residual, dilation and skip channels, G the
speaker's and H the frames' hidden ones. A last axis of 2D is filter and gate side by side.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, NamedTuple

import numpy as np

from wavenet.config.architecture import Architecture, Shape, is_bias
from wavenet.system.arrays import FlatLayout
from wavenet.system.tf_compat import Tensor, tf


class Weights(NamedTuple):
    """A model without biases, speakers or frames has None for theirs."""

    causal: Tensor  # [W, Q, R], or [W, 1, R] with scalar input.
    gates: Tensor  # [L, W x R, 2D]
    dense: Tensor  # [L, D, R]
    skip: Tensor  # [L x D, S]: the sum of the layers' skip products is one product.
    hidden: Tensor  # [S, S]
    output: Tensor  # [S, the head's width]

    gate_biases: Tensor | None = None  # [L, 2D]
    dense_biases: Tensor | None = None  # [L, R]
    skip_biases: Tensor | None = None  # [L, S]
    hidden_bias: Tensor | None = None
    output_bias: Tensor | None = None

    speaker_table: Tensor | None = None  # [speakers, G]
    speaker_gates: Tensor | None = None  # [G, L x 2D]

    frame_mean: Tensor | None = None
    frame_log_deviation: Tensor | None = None
    frame_filter: Tensor | None = None  # [frame taps x frame channels, H]
    frame_bias: Tensor | None = None
    frame_gates: Tensor | None = None  # [L, H, 2D]

    target_mean: Tensor | None = None  # Of each channel, in a model that predicts frames.
    target_log_deviation: Tensor | None = None

    flow_input: Tensor | None = None  # [bands + clock, F], in a model that predicts mels.
    flow_layers: Tensor | None = None  # [layers, F, F]
    flow_output: Tensor | None = None  # [F, bands]

    def present(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self._asdict().items() if tensor is not None}


def stack_weights(variables: Mapping[str, Any], library: Any = tf) -> Weights:
    """Stack the nested `WaveNetModel.variables`. For arrays, give NumPy as the `library`."""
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

    weights = Weights(
        causal=as_it_is(variables["causal_layer"]["filter"]),
        gates=as_matrices(side_by_side("filter", "gate")),
        dense=as_matrices(per_layer("dense")),
        skip=as_matrix(per_layer("skip")),
        hidden=as_matrix(last["postprocess1"]),
        output=as_matrix(last["postprocess2"]),
    )
    if "filter_bias" in layers[0]:
        weights = weights._replace(
            gate_biases=side_by_side("filter_bias", "gate_bias"),
            dense_biases=per_layer("dense_bias"),
            skip_biases=per_layer("skip_bias"),
            hidden_bias=as_it_is(last["postprocess1_bias"]),
            output_bias=as_it_is(last["postprocess2_bias"]),
        )
    if "embeddings" in variables:
        weights = weights._replace(speaker_table=as_it_is(variables["embeddings"]["gc_embedding"]))
    if "gc_filtweights" in layers[0]:
        by_layer = as_matrices(side_by_side("gc_filtweights", "gc_gateweights"))
        by_channel = library.transpose(by_layer, [1, 0, 2])
        weights = weights._replace(
            speaker_gates=library.reshape(by_channel, [int(by_layer.shape[1]), -1])
        )
    if "local_condition" in variables:
        own = {key: as_it_is(value) for key, value in variables["local_condition"].items()}
        weights = weights._replace(
            frame_mean=own["mean"],
            frame_log_deviation=own["log_deviation"],
            frame_filter=as_matrix(own["filter"]),
            frame_bias=own.get("filter_bias"),
            frame_gates=as_matrices(side_by_side("lc_filter", "lc_gate")),
        )
    for group in ("target", "flow"):
        own = {f"{group}_{key}": as_it_is(value) for key, value in variables.get(group, {}).items()}
        weights = weights._replace(**own)
    return weights


class Stacking:
    """How the stacked weights, laid end to end in `layout`, hold those of a checkpoint."""

    def __init__(self, architecture: Architecture) -> None:
        def stacked(make: Callable[[str, Shape], np.ndarray]) -> dict[str, np.ndarray]:
            return stack_weights(architecture.nested(make), np).present()

        self._stored = architecture.layout
        numbers = np.arange(self._stored.size, dtype=np.int32)
        numbered = self._stored.unflatten(numbers)
        self._positions = stacked(lambda name, _shape: numbered[name])
        self.layout = FlatLayout({name: each.shape for name, each in self._positions.items()})
        # For each weight of a checkpoint, and in its shape: where in `layout` its values are.
        self.indices = self._stored.unflatten(self._inverse(self._positions))

        names = stacked(lambda name, shape: np.full([1] * len(shape), name))
        self._parts = {key: each.ravel().tolist() for key, each in names.items()}
        shapes = self._stored.shapes
        self.biases = {key for key, parts in self._parts.items() if is_bias(shapes[parts[0]])}

    def order(self, stacked: Iterable[str], is_sorted: bool = True) -> np.ndarray:
        """Return the indices that put these weights, laid end to end, in a checkpoint's order.

        That is the order of `Architecture.layout`, or if it is not sorted, layer after layer.
        """
        slices = [self._stored.slices[name] for key in stacked for name in self._parts[key]]
        if is_sorted:
            slices.sort(key=lambda each: each.start)
        inverse = self._inverse(stacked)
        return np.concatenate([inverse[each] for each in slices])

    def unstacked(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """Turn a vector in `layout` into a checkpoint's weights."""
        return {name: flat[indices] for name, indices in self.indices.items()}

    def _inverse(self, stacked: Iterable[str]) -> np.ndarray:
        positions = np.concatenate([self._positions[key].ravel() for key in stacked])
        inverse = np.zeros(self._stored.size, np.int32)
        inverse[positions] = np.arange(len(positions), dtype=np.int32)
        return inverse
