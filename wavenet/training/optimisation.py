"""Applying a step's summed gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.model import WaveNetModel
from wavenet.ops import optimizer_factory
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import AVERAGE, is_bias
from wavenet.training.options import TrainOptions


class Optimisation:
    """The optimiser sees one flat copy of the weights: slots for each take seconds to build."""

    def __init__(self, model: WaveNetModel, options: TrainOptions) -> None:
        self._names, self._options = list(model.architecture.flat_shapes), options
        variables = [model.named_variables[name] for name in self._names]
        sizes = [variable.shape.num_elements() for variable in variables]
        self._starts = np.cumsum([0, *sizes[:-1]])
        biases = sum(size for size, v in zip(sizes, variables) if is_bias(v.shape))
        strength = options.l2_regularization_strength
        with tf.name_scope("optimizer"):
            gradient = self._gradient = tf.placeholder(tf.float32, [sum(sizes)], "gradient")
            self._rate = tf.placeholder(tf.float32, [], "learning_rate")
            self._decay = tf.placeholder(tf.float32, [], "average_decay")
            adam = {"beta2": options.adam_beta2, "epsilon": options.adam_epsilon}
            optimizer = optimizer_factory[options.optimizer](
                self._rate, options.momentum, **(adam if options.optimizer == "adam" else {})
            )
            before = tf.concat([tf.reshape(variable, [-1]) for variable in variables], 0)
            self._l2_term = tf.constant(0.0)
            if strength:
                self._l2_term = strength * tf.nn.l2_loss(before[biases:])
                gradient += strength * tf.pad(before[biases:], [[biases, 0]])
            flat = tf.Variable(tf.zeros(sum(sizes)), name="weights", use_resource=True)
            with tf.control_dependencies([self._l2_term, flat.assign(before, read_value=False)]):
                update = optimizer.apply_gradients([(gradient, flat)])
            with tf.control_dependencies([update]):
                after = flat.read_value()
            updates = [
                variable.assign(tf.reshape(part, variable.shape), read_value=False)
                for variable, part in zip(variables, tf.split(after, sizes))
            ]
            self.state = _named_state(optimizer, f"optimizer/{options.optimizer}", flat)
            self.averages: dict[str, Tensor] = {}
            if options.ema_decay:
                average = tf.Variable(tf.zeros(sum(sizes)), name="average", use_resource=True)
                self.averages[AVERAGE] = average
                updates.append(average.assign_add((1 - self._decay) * (after - average)))
            self._apply = tf.group(updates)

    def squared_norms(self, gradient: np.ndarray) -> dict[str, float]:
        """By variable. Infinite where the optimiser's own squares would overflow."""
        with np.errstate(all="ignore"):
            return dict(zip(self._names, np.add.reduceat(gradient**2, self._starts).tolist()))

    def apply(self, sess: Any, gradient: np.ndarray, norm: float, rate: float, step: int) -> float:
        """Returns the L2 term of the weights as they were."""
        if 0 < self._options.clip_norm < norm:
            gradient = gradient * np.float32(self._options.clip_norm / norm)
        # Early on, the average spans a tenth of the run, so that it forgets the first weights.
        decay = min(self._options.ema_decay, step / (step + 10))
        feed = {self._gradient: gradient, self._rate: rate, self._decay: decay}
        return float(sess.run([self._l2_term, self._apply], feed)[0])


def _named_state(optimizer: Any, prefix: str, flat: Tensor) -> dict[str, Tensor]:
    """Names of our own for checkpoints, which do not depend on the TensorFlow release."""
    slots = {name: optimizer.get_slot(flat, name) for name in optimizer.get_slot_names()}
    taken = {variable.op.name for variable in slots.values()}
    others = {v.op.name.split("/")[-1]: v for v in optimizer.variables() if v.op.name not in taken}
    return {f"{prefix}/{name}": variable for name, variable in {**slots, **others}.items()}
