"""Towers, which each compute on one device, and `average_gradients`, which combines them.

Only two tensors cross between a tower and the first device in a step: the weights on their way
out, and the sums on their way back. Each is one flat vector.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple, Sequence

from wavenet.config.architecture import size_of
from wavenet.data.example import Example
from wavenet.model import SummedLoss, WaveNetModel
from wavenet.network.layers import FLOAT32, NO_SHORTCUTS, Shortcuts
from wavenet.network.weights import Weights, stack_weights
from wavenet.system.tf_compat import Tensor, compiled, tf
from wavenet.tasks import task_of

_SCALARS = 2  # In a vector of sums, the loss and its weight follow the gradient.


class FlatWeights:
    """The model's weights, stacked as the network takes them and laid end to end."""

    def __init__(self, model: WaveNetModel) -> None:
        self.model = model
        with tf.name_scope("flat_weights"):
            self._stacked = stack_weights(model.variables).present()
            self.vector = _concatenated(list(self._stacked.values()))
        self.size = int(self.vector.shape[0])

    def unflatten(self, vector: Tensor) -> Weights:
        shapes = {name: tensor.shape.as_list() for name, tensor in self._stacked.items()}
        parts = tf.split(vector, [size_of(shape) for shape in shapes.values()])
        return Weights(**{name: tf.reshape(p, shapes[name]) for name, p in zip(shapes, parts)})

    def gradients_by_variable(self, gradient: Tensor) -> dict[str, Tensor]:
        """From a gradient of `vector` to those of the model's variables."""
        variables = self.model.named_variables
        gradients = tf.gradients(self.vector, list(variables.values()), grad_ys=gradient)
        return dict(zip(variables, gradients))


class Tower:
    """A piece's loss in float32, computed from a copy of the weights on the default device."""

    def __init__(self, shared: FlatWeights, piece: Example, short_context: bool = False) -> None:
        self.piece = piece
        self._shared = shared
        copy = _local_vector(shared.size, "weights")
        self.prepare = copy.assign(shared.vector, read_value=False)
        self._vector = copy.read_value()
        self.weights = shared.unflatten(self._vector)
        self.loss = self._loss(piece, self.weights, Shortcuts(FLOAT32, short_context))

    def _loss(self, piece: Example, weights: Weights, shortcuts: Shortcuts) -> SummedLoss:
        model = self._shared.model
        return task_of(model.params).summed_loss(model, piece, weights, shortcuts)


class TrainingTower(Tower):
    """Also adds the piece's gradient and loss to the accumulator that `lane` chooses.

    On a CPU, several threads run this one graph at once. Each has an accumulator to itself, so
    no race decides the order of a sum. Mixed precision and `xla` apply to training alone:
    held-out audio is scored as generation will hear it, and in any shape.
    """

    def __init__(
        self,
        shared: FlatWeights,
        piece: Example,
        lane: Tensor,
        lanes: int,
        shortcuts: Shortcuts = NO_SHORTCUTS,
        loss_scale: Tensor | None = None,
        xla: bool = False,
    ) -> None:
        super().__init__(shared, piece, shortcuts.short_context)

        def sums_of(piece: Example, vector: Tensor, loss_scale: Tensor | None) -> Tensor:
            weights = shared.unflatten(vector)
            return _sums(self._loss(piece, weights, shortcuts), weights, loss_scale)

        if xla:  # The weights are an argument, as XLA cannot read another device's variables.
            sums = compiled(sums_of)(piece, self._vector, loss_scale)
        elif shortcuts.precision != FLOAT32:
            sums = sums_of(piece, self._vector, loss_scale)
        else:
            sums = _sums(self.loss, self.weights, loss_scale)
        with tf.name_scope("accumulate"):
            accumulators = [_local_vector(shared.size + _SCALARS, "sums") for _ in range(lanes)]
            handles = [accumulator.handle for accumulator in accumulators]
            own = handles[0] if lanes == 1 else tf.gather(tf.stack(handles), lane)
            self.accumulate = tf.raw_ops.AssignAddVariableOp(resource=own, value=sums)
            self.sums = _add_in_order([accumulator.read_value() for accumulator in accumulators])
            self.prepare = tf.group(self.prepare, [each.initializer for each in accumulators])


class Averages(NamedTuple):
    """Means over the real targets of a step."""

    gradients: dict[str, Tensor]  # By the variables' names.
    loss: Tensor
    sums: Tensor  # What both come from. A cluster feeds it the sum over its workers.


def average_gradients(towers: Sequence[TrainingTower], shared: FlatWeights) -> Averages:
    """Add the towers' sums, and divide by the number of targets that went into them."""
    with tf.name_scope("average_gradients"):
        sums = tf.identity(_add_in_order([tower.sums for tower in towers]), "sums")
        gradient, nats, weight = tf.split(sums, [shared.size, 1, 1])
        return Averages(
            gradients=shared.gradients_by_variable(gradient / weight),
            loss=tf.reshape(nats / weight, []),
            sums=sums,
        )


def _sums(loss: SummedLoss, weights: Weights, loss_scale: Tensor | None) -> Tensor:
    """The gradient of the summed loss, that loss, and its weight, as one vector."""
    wanted = list(weights.present().values())
    if loss_scale is None:
        gradients = tf.gradients(loss.nats, wanted, unconnected_gradients="zero")
        return _concatenated([*gradients, loss.nats, loss.weight])
    # The scale is of the mean loss, so that one scale suits pieces of any size.
    factor = loss_scale / loss.weight
    scaled = tf.gradients(loss.nats, wanted, grad_ys=factor, unconnected_gradients="zero")
    return _concatenated([_concatenated(scaled) / factor, loss.nats, loss.weight])


def _concatenated(tensors: Sequence[Tensor]) -> Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def _add_in_order(tensors: Sequence[Tensor]) -> Tensor:
    # Not `add_n`, which starts with whichever input's memory it can reuse.
    return reduce(tf.add, tensors)


def _local_vector(size: int, name: str) -> Tensor:
    """Working memory, which no checkpoint holds."""
    local = [tf.GraphKeys.LOCAL_VARIABLES]
    zeros = tf.zeros([size])
    return tf.Variable(zeros, trainable=False, collections=local, name=name, use_resource=True)
