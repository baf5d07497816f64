"""Output heads: what the network's last layer stands for, and the loss of a sample under it.

`sampling/drawing.py` draws from the same distributions. A continuous head describes the signal
times `signal_gain`, and its loss is that of a 16-bit step, so it is positive like a softmax's.
"""

from __future__ import annotations

import math
from typing import Callable

from wavenet import ops
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.params import LOWEST_LOG_SCALE, STEP_OF_16_BITS, ModelParams


def _softmax(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    codes = ops.mu_law_encode(targets, params.quantization_channels)
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=codes, logits=outputs)


def _in_amplitudes(means: Tensor, log_scales: Tensor, gain: float) -> tuple[Tensor, Tensor]:
    return means / gain, tf.maximum(log_scales - math.log(gain), LOWEST_LOG_SCALE)


def _logistic(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """The components' logits, then their means, then their log scales."""
    step = STEP_OF_16_BITS
    logits, means, log_scales = tf.split(outputs, 3, axis=1)
    means, log_scales = _in_amplitudes(means, log_scales, params.signal_gain)
    level = tf.clip_by_value(tf.round(targets / step) * step, -1, 1 - step)[:, None]
    has_below, has_above = tf.cast(level > -1, tf.float32), tf.cast(level < 1 - step, tf.float32)
    inverse = tf.exp(-log_scales)
    top, bottom = (level + step / 2 - means) * inverse, (level - step / 2 - means) * inverse
    # sigmoid(top) - sigmoid(bottom) as three factors, none of which cancels. The two ends of
    # the range take the whole tail beyond them.
    width = tf.math.log(tf.maximum(-tf.math.expm1(-step * inverse), 1e-30))
    log_masses = has_above * (has_below * width - tf.nn.softplus(-top))
    log_masses -= has_below * tf.nn.softplus(bottom)
    return -tf.reduce_logsumexp(tf.nn.log_softmax(logits) + log_masses, axis=1)


def _gaussian(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """A mean and a log scale."""
    mean, log_scale = _in_amplitudes(outputs[:, 0], outputs[:, 1], params.signal_gain)
    score = (tf.clip_by_value(targets, -1, 1) - mean) * tf.exp(-log_scale)
    return tf.square(score) / 2 + log_scale + math.log(math.sqrt(2 * math.pi) / STEP_OF_16_BITS)


_LOSSES: dict[str, Callable[[Tensor, Tensor, ModelParams], Tensor]] = {
    "softmax": _softmax,
    "logistic": _logistic,
    "gaussian": _gaussian,
}


def losses(outputs: Tensor, targets: Tensor, params: ModelParams) -> Tensor:
    """Nats for each row of `outputs`, given the amplitudes that came."""
    return _LOSSES[params.output](outputs, targets, params)
