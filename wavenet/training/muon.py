"""Muon: momentum, orthogonalised, for the network's hidden matrices.

A matrix's gradient is dominated by a few directions. Giving all of them the same step lets the
weak ones learn too. The method is Keller Jordan's.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import SCOPE, Architecture, Shape, size_of
from wavenet.training.update_rules import UpdateRule, flat_variable

# Each step maps a singular value s to a s + b s^3 + c s^5. Five take them all to about 1.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_RMS = 0.2  # About that of Adam's updates, so that the two rates are of one kind.


class MatrixBatch(NamedTuple):
    """Weights that, laid end to end, are [matrices, side_by_side, rows, columns]."""

    shapes: dict[str, Shape]
    matrices: int
    side_by_side: int = 1  # Filter and gate are one matrix.

    @property
    def size(self) -> int:
        return sum(size_of(shape) for shape in self.shapes.values())

    @property
    def columns(self) -> int:
        return next(iter(self.shapes.values()))[-1]


def hidden_matrices(architecture: Architecture) -> list[MatrixBatch]:
    """All but the first layer, the last, the speakers' weights and the biases."""
    shapes = architecture.shapes
    layers = len(architecture.params.dilations)

    def of_each_layer(*keys: str) -> dict[str, Shape]:
        names = [f"{SCOPE}/dilated_stack/layer{i}/{key}" for i in range(layers) for key in keys]
        return {name: shapes[name] for name in names}

    def alone(name: str) -> MatrixBatch:
        return MatrixBatch({name: shapes[name]}, matrices=1)

    batches = [
        MatrixBatch(of_each_layer("filter", "gate"), matrices=layers, side_by_side=2),
        MatrixBatch(of_each_layer("dense"), matrices=layers),
        MatrixBatch(of_each_layer("skip"), matrices=1),
        alone(f"{SCOPE}/postprocessing/postprocess1"),
    ]
    if architecture.params.has_frames:
        batches.append(MatrixBatch(of_each_layer("lc_filter", "lc_gate"), layers, side_by_side=2))
        batches.append(alone(f"{SCOPE}/local_condition/filter"))
    return batches


class Muon(UpdateRule):
    def __init__(
        self, batches: list[MatrixBatch], learning_rate: Tensor, momentum: float, decay: float
    ) -> None:
        self.shapes = {name: shape for batch in batches for name, shape in batch.shapes.items()}
        self._batches = batches
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._decay = decay
        self._velocity = flat_variable(sum(batch.size for batch in batches), "velocity")

    @property
    def state(self) -> dict[str, Tensor]:
        return {"optimizer/muon/velocity": self._velocity}

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        velocity = self._momentum * self._velocity + gradient
        nesterov = self._momentum * velocity + gradient
        parts = tf.split(nesterov, [batch.size for batch in self._batches])
        direction = tf.concat([_direction(*each) for each in zip(parts, self._batches)], axis=0)
        with tf.control_dependencies([self._velocity.assign(velocity, read_value=False)]):
            return weights - self._learning_rate * (direction + self._decay * weights)


def _direction(flat: Tensor, batch: MatrixBatch) -> Tensor:
    apart = tf.reshape(flat, [batch.matrices, batch.side_by_side, -1, batch.columns])
    by_row = tf.transpose(apart, [0, 2, 1, 3])
    matrices = tf.reshape(by_row, [batch.matrices, -1, batch.side_by_side * batch.columns])
    longer_side = max(matrices.shape.as_list()[1:])
    directions = orthogonalised(matrices) * (_UPDATE_RMS * math.sqrt(longer_side))
    return tf.reshape(tf.transpose(tf.reshape(directions, by_row.shape), [0, 2, 1, 3]), [-1])


def orthogonalised(matrices: Tensor) -> Tensor:
    """[batch, rows, columns], with the same singular vectors and singular values near 1."""
    _, rows, columns = matrices.shape.as_list()
    if rows > columns:  # The Gram matrix of the shorter side is the cheaper.
        return tf.linalg.matrix_transpose(orthogonalised(tf.linalg.matrix_transpose(matrices)))
    norms = tf.sqrt(tf.reduce_sum(tf.square(matrices), axis=[1, 2], keepdims=True))
    matrices /= norms + 1e-12
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = tf.matmul(matrices, matrices, transpose_b=True)
        matrices = a * matrices + tf.matmul(b * gram + c * tf.matmul(gram, gram), matrices)
    return matrices
