"""Between frames in the user's units and the standard scores that the network works on."""

from __future__ import annotations

from wavenet.corpus.example import Example
from wavenet.graph.weights import Weights
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import CONSTANT


class Standardisation:
    def __init__(self, weights: Weights) -> None:
        self._mean = tf.stop_gradient(weights.target_mean)
        self._log_deviation = tf.stop_gradient(weights.target_log_deviation)
        self._varies = tf.cast(self._log_deviation > CONSTANT, tf.float32)

    def of_piece(self, piece: Example) -> Example:
        """Its inputs lose the last channel, which told frames from padding."""
        inputs, is_real = tf.split(piece.inputs, [int(piece.targets.shape[-1]), 1], axis=2)
        return piece._replace(
            inputs=self._scores(inputs) * is_real, targets=self._scores(piece.targets)
        )

    def nats_a_value(self, losses: Tensor) -> Tensor:
        """From the scores' losses, [streams, time, channels], to [streams, time] in own units."""
        summed = tf.reduce_sum((losses + self._log_deviation) * self._varies, axis=2)
        return summed / tf.reduce_sum(self._varies)

    def _scores(self, frames: Tensor) -> Tensor:
        return (frames - self._mean) * (self._varies * tf.exp(-self._log_deviation))
