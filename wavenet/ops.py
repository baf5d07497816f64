"""The classic tensor helpers and optimisers."""

from __future__ import annotations

from typing import Any, Callable

from wavenet.network.heads import mu_law_decode, mu_law_encode
from wavenet.system.tf_compat import Tensor, tf

__all__ = [
    "batch_to_time",
    "causal_conv",
    "mu_law_decode",
    "mu_law_encode",
    "optimizer_factory",
    "time_to_batch",
]


def _adam(
    learning_rate: float, momentum: float | None = None, beta2: float = 0.999, epsilon: float = 1e-4
) -> Any:
    return tf.train.AdamOptimizer(learning_rate, beta2=beta2, epsilon=epsilon)


def _sgd(learning_rate: float, momentum: float) -> Any:
    return tf.train.MomentumOptimizer(learning_rate, momentum)


def _rmsprop(learning_rate: float, momentum: float) -> Any:
    return tf.train.RMSPropOptimizer(learning_rate, momentum=momentum, epsilon=1e-5)


optimizer_factory: dict[str, Callable[..., Any]] = {"adam": _adam, "sgd": _sgd, "rmsprop": _rmsprop}


def time_to_batch(value: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """Turn [B, T, C] into [dilation x B, ceil(T / dilation), C], a batch for each phase."""
    with tf.name_scope(name or "time_to_batch"):
        batch, time, channels = tf.unstack(tf.shape(value), 3)
        padded = tf.pad(value, [[0, 0], [0, -time % dilation], [0, 0]])
        phases = tf.transpose(tf.reshape(padded, [batch, -1, dilation, channels]), [2, 0, 1, 3])
        return tf.reshape(phases, [dilation * batch, -1, channels])


def batch_to_time(value: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """Invert `time_to_batch`, and leave its padding on."""
    with tf.name_scope(name or "batch_to_time"):
        batches, time, channels = tf.unstack(tf.shape(value), 3)
        phases = tf.reshape(value, [dilation, batches // dilation, time, channels])
        return tf.reshape(tf.transpose(phases, [1, 2, 0, 3]), [batches // dilation, -1, channels])


def causal_conv(value: Tensor, filter_: Tensor, dilation: int, name: str | None = None) -> Tensor:
    """Convolve [B, T, C] with dilation and no padding, so the output is shorter by its span."""
    with tf.name_scope(name or "causal_conv"):
        value = tf.convert_to_tensor(value, dtype_hint=tf.float32)
        length = tf.shape(value)[1] - (tf.shape(filter_)[0] - 1) * dilation
        phases = tf.nn.conv1d(time_to_batch(value, dilation), filter_, 1, "VALID")
        return batch_to_time(phases, dilation)[:, :length]
