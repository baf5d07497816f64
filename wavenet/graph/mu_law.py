"""Mu-law companding on tensors. `audio/mu_law.py` has the same pair, step for step, in NumPy."""

from __future__ import annotations

from wavenet.runtime.tf_compat import Tensor, tf


def float_codes(audio: Tensor, quantization_channels: int) -> Tensor:
    """Codes as whole float32 numbers: on a GPU, TensorFlow moves int32 tensors to the host."""
    with tf.name_scope("encode"):
        mu = tf.cast(quantization_channels - 1, tf.float32)
        audio = tf.cast(audio, tf.float32)
        magnitude = tf.math.log1p(mu * tf.minimum(tf.abs(audio), 1.0)) / tf.math.log1p(mu)
        return tf.floor((tf.sign(audio) * magnitude + 1) / 2 * mu + 0.5)


def mu_law_encode(audio: Tensor, quantization_channels: int) -> Tensor:
    """Amplitudes, clipped to [-1, 1], to int32 codes."""
    return tf.cast(float_codes(audio, quantization_channels), tf.int32)


def mu_law_decode(output: Tensor, quantization_channels: int) -> Tensor:
    """Codes to float32 amplitudes."""
    with tf.name_scope("decode"):
        mu = quantization_channels - 1
        signal = 2 * (tf.cast(output, tf.float32) / mu) - 1
        return tf.sign(signal) * ((1 / mu) * ((1 + mu) ** tf.abs(signal) - 1))
