"""Operations on activations of [time x streams, channels], whose streams are interleaved.

A shift in time is then a contiguous run of rows, and a convolution is a matrix product a tap.
"""

from __future__ import annotations

from wavenet.system.tf_compat import Tensor, tf


def interleave(value: Tensor) -> Tensor:
    """[streams, time, ...] to [time x streams, ...]."""
    by_time = _swap_first_axes(value)
    return tf.reshape(by_time, [-1, *by_time.shape.as_list()[2:]])


def deinterleave(value: Tensor, streams: Tensor) -> Tensor:
    """[time x streams, ...] to [streams, time, ...]."""
    return _swap_first_axes(tf.reshape(value, [-1, streams, *value.shape.as_list()[1:]]))


def _swap_first_axes(value: Tensor) -> Tensor:
    return tf.transpose(value, [1, 0, *range(2, len(value.shape))])


def times_of(value: Tensor) -> Tensor:
    """0, 1, 2, ... along the time of [streams, time]. In int64, which stays on a GPU."""
    return tf.cast(tf.range(tf.shape(value)[1]), tf.int64)


def drop_rows(value: Tensor, head: Tensor, tail: Tensor) -> Tensor:
    """`value[head:-tail]`, as a split: no copy forwards, and a gradient 20 times as cheap."""
    if isinstance(head, int) and isinstance(tail, int) and head == tail == 0:
        return value
    return tf.split(value, [head, -1, tail])[1]


def shifted_rows(value: Tensor, taps: int, stride: Tensor) -> list[Tensor]:
    """Equally long views of `value`, `stride` rows apart, oldest first."""
    return [drop_rows(value, tap * stride, (taps - 1 - tap) * stride) for tap in range(taps)]


def extended_back(value: Tensor, rows: Tensor, streams: Tensor) -> Tensor:
    """`value` with its first moment repeated in front, until it has `rows` rows."""
    first = tf.split(value, [streams, -1])[0]
    missing = (rows - tf.shape(value)[0]) // streams
    repeated = tf.broadcast_to(first[None], tf.concat([[missing], tf.shape(first)], axis=0))
    return tf.concat([tf.reshape(repeated, [-1, *value.shape.as_list()[1:]]), value], axis=0)


def spread(value: Tensor, rows: Tensor) -> Tensor:
    """`value[rows]`. The reshape sums its sparse gradient once, instead of once for each use."""
    return tf.gather(tf.reshape(value, [-1, int(value.shape[-1])]), rows)


def affine(value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """For a `weight` of [taps, inputs, outputs], `value` holds each row's taps side by side."""
    if len(weight.shape) > 2:
        weight = tf.reshape(weight, [-1, int(weight.shape[-1])])
    return add_bias(tf.matmul(value, weight), bias)


def add_bias(value: Tensor, bias: Tensor | None) -> Tensor:
    """A `bias` of [streams, channels] gives each of the interleaved streams its own."""
    if bias is None:
        return value
    if len(bias.shape) == 1:
        return tf.nn.bias_add(value, bias)
    bias = tf.reshape(bias, [-1])
    by_time = tf.reshape(value, [-1, tf.size(bias)])
    return tf.reshape(tf.nn.bias_add(by_time, bias), [-1, int(value.shape[-1])])
