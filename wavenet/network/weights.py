"""The weights as the network multiplies by them: a few large tensors, not hundreds of small ones.

L is layers, W taps, and Q levels. R, D and S are the residual, dilation and skip channels, G the
speaker's and H the frames' hidden ones. A last axis of 2D is filter and gate side by side.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from wavenet.system.tf_compat import Tensor, tf


class Weights(NamedTuple):
    """A model without biases, speakers or frames has None for theirs."""

    causal: Tensor  # [W, Q, R], or [W, 1, R] with scalar input.
    gates: Tensor  # [L x W, R, 2D]
    dense: Tensor  # [L, D, R]
    skip: Tensor  # [L x D, S]: the sum of the layers' skip products is one product.
    hidden: Tensor  # [S, S]
    output: Tensor  # [S, the head's width]

    gate_biases: Tensor | None = None  # [L, 2D]
    dense_biases: Tensor | None = None  # [L, R]
    skip_bias: Tensor | None = None  # [S]: the sum of the layers'.
    hidden_bias: Tensor | None = None
    output_bias: Tensor | None = None

    speaker_table: Tensor | None = None  # [speakers, G]
    speaker_gates: Tensor | None = None  # [G, L x 2D]

    frame_mean: Tensor | None = None
    frame_log_deviation: Tensor | None = None
    frame_filter: Tensor | None = None  # [frame taps, frame channels, H]
    frame_bias: Tensor | None = None
    frame_gates: Tensor | None = None  # [L, H, 2D]

    target_mean: Tensor | None = None  # Of each channel, in a model that predicts frames.
    target_log_deviation: Tensor | None = None

    flow_input: Tensor | None = None  # [bands + clock, F], in a model that predicts mels.
    flow_layers: Tensor | None = None  # [layers, F, F]
    flow_output: Tensor | None = None  # [F, bands]

    def present(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self._asdict().items() if tensor is not None}


def stack_weights(variables: Mapping[str, Any]) -> Weights:
    """Stack the nested `WaveNetModel.variables`."""
    layers = variables["dilated_stack"]
    last = variables["postprocessing"]

    def per_layer(key: str) -> Tensor:
        return tf.stack([layer[key] for layer in layers])

    def side_by_side(filter_key: str, gate_key: str) -> Tensor:
        return tf.concat([per_layer(filter_key), per_layer(gate_key)], axis=-1)

    def as_matrices(stack: Tensor) -> Tensor:
        return tf.reshape(stack, [-1, *stack.shape.as_list()[-2:]])

    def as_matrix(tensor: Tensor) -> Tensor:
        return tf.reshape(tensor, [-1, int(tensor.shape[-1])])

    weights = Weights(
        causal=tf.identity(variables["causal_layer"]["filter"]),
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
            skip_bias=tf.reduce_sum(per_layer("skip_bias"), axis=0),
            hidden_bias=tf.identity(last["postprocess1_bias"]),
            output_bias=tf.identity(last["postprocess2_bias"]),
        )
    if "embeddings" in variables:
        table = variables["embeddings"]["gc_embedding"]
        weights = weights._replace(speaker_table=tf.identity(table))
    if "gc_filtweights" in layers[0]:
        by_layer = as_matrices(side_by_side("gc_filtweights", "gc_gateweights"))
        channels = int(by_layer.shape[1])
        by_channel = tf.reshape(tf.transpose(by_layer, [1, 0, 2]), [channels, -1])
        weights = weights._replace(speaker_gates=by_channel)
    if "local_condition" in variables:
        own = {key: tf.identity(value) for key, value in variables["local_condition"].items()}
        weights = weights._replace(
            frame_mean=own["mean"],
            frame_log_deviation=own["log_deviation"],
            frame_filter=own["filter"],
            frame_bias=own.get("filter_bias"),
            frame_gates=as_matrices(side_by_side("lc_filter", "lc_gate")),
        )
    if "target" in variables:
        weights = weights._replace(
            target_mean=tf.identity(variables["target"]["mean"]),
            target_log_deviation=tf.identity(variables["target"]["log_deviation"]),
        )
    flow = {f"flow_{key}": tf.identity(value) for key, value in variables.get("flow", {}).items()}
    return weights._replace(**flow)
