"""Muon: momentum, orthogonalised, for the network's hidden matrices. It is Keller Jordan's method.

A matrix's gradient is dominated by a few directions. Giving all of them the same step lets the
weak ones learn too.
"""

from __future__ import annotations

import math
from typing import Callable, Mapping

from wavenet.config.options import TrainOptions
from wavenet.network.weights import Merging
from wavenet.system.tf_compat import Tensor, add_in_order, tf, zero_variable
from wavenet.training.state import Stored
from wavenet.training.update_rules import UpdateRule

# Of the `Weights`: all but the first layer, the last, the speakers' and the biases.
HIDDEN_MATRICES = ("gates", "dense", "skip", "hidden", "frame_gates", "frame_filter", "flow_layers")

# Each step maps a singular value s to s (a + b s^2 + c s^4). Five take them all to about 1.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_UPDATE_RMS = 0.2  # About that of Adam's updates, so that the two rates are of one kind.
_BLOCK_ROWS = 128
_MIN_BLOCK_WORK = 2**24  # Multiply-adds. Less is not worth waking a thread for.


class Muon(UpdateRule):
    def __init__(
        self,
        variables: Mapping[str, Tensor],
        merging: Merging,
        learning_rate: Tensor,
        options: TrainOptions,
        in_blocks: bool,
    ) -> None:
        self.variables = variables
        self._learning_rate = learning_rate
        self._options = options
        self._in_blocks = in_blocks
        with tf.name_scope("velocity"):
            self._velocities = {n: zero_variable(v.shape, n) for n, v in variables.items()}
        order = merging.order(variables, is_sorted=False)
        self.state = {"optimizer/muon/velocity": Stored(list(self._velocities.values()), order)}

    def apply(self, gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
        momentum = self._options.momentum
        kept_share = 1 - self._learning_rate * self._options.muon_weight_decay
        updates = {}
        for name, gradient in gradients.items():
            with tf.name_scope(f"muon/{name}"):
                weight = self.variables[name]
                velocity = momentum * self._velocities[name] + gradient
                direction = orthogonalised(momentum * velocity + gradient, self._in_blocks)
                scale = _UPDATE_RMS * math.sqrt(max(weight.shape.as_list()[-2:]))
                after = kept_share * weight - direction * (self._learning_rate * scale)
                updates[name] = tf.group(
                    weight.assign(after, read_value=False),
                    self._velocities[name].assign(velocity, read_value=False),
                )
        return updates


def orthogonalised(matrices: Tensor, in_blocks: bool = False) -> Tensor:
    """Return [..., rows, columns] with the same singular vectors, and values near 1."""
    rows, columns = matrices.shape.as_list()[-2:]
    if rows < columns:  # The Gram matrix of the shorter side is the cheaper.
        transposed = tf.linalg.matrix_transpose(matrices)
        return tf.linalg.matrix_transpose(orthogonalised(transposed, in_blocks))
    product, gram_matrix = tf.matmul, lambda x: tf.matmul(x, x, transpose_a=True)
    if in_blocks and len(matrices.shape) == 2:
        product, gram_matrix = _product_in_blocks, _gram_matrix_in_blocks

    norms = tf.sqrt(tf.reduce_sum(tf.square(matrices), axis=[-2, -1], keepdims=True))
    matrices *= 1 / (norms + 1e-12)
    iterate = _newton_schulz(columns, product)
    # A long matrix makes several steps at once on its small Gram matrix. All five would amplify
    # TF32's rounding until it blew up.
    for steps in (2, 3) if rows >= 2 * columns else (1,) * 5:
        matrices = product(matrices, iterate(gram_matrix(matrices), steps))
    return matrices


def _newton_schulz(size: int, product: Callable[..., Tensor]) -> Callable[[Tensor, int], Tensor]:
    """Return a function from a matrix's Gram matrix to what some steps multiply that matrix by."""
    a, b, c = _NEWTON_SCHULZ
    # Completing the square saves two passes. As constants, these would put megabytes in the graph.
    shift, rest = (tf.linalg.diag([each] * size) for each in (b / (2 * c), a - b * b / (4 * c)))

    def iterate(gram: Tensor, steps: int) -> Tensor:
        shifted = gram + shift
        factor = c * product(shifted, shifted) + rest
        if steps == 1:
            return factor
        return product(factor, iterate(product(product(factor, gram), factor), steps - 1))

    return iterate


def _blocks(matrix: Tensor) -> list[Tensor]:
    """Cut a matrix by its shape alone, so that no sum depends on the number of cores."""
    rows, columns = matrix.shape.as_list()
    size = max(_BLOCK_ROWS, _MIN_BLOCK_WORK // columns**2)
    count = max(rows // size, 1)
    return tf.split(matrix, [size] * (count - 1) + [-1]) if count > 1 else [matrix]


def _product_in_blocks(left: Tensor, right: Tensor) -> Tensor:
    return tf.concat([tf.matmul(block, right) for block in _blocks(left)], axis=0)


def _gram_matrix_in_blocks(matrix: Tensor) -> Tensor:
    return add_in_order([tf.matmul(block, block, transpose_a=True) for block in _blocks(matrix)])
