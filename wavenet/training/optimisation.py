"""The `optimizer` scope: checking a step's gradient, clipping it, and updating the weights."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from wavenet.model import WaveNetModel
from wavenet.ops import optimizer_factory
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import AVERAGE, is_bias, size_of
from wavenet.training.options import OptimizerOptions


class Update(NamedTuple):
    """Scalars, as tensors or as their values. Fetching them does not make the update."""

    loss: Any
    gradient_norm: Any  # Before clipping, and without the L2 term.
    l2_term: Any  # Of the weights as they were.
    is_skipped: Any  # The loss or the gradient was not finite, so nothing changed.


class Optimizer:
    """Works on one flat copy of the weights: slots for each would take seconds to build."""

    def __init__(
        self,
        model: WaveNetModel,
        gradients: Mapping[str, Tensor],
        loss: Tensor,
        options: OptimizerOptions,
    ) -> None:
        self._options = options
        self._shapes = model.architecture.flat_shapes
        variables = model.named_variables
        with tf.name_scope("optimizer"):
            self._learning_rate = tf.placeholder(tf.float32, [], "learning_rate")
            self._average_decay = tf.placeholder(tf.float32, [], "average_decay")
            gradient = self._flatten(gradients)
            weights = self._flatten(variables)

            norm = tf.sqrt(tf.reduce_sum(tf.square(gradient)))
            is_skipped = tf.logical_not(tf.math.is_finite(loss + norm))
            if options.clip_norm:
                gradient *= options.clip_norm / tf.maximum(norm, options.clip_norm)
            l2_term, gradient = self._with_l2(weights, gradient)
            self.scalars = Update(loss, norm, l2_term, is_skipped)
            with tf.name_scope("gradient_norms"):
                self.gradient_norms = tf.sqrt(
                    2 * tf.stack([tf.nn.l2_loss(gradients[name]) for name in self._shapes])
                )

            self.average: Tensor | None = None
            if options.ema_decay:
                self.average = _flat_variable(weights, "average")
            with tf.control_dependencies([l2_term]):
                updated = self._updated(weights, gradient, is_skipped)
            parts = tf.split(updated, [size_of(shape) for shape in self._shapes.values()])
            self.update = tf.group(
                [
                    variables[name].assign(tf.reshape(part, shape), read_value=False)
                    for (name, shape), part in zip(self._shapes.items(), parts)
                ]
            )

    @property
    def variables(self) -> dict[str, Tensor]:
        """What a checkpoint holds of the optimiser."""
        return self.state if self.average is None else {**self.state, AVERAGE: self.average}

    def feed(self, step: int, learning_rate: float) -> dict[Tensor, Any]:
        # Early on, the average spans a tenth of the run, so that it forgets the first weights.
        decay = min(self._options.ema_decay, step / (step + 10))
        return {self._learning_rate: learning_rate, self._average_decay: decay}

    def _flatten(self, tensors: Mapping[str, Tensor]) -> Tensor:
        return tf.concat([tf.reshape(tensors[name], [-1]) for name in self._shapes], axis=0)

    def _with_l2(self, weights: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The L2 term, and the gradient with that term's added."""
        strength = self._options.l2_regularization_strength
        if not strength:
            return tf.constant(0.0), gradient
        biases = sum(size_of(shape) for shape in self._shapes.values() if is_bias(shape))
        decayed = weights[biases:]
        l2_term = strength * tf.nn.l2_loss(decayed)
        return l2_term, gradient + strength * tf.pad(decayed, [[biases, 0]])

    def _updated(self, weights: Tensor, gradient: Tensor, is_skipped: Tensor) -> Tensor:
        """The weights after this step. It also advances the optimiser's state and the average."""
        options = self._options
        # What is fed starts on the host. These bring it to the device before the branch needs it.
        learning_rate = tf.identity(self._learning_rate)
        forgotten_share = 1 - self._average_decay
        settings = {"learning_rate": learning_rate, "momentum": options.momentum}
        if options.optimizer == "adam":
            settings.update(beta2=options.adam_beta2, epsilon=options.adam_epsilon)
        optimizer = optimizer_factory[options.optimizer](**settings)
        flat = _flat_variable(weights, "weights")

        def apply() -> Tensor:
            with tf.control_dependencies([flat.assign(weights, read_value=False)]):
                applied = optimizer.apply_gradients([(gradient, flat)])
            with tf.control_dependencies([applied]):
                after = flat.read_value()
            if self.average is None:
                return after
            change = forgotten_share * (after - self.average)
            with tf.control_dependencies([self.average.assign_add(change, read_value=False)]):
                return tf.identity(after)

        updated = tf.cond(is_skipped, lambda: weights, apply)
        self.state = _named_state(optimizer, f"optimizer/{options.optimizer}", flat)
        return updated


def _flat_variable(like: Tensor, name: str) -> Tensor:
    with tf.control_dependencies(None):
        return tf.Variable(tf.zeros(like.shape), name=name, use_resource=True)


def _named_state(optimizer: Any, prefix: str, flat: Tensor) -> dict[str, Tensor]:
    """Names of our own for checkpoints, which do not depend on the TensorFlow release."""
    state = {name: optimizer.get_slot(flat, name) for name in optimizer.get_slot_names()}
    slots = {variable.op.name for variable in state.values()}
    for variable in optimizer.variables():
        if variable.op.name not in slots:
            state[variable.op.name.split("/")[-1]] = variable
    return {f"{prefix}/{name}": variable for name, variable in state.items()}
