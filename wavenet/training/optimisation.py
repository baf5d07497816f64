"""Applying a step's summed gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.architecture import EMBEDDING, is_bias
from wavenet.model import WaveNetModel
from wavenet.ops import optimizer_factory
from wavenet.tf_compat import Tensor, tf
from wavenet.training.options import TrainOptions


def flat_order(model: WaveNetModel) -> dict[str, Tensor]:
    """The variables in the order of flat gradients and of the optimiser's stored state.

    Biases are first, so that L2 covers one stretch. The speaker table is last, so that it can grow.
    """
    variables = model.named_variables
    names = sorted(variables, key=lambda n: (not is_bias(variables[n].shape), n == EMBEDDING, n))
    return {name: variables[name] for name in names}


class Optimisation:
    """The optimiser sees one flat copy of the weights: slots for each take seconds to build."""

    def __init__(self, model: WaveNetModel, options: TrainOptions) -> None:
        ordered = flat_order(model)
        self._names, variables = list(ordered), list(ordered.values())
        sizes = [variable.shape.num_elements() for variable in variables]
        self._starts = np.cumsum([0, *sizes[:-1]])
        biases = sum(size for size, v in zip(sizes, variables) if is_bias(v.shape))
        strength = options.l2_regularization_strength
        optimizer = optimizer_factory[options.optimizer](
            learning_rate=options.learning_rate, momentum=options.momentum
        )
        with tf.name_scope("optimizer"):
            gradient = self._gradient = tf.placeholder(tf.float32, [sum(sizes)], "gradient")
            before = tf.concat([tf.reshape(variable, [-1]) for variable in variables], 0)
            self._l2_term = tf.constant(0.0)
            if strength:
                self._l2_term = strength * tf.nn.l2_loss(before[biases:])
                gradient += strength * tf.pad(before[biases:], [[biases, 0]])
            flat = tf.Variable(tf.zeros(sum(sizes)), name="weights", use_resource=True)
            with tf.control_dependencies([self._l2_term, flat.assign(before, read_value=False)]):
                update = optimizer.apply_gradients([(gradient, flat)])
            with tf.control_dependencies([update]):
                parts = tf.split(flat.read_value(), sizes)
            self._apply = tf.group(
                [
                    v.assign(tf.reshape(p, v.shape), read_value=False)
                    for v, p in zip(variables, parts)
                ]
            )
        self.state = _named_state(optimizer, f"optimizer/{options.optimizer}", flat)

    def squared_norms(self, gradient: np.ndarray) -> dict[str, float]:
        """By variable. Infinite where the optimiser's own squares would overflow."""
        with np.errstate(all="ignore"):
            return dict(zip(self._names, np.add.reduceat(gradient**2, self._starts).tolist()))

    def apply(self, sess: Any, gradient: np.ndarray) -> float:
        """Returns the L2 term of the weights as they were."""
        return float(sess.run([self._l2_term, self._apply], {self._gradient: gradient})[0])


def _named_state(optimizer: Any, prefix: str, flat: Tensor) -> dict[str, Tensor]:
    """Names of our own for checkpoints, which do not depend on the TensorFlow release."""
    slots = {name: optimizer.get_slot(flat, name) for name in optimizer.get_slot_names()}
    taken = {variable.op.name for variable in slots.values()}
    others = {v.op.name.split("/")[-1]: v for v in optimizer.variables() if v.op.name not in taken}
    return {f"{prefix}/{name}": variable for name, variable in {**slots, **others}.items()}
