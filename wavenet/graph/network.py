"""The network in matrix form.

Activations are [time x streams, channels], with the streams interleaved. A shift in time is
then a contiguous run of rows, and every convolution is one matrix product.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, List, NamedTuple

from wavenet import ops
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.params import ModelParams

Weights = Dict[str, Any]
# (input, number of taps, dilation) to the input as each tap sees it, oldest first.
Taps = Callable[[Tensor, int, int], List[Tensor]]


class Local(NamedTuple):
    """Local conditioning, still at the rate of frames."""

    hidden: Tensor  # [frames x streams, channels]
    rows: Tensor  # For each row of an activation, the row of `hidden` that it reads.


def local_condition(
    params: ModelParams, weights: Weights, frames: Tensor, offsets: Tensor, length: Tensor
) -> Local:
    """For inputs that are followed by samples 1 to `length` of `Frames` with these fields."""
    with tf.name_scope("local_condition"):
        own, width = weights["local_condition"], params.lc_filter_width
        streams, count = tf.shape(frames)[0], tf.shape(frames)[1] - (width - 1)
        normal = tf.stop_gradient((frames - own["mean"]) * tf.exp(-own["log_deviation"]))
        values = tf.reshape(tf.transpose(normal, [1, 0, 2]), [-1, params.frame_inputs])
        window = tf.concat(ops.shifted_rows(values, width, streams), axis=1)
        hidden = tf.tanh(ops.affine(window, own["filter"], own.get("filter_bias")))
        frame = (tf.range(1, length + 1)[:, None] + offsets) // params.hop_length
        rows = tf.clip_by_value(frame, 0, count - 1) * streams + tf.range(streams)
        return Local(hidden, tf.reshape(rows, [-1]))


def causal_layer(taps: list[Tensor], weight: Tensor, params: ModelParams) -> Tensor:
    with tf.name_scope("causal_layer"):
        if params.scalar_input:
            return ops.affine(tf.stack(taps, axis=1), weight * params.signal_gain)
        # Looking a code up equals multiplying by its one-hot vector.
        return tf.add_n([tf.gather(rows, tap) for rows, tap in zip(tf.unstack(weight), taps)])


def gated_unit(
    taps: list[Tensor], layer: Weights, condition: Tensor | None, local: Local | None
) -> Tensor:
    window = tf.concat(taps, axis=1)

    def half(name: str, global_name: str) -> Tensor:
        bias = layer.get(f"{name}_bias")
        if condition is not None:
            bias = ops.affine(condition, layer[global_name], bias)
        if local is None:
            return ops.affine(window, layer[name], bias)
        # Projected once a frame, and only then spread over its samples.
        spread = ops.spread(ops.affine(local.hidden, layer[f"lc_{name}"], bias), local.rows)
        return tf.add_n([ops.affine(window, layer[name]), spread])

    return tf.tanh(half("filter", "gc_filtweights")) * tf.sigmoid(half("gate", "gc_gateweights"))


def dilated_stack(
    params: ModelParams,
    weights: Weights,
    inputs: Tensor,
    condition: Tensor | None,
    taps_of: Taps,
    local: Local | None = None,
) -> list[Tensor]:
    """Each layer's gated output."""
    with tf.name_scope("input"):
        taps = taps_of(inputs, params.input_width, 1)
    residual = causal_layer(taps, weights["causal_layer"]["filter"], params)
    outputs = []
    with tf.name_scope("dilated_stack"):
        for i, (layer, dilation) in enumerate(zip(weights["dilated_stack"], params.dilations)):
            with tf.name_scope(f"layer{i}"):
                taps = taps_of(residual, params.filter_width, dilation)
                if local is not None:
                    spent = tf.size(local.rows) - tf.shape(taps[-1])[0]
                    local = local._replace(rows=ops.drop_rows(local.rows, spent, 0))
                outputs.append(gated_unit(taps, layer, condition, local))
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
    params: ModelParams,
    weights: Weights,
    inputs: Tensor,
    condition: Tensor | None,
    streams: Tensor,
    local: Local | None = None,
) -> Tensor:
    """A row of logits for each input that has a whole receptive field behind it."""

    def taps_of(value: Tensor, taps: int, dilation: int) -> list[Tensor]:
        return ops.shifted_rows(value, taps, dilation * streams)

    outputs = dilated_stack(params, weights, inputs, condition, taps_of, local)
    with tf.name_scope("align"):
        aligned = []
        for i, output in enumerate(outputs):
            needed_by_later_layers = (params.filter_width - 1) * sum(params.dilations[i + 1 :])
            aligned.append(ops.drop_rows(output, needed_by_later_layers * streams, 0))
    return postprocess(weights, aligned)
