"""The head that predicts a whole mel frame: a Gaussian for each band, and a flow that ties them.

Bands that are drawn apart make a rough frame, with no harmonics. So a small network learns to carry
white noise to the standard scores that real frames have under those Gaussians. This is flow
matching (arXiv 2210.02747), along a quarter circle: for scores that are white, the flow stands
still. `generation/mel_streams.py` follows it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from wavenet.config.heads import LOWEST_MEL_SCALE
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf


class FlowTargets(NamedTuple):
    """Each is [rows, ...]. Only training draws the noise and time: they are 0 for a score."""

    frames: Tensor  # [bands], standardised.
    is_last: Tensor  # [1]: 1 if the utterance ends with this frame.
    noise: Tensor  # [bands]
    time: Tensor  # [1], from 0 at the noise to 1 at the frame.
    ripple: Tensor | None = None  # [bands]: the harmonics of a pitch that the model is given.


def flow_losses(outputs: Tensor, targets: FlowTargets, weights: Weights) -> tuple[Tensor, Tensor]:
    """Return [rows, bands] of nats under the Gaussians, and [rows] of the flow's and end's loss."""
    bands = int(targets.frames.shape[-1])
    sizes = [bands, bands, 1, int(weights.flow_output.shape[0]), -1]  # type: ignore[union-attr]
    means, log_scales, end_logit, context, depths = tf.split(outputs, sizes, axis=1)
    if targets.ripple is not None:
        means += depths * targets.ripple
    scales = LOWEST_MEL_SCALE + tf.nn.softplus(log_scales)
    scores = (targets.frames - means) / scales
    nats = tf.square(scores) / 2 + tf.math.log(scales) + math.log(2 * math.pi) / 2

    scores = tf.stop_gradient(scores)
    angle = targets.time * (math.pi / 2)
    position = tf.cos(angle) * targets.noise + tf.sin(angle) * scores
    velocity = tf.cos(angle) * scores - tf.sin(angle) * targets.noise
    errors = tf.square(_velocity(position, angle, context, weights) - velocity)
    end = tf.nn.sigmoid_cross_entropy_with_logits(labels=targets.is_last, logits=end_logit)
    return nats, tf.reduce_mean(errors, axis=1) + end[:, 0]


def _velocity(position: Tensor, angle: Tensor, context: Tensor, weights: Weights) -> Tensor:
    clock = [wave(turns * angle) for turns in (2, 4) for wave in (tf.sin, tf.cos)]
    hidden = context + tf.matmul(tf.concat([position, *clock], axis=1), weights.flow_input)
    for layer in tf.unstack(weights.flow_layers):
        hidden += tf.matmul(tf.nn.relu(hidden), layer)
    return tf.matmul(hidden, weights.flow_output)
