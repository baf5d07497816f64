"""Operations on activations of [time x streams, channels].

The streams are interleaved. A shift in time is then a contiguous run of rows, and a convolution is
a matrix product for each tap.
"""

from __future__ import annotations

from wavenet.system.tf_compat import Tensor, tf


def interleave(value: Tensor) -> Tensor:
    """Turn [streams, time, ...] into [time x streams, ...]."""
    by_time = _swap_first_axes(value)
    return tf.reshape(by_time, [-1, *by_time.shape.as_list()[2:]])


def deinterleave(value: Tensor, streams: Tensor) -> Tensor:
    """Turn [time x streams, ...] into [streams, time, ...]."""
    return _swap_first_axes(tf.reshape(value, [-1, streams, *value.shape.as_list()[1:]]))


def _swap_first_axes(value: Tensor) -> Tensor:
    return tf.transpose(value, [1, 0, *range(2, len(value.shape))])


def time_indices(value: Tensor) -> Tensor:
    """Return 0, 1, 2, ... along the time of [streams, time], in int64, which stays on a GPU."""
    return tf.cast(tf.range(tf.shape(value)[1]), tf.int64)


def shifted_rows(value: Tensor, taps: int, stride: Tensor) -> list[Tensor]:
    """Return equally long views of `value`, `stride` rows apart, oldest first. None is a copy."""
    return [
        tf.split(value, [tap * stride, -1, (taps - 1 - tap) * stride])[1] for tap in range(taps)
    ]


def extended_back(value: Tensor, moments: Tensor, streams: Tensor) -> Tensor:
    """Return `value` after that many more copies of its first moment."""
    first = tf.split(value, [streams, -1])[0]
    return tf.concat([tf.tile(first, [moments] + [1] * (len(value.shape) - 1)), value], axis=0)


def affine(value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return add_bias(tf.matmul(value, weight), bias)


def add_bias(value: Tensor, bias: Tensor | None) -> Tensor:
    """Add a bias. One of [streams, channels] gives each interleaved stream its own."""
    if bias is None:
        return value
    if len(bias.shape) == 1:
        # Not `bias_add`: for its gradient, a GPU stops to time kernels on every new shape.
        return value + bias
    bias = tf.reshape(bias, [-1])
    by_time = tf.reshape(value, [-1, tf.size(bias)])
    return tf.reshape(by_time + bias, [-1, int(value.shape[-1])])
