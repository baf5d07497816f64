"""Applying a step's summed gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.architecture import is_bias
from wavenet.model import WaveNetModel
from wavenet.ops import optimizer_factory
from wavenet.tf_compat import Tensor, tf
from wavenet.training.options import TrainOptions


class Optimisation:
    def __init__(self, model: WaveNetModel, options: TrainOptions) -> None:
        self._names = list(model.named_variables)
        variables = list(model.named_variables.values())
        sizes = [variable.shape.num_elements() for variable in variables]
        self._starts = np.cumsum([0, *sizes[:-1]])
        strength = options.l2_regularization_strength
        optimizer = optimizer_factory[options.optimizer](
            learning_rate=options.learning_rate, momentum=options.momentum
        )
        with tf.name_scope("optimizer"):
            self._gradient = tf.placeholder(tf.float32, [sum(sizes)], "gradient")
            gradients = []
            for part, variable in zip(tf.split(self._gradient, sizes), variables):
                part = tf.reshape(part, variable.shape)
                decays = strength and not is_bias(variable.shape)
                gradients.append(part + strength * variable if decays else part)
            self._l2_term = strength * model.l2_loss() if strength else tf.constant(0.0)
            with tf.control_dependencies([self._l2_term]):
                self._apply = optimizer.apply_gradients(zip(gradients, variables))
        self.state = _named_state(optimizer, f"optimizer/{options.optimizer}", model)

    def squared_norms(self, gradient: np.ndarray) -> dict[str, float]:
        """By variable. Infinite where the optimiser's own squares would overflow."""
        with np.errstate(all="ignore"):
            return dict(zip(self._names, np.add.reduceat(gradient**2, self._starts).tolist()))

    def apply(self, sess: Any, gradient: np.ndarray) -> float:
        """Returns the L2 term of the weights as they were."""
        return float(sess.run([self._l2_term, self._apply], {self._gradient: gradient})[0])


def _named_state(optimizer: Any, prefix: str, model: WaveNetModel) -> dict[str, Tensor]:
    """Names of our own for checkpoints, which do not depend on the TensorFlow release."""
    state = {
        f"{prefix}/{slot}/{name}": optimizer.get_slot(variable, slot)
        for slot in optimizer.get_slot_names()
        for name, variable in model.named_variables.items()
    }
    slots = {variable.op.name for variable in state.values()}
    for variable in optimizer.variables():
        if variable.op.name not in slots:
            state[f"{prefix}/{variable.op.name.rpartition('/')[2]}"] = variable
    return state
