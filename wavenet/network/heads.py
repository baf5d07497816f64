"""The loss of each head in `config/heads.py`, and the coding of its targets.

A continuous head describes the signal times `signal_gain`. Its loss is that of a 16-bit level, so
it is positive, like a softmax's.
"""

from __future__ import annotations

import math

from wavenet.config.architecture import CONSTANT
from wavenet.config.heads import (
    LOWEST_FRAME_LOG_SCALE,
    LOWEST_LOG_SCALE,
    QUANTUM_OF_16_BITS,
    HeadParams,
)
from wavenet.network.rows import row_sums
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf, with_gradient


def float_codes(audio: Tensor, quantization_channels: int) -> Tensor:
    """Return codes as whole float32 numbers, as TensorFlow moves int32 from a GPU to the host."""
    with tf.name_scope("encode"):
        mu = tf.cast(quantization_channels - 1, tf.float32)
        audio = tf.cast(audio, tf.float32)
        magnitude = tf.math.log1p(mu * tf.minimum(tf.abs(audio), 1.0)) / tf.math.log1p(mu)
        return tf.floor((tf.sign(audio) * magnitude + 1) / 2 * mu + 0.5)


def mu_law_encode(audio: Tensor, quantization_channels: int) -> Tensor:
    """Encode amplitudes, clipped to [-1, 1], as int32 codes."""
    return tf.cast(float_codes(audio, quantization_channels), tf.int32)


def mu_law_decode(output: Tensor, quantization_channels: int) -> Tensor:
    """Decode codes to float32 amplitudes."""
    with tf.name_scope("decode"):
        mu = quantization_channels - 1
        signal = 2 * (tf.cast(output, tf.float32) / mu) - 1
        return tf.sign(signal) * ((1 / mu) * ((1 + mu) ** tf.abs(signal) - 1))


def losses(outputs: Tensor, targets: Tensor, params: HeadParams, weights: Weights) -> Tensor:
    """Return [rows] of nats, from `outputs` of [rows, the head's width] and each row's target."""
    if params.sample_shape:
        standardisation = Standardisation(weights)
        nats = gaussian_mixture_loss(outputs, standardisation.scores(targets), params)
        return standardisation.nats_per_value(nats)
    return _SAMPLE_LOSSES[params.output](outputs, targets, params)


def softmax_loss(outputs: Tensor, targets: Tensor, params: HeadParams) -> Tensor:
    """Return [rows] of nats, from a logit for each mu-law code."""
    codes = tf.cast(float_codes(targets, params.quantization_channels), tf.int64)
    # On a CPU, `softmax` is nine times as fast as TensorFlow's own cross entropy.
    probabilities = tf.nn.softmax(outputs)
    # The likeliest code gives the normaliser, as its probability cannot underflow.
    likeliest = tf.reduce_max(probabilities, axis=1)
    log_sums = tf.reduce_max(outputs, axis=1) - tf.math.log(likeliest)
    rows = tf.cast(tf.range(tf.size(codes)), tf.int64)
    own = tf.gather(tf.reshape(outputs, [-1]), rows * params.quantization_channels + codes)

    def backward(upstream: Tensor) -> list[Tensor]:
        with tf.control_dependencies([log_sums, own]):  # By then the logits' memory is free.
            is_own = tf.one_hot(codes, params.quantization_channels)
        return [(probabilities - is_own) * upstream[:, None]]

    return with_gradient(log_sums - own, [outputs], backward)


def logistic_mixture_loss(outputs: Tensor, targets: Tensor, params: HeadParams) -> Tensor:
    """Return [rows] of nats, from the components' logits, then means, then log scales."""
    quantum = QUANTUM_OF_16_BITS
    logits, means, log_scales = tf.split(outputs, 3, axis=1)
    means, log_scales = _in_amplitudes(means, log_scales, params.signal_gain)
    level = tf.clip_by_value(tf.round(targets / quantum) * quantum, -1, 1 - quantum)[:, None]
    inverse_scales = tf.exp(-log_scales)
    top = (level + quantum / 2 - means) * inverse_scales
    bottom = (level - quantum / 2 - means) * inverse_scales

    # sigmoid(top) - sigmoid(bottom) as three factors, none of which cancels. The two ends of
    # the range take the whole tail beyond them.
    has_below = tf.cast(level > -1, tf.float32)
    has_above = tf.cast(level < 1 - quantum, tf.float32)
    log_width = tf.math.log(tf.maximum(-tf.math.expm1(-quantum * inverse_scales), 1e-30))
    log_masses = has_above * (has_below * log_width - tf.nn.softplus(-top))
    log_masses -= has_below * tf.nn.softplus(bottom)
    return _mixture_loss(logits, log_masses)


def gaussian_loss(outputs: Tensor, targets: Tensor, params: HeadParams) -> Tensor:
    """Return [rows] of nats, from a mean and a log scale."""
    mean, log_scale = _in_amplitudes(outputs[:, 0], outputs[:, 1], params.signal_gain)
    score = (tf.clip_by_value(targets, -1, 1) - mean) * tf.exp(-log_scale)
    return tf.square(score) / 2 + log_scale + math.log(math.sqrt(2 * math.pi) / QUANTUM_OF_16_BITS)


def gaussian_mixture_loss(outputs: Tensor, targets: Tensor, params: HeadParams) -> Tensor:
    """Return [rows, channels] of nats, from each channel's logits, means and log scales."""
    by_channel = tf.reshape(outputs, [-1, params.target_channels, 3 * params.mixture_components])
    logits, means, log_scales = tf.split(by_channel, 3, axis=2)
    log_scales = LOWEST_FRAME_LOG_SCALE + tf.nn.softplus(log_scales - LOWEST_FRAME_LOG_SCALE)
    scores = (targets[:, :, None] - means) * tf.exp(-log_scales)
    log_densities = -tf.square(scores) / 2 - log_scales - math.log(2 * math.pi) / 2
    return _mixture_loss(logits, log_densities)


def _mixture_loss(logits: Tensor, log_likelihoods: Tensor) -> Tensor:
    """Return the nats under a mixture whose components lie along the last axis."""

    def log_sum_exp(values: Tensor) -> Tensor:
        return tf.squeeze(tf.reduce_logsumexp(values, axis=-1, keepdims=True), axis=-1)

    return log_sum_exp(logits) - log_sum_exp(logits + log_likelihoods)


def _in_amplitudes(means: Tensor, log_scales: Tensor, gain: float) -> tuple[Tensor, Tensor]:
    return means / gain, tf.maximum(log_scales - math.log(gain), LOWEST_LOG_SCALE)


_SAMPLE_LOSSES = {
    "softmax": softmax_loss,
    "logistic": logistic_mixture_loss,
    "gaussian": gaussian_loss,
}


class Standardisation:
    """Between predicted frames in the user's units, and the standard scores of the network."""

    def __init__(self, weights: Weights) -> None:
        self._mean = tf.stop_gradient(weights["target_mean"])
        self._log_deviation = tf.stop_gradient(weights["target_log_deviation"])
        self._varies = tf.cast(self._log_deviation > CONSTANT, tf.float32)

    def scores(self, frames: Tensor) -> Tensor:
        return (frames - self._mean) * (self._varies * tf.exp(-self._log_deviation))

    def nats_per_value(self, nats: Tensor) -> Tensor:
        """Turn [rows, channels] of the scores' nats into [rows] of the frames' mean nats."""
        return row_sums((nats + self._log_deviation) * self._varies) / tf.reduce_sum(self._varies)
