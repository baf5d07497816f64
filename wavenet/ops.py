"""Tensor helpers and optimisers."""

from __future__ import annotations

from typing import Any, Callable

from wavenet.runtime.tf_compat import Tensor, tf


def _adam(
    learning_rate: float, momentum: float | None = None, beta2: float = 0.999, epsilon: float = 1e-4
) -> Any:
    return tf.train.AdamOptimizer(learning_rate, beta2=beta2, epsilon=epsilon)


def _sgd(learning_rate: float, momentum: float) -> Any:
    return tf.train.MomentumOptimizer(learning_rate, momentum)


def _rmsprop(learning_rate: float, momentum: float) -> Any:
    return tf.train.RMSPropOptimizer(learning_rate, momentum=momentum, epsilon=1e-5)


optimizer_factory: dict[str, Callable[..., Any]] = {"adam": _adam, "sgd": _sgd, "rmsprop": _rmsprop}


def mu_law_encode(audio: Tensor, quantization_channels: int) -> Tensor:
    """Amplitudes, clipped to [-1, 1], to integer codes."""
    with tf.name_scope("encode"):
        mu = tf.cast(quantization_channels - 1, tf.float32)
        audio = tf.cast(audio, tf.float32)
        magnitude = tf.math.log1p(mu * tf.minimum(tf.abs(audio), 1.0)) / tf.math.log1p(mu)
        return tf.cast((tf.sign(audio) * magnitude + 1) / 2 * mu + 0.5, tf.int32)


def mu_law_decode(output: Tensor, quantization_channels: int) -> Tensor:
    with tf.name_scope("decode"):
        mu = quantization_channels - 1
        signal = 2 * (tf.cast(output, tf.float32) / mu) - 1
        return tf.sign(signal) * ((1 / mu) * ((1 + mu) ** tf.abs(signal) - 1))


def time_to_batch(value: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """[B, T, C] to [dilation x B, ceil(T / dilation), C]: each phase of time becomes a batch."""
    with tf.name_scope(name or "time_to_batch"):
        batch, time, channels = tf.unstack(tf.shape(value), 3)
        padded = tf.pad(value, [[0, 0], [0, -time % dilation], [0, 0]])
        phases = tf.transpose(tf.reshape(padded, [batch, -1, dilation, channels]), [2, 0, 1, 3])
        return tf.reshape(phases, [dilation * batch, -1, channels])


def batch_to_time(value: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """The inverse of `time_to_batch`, with its padding left on."""
    with tf.name_scope(name or "batch_to_time"):
        batches, time, channels = tf.unstack(tf.shape(value), 3)
        phases = tf.reshape(value, [dilation, batches // dilation, time, channels])
        return tf.reshape(tf.transpose(phases, [1, 2, 0, 3]), [batches // dilation, -1, channels])


def causal_conv(value: Tensor, filter_: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """Dilated convolution of [B, T, C] without padding: the output is shorter by its span."""
    with tf.name_scope(name or "causal_conv"):
        value = tf.convert_to_tensor(value, dtype_hint=tf.float32)
        length = tf.shape(value)[1] - (tf.shape(filter_)[0] - 1) * dilation
        phases = tf.nn.conv1d(time_to_batch(value, dilation), filter_, 1, "VALID")
        return batch_to_time(phases, dilation)[:, :length]


def drop_rows(value: Tensor, head: Tensor, tail: Tensor) -> Tensor:
    """`value[head:-tail]`, as a split: no copy forwards, and a gradient 20 times as cheap."""
    if isinstance(head, int) and isinstance(tail, int) and head == tail == 0:
        return value
    return tf.split(value, [head, -1, tail])[1]


def shifted_rows(value: Tensor, taps: int, stride: Tensor) -> list[Tensor]:
    """Equally long views of `value`, `stride` rows apart, oldest first."""
    return [drop_rows(value, k * stride, (taps - 1 - k) * stride) for k in range(taps)]


def spread(value: Tensor, rows: Tensor) -> Tensor:
    """`value[rows]`. The reshape sums its sparse gradient once, instead of once for each use."""
    return tf.gather(tf.reshape(value, [-1, int(value.shape[-1])]), rows)


def affine(value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A convolution as one product: `value` holds each row's taps side by side.

    A `bias` of [streams, channels] gives each of the interleaved streams its own.
    """
    channels = int(weight.shape[-1])
    product = tf.matmul(value, tf.reshape(weight, [-1, channels]))
    if bias is None:
        return product
    if len(bias.shape) == 1:
        return tf.nn.bias_add(product, bias)
    bias = tf.reshape(bias, [-1])
    by_time = tf.reshape(product, [-1, tf.size(bias)])
    return tf.reshape(tf.nn.bias_add(by_time, bias), [-1, channels])
