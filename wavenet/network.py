"""The network in matrix form.

Activations are [time x streams, channels], with the streams interleaved. A shift in time is
then a contiguous run of rows, and every convolution is one matrix product.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, List

from wavenet import ops
from wavenet.config import ModelParams
from wavenet.tf_compat import Tensor, tf

Weights = Dict[str, Any]
# (input, number of taps, dilation) to the input as each tap sees it, oldest first.
Taps = Callable[[Tensor, int, int], List[Tensor]]


def causal_layer(taps: list[Tensor], weight: Tensor, scalar_input: bool) -> Tensor:
    with tf.name_scope("causal_layer"):
        if scalar_input:
            return ops.affine(tf.stack(taps, axis=1), weight)
        # Looking a code up equals multiplying by its one-hot vector.
        return tf.add_n([tf.gather(rows, tap) for rows, tap in zip(tf.unstack(weight), taps)])


def _conditioned(bias: Tensor | None, condition: Tensor | None, weight: Tensor) -> Tensor | None:
    return bias if condition is None else ops.affine(condition, weight, bias)


def gated_unit(taps: list[Tensor], layer: Weights, condition: Tensor | None) -> Tensor:
    window = tf.concat(taps, axis=1)
    filter_bias = _conditioned(layer.get("filter_bias"), condition, layer.get("gc_filtweights"))
    gate_bias = _conditioned(layer.get("gate_bias"), condition, layer.get("gc_gateweights"))
    filtered = ops.affine(window, layer["filter"], filter_bias)
    return tf.tanh(filtered) * tf.sigmoid(ops.affine(window, layer["gate"], gate_bias))


def dilated_stack(
    params: ModelParams, weights: Weights, inputs: Tensor, condition: Tensor | None, taps_of: Taps
) -> list[Tensor]:
    """Each layer's gated output."""
    with tf.name_scope("input"):
        taps = taps_of(inputs, params.input_width, 1)
    residual = causal_layer(taps, weights["causal_layer"]["filter"], params.scalar_input)
    outputs = []
    with tf.name_scope("dilated_stack"):
        for i, (layer, dilation) in enumerate(zip(weights["dilated_stack"], params.dilations)):
            with tf.name_scope(f"layer{i}"):
                taps = taps_of(residual, params.filter_width, dilation)
                outputs.append(gated_unit(taps, layer, condition))
                if i + 1 < len(params.dilations):
                    dense = ops.affine(outputs[-1], layer["dense"], layer.get("dense_bias"))
                    residual = tf.add_n([taps[-1], dense])
    return outputs


def postprocess(weights: Weights, outputs: list[Tensor]) -> Tensor:
    """Logits from the layers' outputs, which must cover the same times."""
    layers, last = weights["dilated_stack"], weights["postprocessing"]
    with tf.name_scope("skip"):
        # The sum of the layers' skip products is one product of their concatenations.
        weight = tf.concat([layer["skip"] for layer in layers], axis=1)
        biases = [layer["skip_bias"] for layer in layers if "skip_bias" in layer]
        skips = ops.affine(tf.concat(outputs, 1), weight, tf.add_n(biases) if biases else None)
    with tf.name_scope("postprocessing"):
        hidden = ops.affine(tf.nn.relu(skips), last["postprocess1"], last.get("postprocess1_bias"))
        return ops.affine(tf.nn.relu(hidden), last["postprocess2"], last.get("postprocess2_bias"))


def logits(
    params: ModelParams, weights: Weights, inputs: Tensor, condition: Tensor | None, streams: Tensor
) -> Tensor:
    """A row of logits for each input that has a whole receptive field behind it."""

    def taps_of(value: Tensor, taps: int, dilation: int) -> list[Tensor]:
        return ops.shifted_rows(value, taps, dilation * streams)

    outputs = dilated_stack(params, weights, inputs, condition, taps_of)
    with tf.name_scope("align"):
        aligned = []
        for i, output in enumerate(outputs):
            needed_by_later_layers = (params.filter_width - 1) * sum(params.dilations[i + 1 :])
            aligned.append(ops.drop_rows(output, needed_by_later_layers * streams, 0))
    return postprocess(weights, aligned)
