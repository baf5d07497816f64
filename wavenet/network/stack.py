"""The stack of gated, dilated layers in TensorFlow's ops, and its gradient.

TensorFlow's own gradient would have three times the ops, most of them for slices and shapes. The
letters are those of `weights.py`. Activations are interleaved rows, as in `rows.py`.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.network.rows import add_bias
from wavenet.system.tf_compat import Tensor, tf, with_gradient


class StackWeights(NamedTuple):
    gates: Tensor  # [L, W x R, 2D]
    dense: Tensor  # [L, D, R]
    # For each layer: None, [2D], [streams, 2D], or with frames [frames x streams, 2D].
    biases: Sequence[Tensor | None]

    def gates_by_tap(self, transposed: bool = False) -> list[list[Tensor]]:
        """Return, for each layer, each tap's [R, 2D] or its transpose."""
        layers, channels, residual = self.dense.shape.as_list()
        taps = tf.reshape(self.gates, [-1, residual, 2 * channels])
        return _by_layer(
            tf.unstack(tf.linalg.matrix_transpose(taps) if transposed else taps), layers
        )


def _by_layer(taps: list[Tensor], layers: int) -> list[list[Tensor]]:
    width = len(taps) // layers
    return [taps[start : start + width] for start in range(0, len(taps), width)]


def gated_unit(
    taps: list[Tensor], gates: list[Tensor], bias: Tensor | None, frame_rows: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return tanh(filter) and sigmoid(gate), with one product a tap for both."""
    # `add_n` starts with the first input that nothing else holds, which is always a fresh product.
    terms = [tf.matmul(tap, weight) for tap, weight in zip(taps, gates)]
    if frame_rows is None:
        both = add_bias(tf.add_n(terms), bias)
    else:
        both = tf.add_n([*terms, tf.cast(tf.gather(bias, frame_rows), terms[0].dtype)])
    filter_, gate = tf.split(both, 2, axis=1)
    return tf.tanh(filter_), tf.sigmoid(gate)


def context_needed_later(params: ModelParams) -> np.ndarray:
    """Return, for each layer, how many moments before the targets the later layers read."""
    spans = (params.filter_width - 1) * np.array(params.dilations, np.int64)
    return spans.sum() - spans.cumsum()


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


class _Rows(NamedTuple):
    """Which rows a layer reads and makes, as `tf.split`, `tf.pad` and `tf.tile` take them."""

    taps: list[Tensor]  # For each tap: the input's rows before it, in it, and after it.
    targets: Tensor  # The output's rows before the targets', and those.
    lost: Tensor  # How many rows the output has fewer than the stack's input.
    context_before: Tensor  # From the targets' rows to the output's.
    span_before: Tensor  # From the output's rows to the input's.
    span_around: Tensor
    copies: Tensor  # How often a short context repeats the input's first moment.
    silence: Tensor  # The rows of that longer input that hold this moment, and the rest.


def _plan_rows(params: ModelParams, rows: Tensor, targets: Tensor, streams: Tensor) -> list[_Rows]:
    """Work out all layers' rows at once, in a few ops, where each layer would take a few."""
    targets, streams = tf.convert_to_tensor(targets), tf.convert_to_tensor(streams)
    shifts = np.outer(params.dilations, range(params.filter_width)).astype(np.int32)
    span = streams * shifts[:, -1]
    outputs = tf.minimum(rows, (targets + context_needed_later(params).astype(np.int32)) * streams)
    context = outputs - targets * streams
    missing = outputs + span - tf.concat([[rows], outputs[:-1]], axis=0)

    def table(*columns: Tensor, shape: Sequence[int] = (-1,)) -> list[Tensor]:
        count = int(columns[0].shape[0])
        full = [np.full(count, c, np.int32) if isinstance(c, int) else c for c in columns]
        return tf.unstack(tf.reshape(tf.stack(full, axis=1), [count, *shape]))

    taps = table(streams * shifts.ravel(), -1, streams * shifts[:, ::-1].ravel())
    fields = zip(
        _by_layer(taps, len(shifts)),
        table(context, -1),
        tf.unstack(rows - outputs),
        table(context, 0, 0, 0, shape=(2, 2)),
        table(span, 0, 0, 0, shape=(2, 2)),
        table(span, span, 0, 0, shape=(2, 2)),
        table(missing // streams, 1),
        table(missing + streams, -1),
    )
    return [_Rows(*each) for each in fields]


class _Kept(NamedTuple):
    """What a layer keeps for its gradient."""

    taps: list[Tensor]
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
        # Shared, as each use of a number would become an op of its own.
        self._time, self._channels = tf.constant(0), tf.constant(1)
        self._first_moment = tf.stack([streams, -1])
        self._kept: list[_Kept] = []

    def forward(self, residual: Tensor, frame_rows: Tensor | None) -> Tensor:
        weights = self._weights
        layers = zip(self._plan, weights.gates_by_tap(), weights.biases, tf.unstack(weights.dense))
        outputs = []
        for index, (rows, gates, bias, dense) in enumerate(layers):
            with tf.name_scope(f"layer{index}"):
                if self._short_context:
                    first = self._split(residual, self._first_moment)[0]
                    residual = tf.concat([tf.tile(first, rows.copies), residual], self._time)
                taps = [self._split(residual, sizes)[1] for sizes in rows.taps]
                own_frames = None if frame_rows is None else frame_rows[rows.lost :]
                filter_, gate = gated_unit(taps, gates, bias, own_frames)
                output = filter_ * gate
                self._kept.append(_Kept(taps, filter_, gate, output, own_frames))
                outputs.append(self._split(output, rows.targets)[1])
                residual = tf.matmul(output, dense) + taps[-1]
        side_by_side = tf.concat(outputs, self._channels)
        side_by_side.set_shape([None, len(outputs) * int(weights.dense.shape[1])])
        return side_by_side

    def backward(self, d_outputs: Tensor) -> list[Tensor | None]:
        """Return the gradients of the input, the gates, the dense weights and each bias."""
        weights = self._weights
        _, channels, residual_channels = weights.dense.shape.as_list()
        layers = zip(
            self._plan,
            self._kept,
            weights.gates_by_tap(transposed=True),
            tf.unstack(tf.linalg.matrix_transpose(weights.dense)),
            weights.biases,
            tf.split(d_outputs, len(self._plan), self._channels),
        )
        d_residual = None
        found = []
        for index, (rows, kept, gates, dense, bias, d_output) in reversed([*enumerate(layers)]):
            with tf.name_scope(f"layer{index}"):
                if d_residual is None:  # The last layer's residual is unused.
                    d_dense = tf.zeros([channels, residual_channels], d_output.dtype)
                    d_inputs = []
                else:
                    with tf.control_dependencies([d_residual]):  # Else all are padded at once.
                        d_output = tf.pad(d_output, rows.context_before)
                    d_output += tf.matmul(d_residual, dense)
                    d_dense = tf.matmul(kept.output, d_residual, transpose_a=True)
                    d_inputs = [tf.pad(d_residual, rows.span_before)]
                d_filter = tf.raw_ops.TanhGrad(y=kept.filter, dy=d_output * kept.gate)
                d_gate = tf.raw_ops.SigmoidGrad(y=kept.gate, dy=d_output * kept.filter)
                d_both = tf.concat([d_filter, d_gate], self._channels)
                d_gates = [tf.matmul(tap, d_both, transpose_a=True) for tap in kept.taps]
                found.append((d_gates, d_dense, _bias_gradient(d_both, bias, kept.frame_rows)))

                # The gradient of a convolution is the same one, backwards in time.
                padded = tf.pad(d_both, rows.span_around)
                for sizes, weight in zip(reversed(rows.taps), gates):
                    d_inputs.append(tf.matmul(self._split(padded, sizes)[1], weight))
                d_residual = tf.add_n(d_inputs)
                if self._short_context:
                    silence, rest = self._split(d_residual, rows.silence)
                    first = _sum_over_time(silence, [self._streams, residual_channels])
                    d_residual = tf.concat([first, rest], self._time)
        all_gates, all_dense, all_biases = zip(*reversed(found))
        d_taps = tf.stack([tap for layer in all_gates for tap in layer])
        return [
            d_residual,
            tf.reshape(d_taps, weights.gates.shape),
            tf.stack(all_dense),
            *all_biases,
        ]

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
