"""The loss of each head in `config/heads.py`, and the coding of its targets.

A continuous head describes the signal times `signal_gain`. Its loss is that of a 16-bit step, so
it is positive, like a softmax's.
"""

from __future__ import annotations

import math

from wavenet.config.architecture import CONSTANT
from wavenet.config.heads import LOWEST_FRAME_LOG_SCALE, LOWEST_LOG_SCALE, STEP_OF_16_BITS
from wavenet.config.params import ModelParams
from wavenet.data.example import Example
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


def losses(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """Return the loss of each row, from `outputs` of [rows, the head's width] and its target."""
    return globals()[params.head.loss](outputs, targets, params)


def softmax_loss(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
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


def logistic_mixture_loss(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """Return [rows] of nats, from the components' logits, then means, then log scales."""
    step = STEP_OF_16_BITS
    logits, means, log_scales = tf.split(outputs, 3, axis=1)
    means, log_scales = _in_amplitudes(means, log_scales, params.signal_gain)
    level = tf.clip_by_value(tf.round(targets / step) * step, -1, 1 - step)[:, None]
    inverse_scales = tf.exp(-log_scales)
    top = (level + step / 2 - means) * inverse_scales
    bottom = (level - step / 2 - means) * inverse_scales

    # sigmoid(top) - sigmoid(bottom) as three factors, none of which cancels. The two ends of
    # the range take the whole tail beyond them.
    has_below = tf.cast(level > -1, tf.float32)
    has_above = tf.cast(level < 1 - step, tf.float32)
    log_width = tf.math.log(tf.maximum(-tf.math.expm1(-step * inverse_scales), 1e-30))
    log_masses = has_above * (has_below * log_width - tf.nn.softplus(-top))
    log_masses -= has_below * tf.nn.softplus(bottom)
    return -tf.reduce_logsumexp(tf.nn.log_softmax(logits) + log_masses, axis=1)


def gaussian_loss(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """Return [rows] of nats, from a mean and a log scale."""
    mean, log_scale = _in_amplitudes(outputs[:, 0], outputs[:, 1], params.signal_gain)
    score = (tf.clip_by_value(targets, -1, 1) - mean) * tf.exp(-log_scale)
    return tf.square(score) / 2 + log_scale + math.log(math.sqrt(2 * math.pi) / STEP_OF_16_BITS)


def gaussian_mixture_loss(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """Return [rows, channels] of nats, from each channel's logits, means and log scales."""
    by_channel = tf.reshape(outputs, [-1, params.target_channels, 3 * params.mixture_components])
    logits, means, log_scales = tf.split(by_channel, 3, axis=2)
    log_scales = LOWEST_FRAME_LOG_SCALE + tf.nn.softplus(log_scales - LOWEST_FRAME_LOG_SCALE)
    scores = (targets[:, :, None] - means) * tf.exp(-log_scales)
    log_densities = -tf.square(scores) / 2 - log_scales - math.log(2 * math.pi) / 2
    return -tf.reduce_logsumexp(tf.nn.log_softmax(logits) + log_densities, axis=2)


def _in_amplitudes(means: Tensor, log_scales: Tensor, gain: float) -> tuple[Tensor, Tensor]:
    return means / gain, tf.maximum(log_scales - math.log(gain), LOWEST_LOG_SCALE)


class Standardisation:
    def __init__(self, weights: Weights) -> None:
        self._mean = tf.stop_gradient(weights.target_mean)
        self._log_deviation = tf.stop_gradient(weights.target_log_deviation)
        self._varies = tf.cast(self._log_deviation > CONSTANT, tf.float32)

    def standardise(self, piece: Example) -> Example:
        """Standardise a piece. Its inputs lose the last channel, which marked real frames."""
        inputs, is_real = tf.split(piece.inputs, [int(piece.targets.shape[-1]), 1], axis=2)
        return piece._replace(
            inputs=self._scores(inputs) * is_real, targets=self._scores(piece.targets)
        )

    def nats_per_value(self, losses: Tensor) -> Tensor:
        """Turn the scores' losses, [streams, time, channels], into [streams, time] in units."""
        summed = tf.reduce_sum((losses + self._log_deviation) * self._varies, axis=2)
        return summed / tf.reduce_sum(self._varies)

    def _scores(self, frames: Tensor) -> Tensor:
        return (frames - self._mean) * (self._varies * tf.exp(-self._log_deviation))
