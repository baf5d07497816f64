"""The head that predicts a whole mel frame: a Gaussian for each band, and a flow that ties them.

Bands that are drawn apart make a rough frame, with no harmonics. So a small network learns to carry
white noise to the standard scores that real frames have under those Gaussians. This is flow
matching (arXiv 2210.02747), along a quarter circle: for scores that are white, the flow stands
still. Generation has its own copy of this small network, in `generation/voice/mel_stream.py`.
Change both: `tests/voice/test_flow.py` compares them.
"""

from __future__ import annotations

import math

from wavenet.config.heads import LOWEST_MEL_SCALE, HeadParams
from wavenet.data.example import FlowTargets
from wavenet.network.heads import Standardisation
from wavenet.network.rows import row_means
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf


def flow_losses(
    outputs: Tensor, joined: Tensor, params: HeadParams, weights: Weights
) -> tuple[Tensor, Tensor]:
    """Return [rows] of nats under the Gaussians, and [rows] of the flow's and the end's loss."""
    bands = params.target_channels
    targets = FlowTargets.split(joined, params, tf)
    standardisation = Standardisation(weights)
    sizes = [bands, bands, 1, params.flow_channels, -1]
    means, log_scales, end_logit, context, depths = tf.split(outputs, sizes, axis=1)
    if params.says_text:
        means += depths * targets.ripple
    scales = LOWEST_MEL_SCALE + tf.nn.softplus(log_scales)
    scores = (standardisation.scores(targets.frames) - means) / scales
    nats = tf.square(scores) / 2 + tf.math.log(scales) + math.log(2 * math.pi) / 2

    scores = tf.stop_gradient(scores)
    angle = targets.time * (math.pi / 2)
    position = tf.cos(angle) * targets.noise + tf.sin(angle) * scores
    velocity = tf.cos(angle) * scores - tf.sin(angle) * targets.noise
    errors = tf.square(_velocity(position, angle, context, weights) - velocity)
    end = tf.nn.sigmoid_cross_entropy_with_logits(labels=targets.is_last, logits=end_logit)
    return standardisation.nats_per_value(nats), row_means(errors) + tf.squeeze(end, axis=1)


def _velocity(position: Tensor, angle: Tensor, context: Tensor, weights: Weights) -> Tensor:
    clock = [wave(turns * angle) for turns in (2, 4) for wave in (tf.sin, tf.cos)]
    hidden = context + tf.matmul(tf.concat([position, *clock], axis=1), weights["flow_input"])
    for layer in tf.unstack(weights["flow_layers"]):
        hidden += tf.matmul(tf.nn.relu(hidden), layer)
    return tf.matmul(hidden, weights["flow_output"])
