"""The stack of gated, dilated layers, and its gradient.

TensorFlow's own gradient would have three times the ops, most of them for slices and shapes. The
letters are those of `weights.py`. Activations are interleaved rows, as in `rows.py`.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.network.rows import add_bias
from wavenet.system.tf_compat import Tensor, add_in_order, tf, with_gradient


class StackWeights(NamedTuple):
    gates: Tensor  # [L, W x R, 2D]
    dense: Tensor  # [L, D, R]
    # For each layer: None, [2D], [streams, 2D], or with frames [frames x streams, 2D].
    biases: Sequence[Tensor | None]


def gated_unit(
    window: Tensor, gates: Tensor, bias: Tensor | None, frame_rows: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return tanh(filter) and sigmoid(gate), from a window of [rows, W x R], oldest tap first."""
    both = tf.matmul(window, gates)
    if frame_rows is None:
        both = add_bias(both, bias)
    else:
        both += tf.cast(tf.gather(bias, frame_rows), both.dtype)
    filter_, gate = tf.split(both, 2, axis=1)
    return tf.tanh(filter_), tf.sigmoid(gate)


class _Rows(NamedTuple):
    """Which rows a layer reads and makes, in the forms that ops take them."""

    taps: list[Tensor]  # For each tap: the rows of the input before it, in it, and after it.
    tap_paddings: list[Tensor]  # The same, as `tf.pad` takes it.
    targets: Tensor  # The rows of the output before the targets', and those.
    target_padding: Tensor
    copies: Tensor  # [moments, 1]: how often short context repeats the input's first moment.
    silence: Tensor  # The rows of that extended input that hold this moment, and the rest.
    frames: Tensor  # The rows of the stack's input that the output has lost, and kept.


def _plan_rows(params: ModelParams, rows: Tensor, targets: Tensor, streams: Tensor) -> list[_Rows]:
    """Work out all layers' rows at once, which takes a few ops in place of a few for each layer."""
    width = params.filter_width
    targets, streams = tf.convert_to_tensor(targets), tf.convert_to_tensor(streams)
    dilations = np.array(params.dilations, np.int32)
    spans = (width - 1) * dilations
    needed_later = (spans.sum() - spans.cumsum()).astype(np.int32)
    outputs = tf.minimum(rows, (targets + needed_later) * streams)
    missing = outputs + spans * streams - tf.concat([[rows], outputs[:-1]], axis=0)
    context = outputs - targets * streams
    before = np.outer(dilations, np.arange(width, dtype=np.int32)).ravel() * streams
    after = np.outer(dilations, np.arange(width, dtype=np.int32)[::-1]).ravel() * streams

    def table(*columns: Tensor, shape: Sequence[int] = (-1,)) -> list[Tensor]:
        count = int(columns[0].shape[0])
        full = [
            np.full(count, each, np.int32) if isinstance(each, int) else each for each in columns
        ]
        whole = tf.stack(full, axis=1)
        return tf.unstack(tf.reshape(whole, [count, *shape]))

    def by_layer(taps: list[Tensor]) -> list[list[Tensor]]:
        return [taps[start : start + width] for start in range(0, len(taps), width)]

    fields = zip(
        by_layer(table(before, -1, after)),
        by_layer(table(before, after, 0, 0, shape=(2, 2))),
        table(context, -1),
        table(context, 0, 0, 0, shape=(2, 2)),
        table(missing // streams, 1),
        table(missing + streams, -1),
        table(rows - outputs, -1),
    )
    return [_Rows(*each) for each in fields]


class _Kept(NamedTuple):
    """What a layer keeps for its gradient."""

    window: Tensor
    filter: Tensor
    gate: Tensor
    output: Tensor
    frame_rows: Tensor | None


class _Stack:
    def __init__(
        self, weights: StackWeights, plan: list[_Rows], streams: Tensor, short_context: bool
    ) -> None:
        self._weights = weights
        self._plan = plan
        self._streams = streams
        self._short_context = short_context
        self._first_moment = tf.stack([streams, -1])
        # Shared, as each number would otherwise become an op of its own.
        self._time, self._channels = tf.constant(0), tf.constant(1)
        self._kept: list[_Kept] = []

    def forward(self, residual: Tensor, frame_rows: Tensor | None) -> Tensor:
        weights = self._weights
        layers = zip(self._plan, tf.unstack(weights.gates), tf.unstack(weights.dense))
        outputs = []
        for index, (rows, gates, dense) in enumerate(layers):
            with tf.name_scope(f"layer{index}"):
                if self._short_context:
                    first = self._split(residual, self._first_moment)[0]
                    residual = tf.concat([tf.tile(first, rows.copies), residual], self._time)
                taps = [self._split(residual, sizes)[1] for sizes in rows.taps]
                window = tf.concat(taps, self._channels)
                own_frames = None if frame_rows is None else self._split(frame_rows, rows.frames)[1]
                filter_, gate = gated_unit(window, gates, weights.biases[index], own_frames)
                output = filter_ * gate
                self._kept.append(_Kept(window, filter_, gate, output, own_frames))
                outputs.append(self._split(output, rows.targets)[1])
                if rows is not self._plan[-1]:
                    residual = tf.matmul(output, dense) + taps[-1]
        whole = tf.concat(outputs, self._channels)
        whole.set_shape([None, len(outputs) * int(weights.dense.shape[1])])
        return whole

    def backward(self, d_outputs: Tensor) -> list[Tensor | None]:
        """Return the gradients of the input, the gates, the dense weights and each bias."""
        weights = self._weights
        layers = len(self._plan)
        width = len(self._plan[0].taps)
        _, channels, residual_channels = weights.dense.shape.as_list()
        by_tap = tf.reshape(weights.gates, [layers * width, residual_channels, 2 * channels])
        tap_transposes = tf.unstack(tf.linalg.matrix_transpose(by_tap))
        dense_transposes = tf.unstack(tf.linalg.matrix_transpose(weights.dense))
        d_skips = tf.split(d_outputs, layers, self._channels)

        d_residual = None
        found = []
        for index in reversed(range(layers)):
            with tf.name_scope(f"layer{index}"):
                rows, kept = self._plan[index], self._kept[index]
                if d_residual is None:  # The last layer has no residual, and no context.
                    d_output = d_skips[index]
                    d_dense = tf.zeros([channels, residual_channels], d_output.dtype)
                else:
                    with tf.control_dependencies([d_residual]):  # Else all would be made at once.
                        d_skip = tf.pad(d_skips[index], rows.target_padding)
                    d_output = tf.matmul(d_residual, dense_transposes[index]) + d_skip
                    d_dense = tf.matmul(kept.output, d_residual, transpose_a=True)
                d_filter = tf.raw_ops.TanhGrad(y=kept.filter, dy=d_output * kept.gate)
                d_gate = tf.raw_ops.SigmoidGrad(y=kept.gate, dy=d_output * kept.filter)
                d_both = tf.concat([d_filter, d_gate], self._channels)
                d_gates = tf.matmul(kept.window, d_both, transpose_a=True)
                d_bias = _bias_gradient(d_both, weights.biases[index], kept.frame_rows)
                found.append((d_gates, d_dense, d_bias))

                d_taps = [
                    tf.matmul(d_both, tap_transposes[index * width + k]) for k in range(width)
                ]
                if d_residual is not None:
                    d_taps[-1] += d_residual
                d_residual = add_in_order([*map(tf.pad, d_taps, rows.tap_paddings)])
                if self._short_context:
                    silence, rest = self._split(d_residual, rows.silence)
                    first = _sum_over_time(silence, [self._streams, residual_channels])
                    d_residual = tf.concat([first, rest], self._time)
        all_gates, all_dense, all_biases = zip(*reversed(found))
        return [d_residual, tf.stack(all_gates), tf.stack(all_dense), *all_biases]

    def _split(self, value: Tensor, sizes: Tensor) -> list[Tensor]:
        """Split along time, which copies nothing."""
        return tf.split(value, sizes, self._time)


def _bias_gradient(d_both: Tensor, bias: Tensor | None, frame_rows: Tensor | None) -> Tensor | None:
    if bias is None:
        return None
    if frame_rows is not None:
        return tf.unsorted_segment_sum(tf.cast(d_both, bias.dtype), frame_rows, tf.shape(bias)[0])
    if len(bias.shape) == 1:
        return tf.reduce_sum(d_both, axis=0)
    return _sum_over_time(d_both, [tf.shape(bias)[0], int(bias.shape[1])])


def _sum_over_time(rows: Tensor, moment_shape: list[Tensor]) -> Tensor:
    return tf.reduce_sum(tf.reshape(rows, [-1, *moment_shape]), axis=0)


def dilated_stack(
    params: ModelParams,
    weights: StackWeights,
    residual: Tensor,
    targets: Tensor,
    streams: Tensor,
    frame_rows: Tensor | None = None,
    short_context: bool = False,
) -> Tensor:
    """Return all layers' outputs for the last `targets` moments of `residual`: [rows, L x D].

    `frame_rows` gives each row of `residual` its row of the biases. With `short_context`, the first
    moment stands for all those before it, and is computed only once.
    """
    with tf.name_scope("dilated_stack"):
        plan = _plan_rows(params, tf.shape(residual)[0], targets, streams)
        stack = _Stack(weights, plan, streams, short_context)
        inputs = [residual, weights.gates, weights.dense, *weights.biases]
        return with_gradient(stack.forward(residual, frame_rows), inputs, stack.backward)
