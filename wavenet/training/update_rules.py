"""Update rules: each turns the gradient of some of the weights into their new values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Mapping, Sequence

import numpy as np

from wavenet.ops import optimizer_factory
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import EMBEDDING, Shape, size_of
from wavenet.training.options import OptimizerOptions


class UpdateRule(ABC):
    """Works on one flat copy of its weights: slots for each would take seconds to build."""

    shapes: Mapping[str, Shape]  # Of its weights, in the order of the flat vectors.

    @abstractmethod
    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        """The weights after a step. Computing them advances the state."""

    @property
    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """Its variables by their names in a checkpoint, once `updated` has been built."""


class ElementwiseRule(UpdateRule):
    """One of TensorFlow's optimisers. With Muon it is Adam, for the weights that Muon leaves."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        learning_rate: Tensor,
        options: OptimizerOptions,
        prefix: str = "optimizer",
    ) -> None:
        self.shapes = shapes
        self._prefix = f"{prefix}/{options.optimizer}"
        kind = "adam" if options.optimizer == "muon" else options.optimizer
        settings = {"learning_rate": learning_rate, "momentum": options.momentum}
        if kind == "adam":
            settings.update(beta2=options.adam_beta2, epsilon=options.adam_epsilon)
        self._optimizer = optimizer_factory[kind](**settings)
        self._flat = flat_variable(sum(size_of(shape) for shape in shapes.values()), "weights")

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        with tf.control_dependencies([self._flat.assign(weights, read_value=False)]):
            applied = self._optimizer.apply_gradients([(gradient, self._flat)])
        with tf.control_dependencies([applied]):
            return self._flat.read_value()

    @property
    def state(self) -> dict[str, Tensor]:
        """Under names of our own, which do not depend on the TensorFlow release."""
        optimizer = self._optimizer
        state = {name: optimizer.get_slot(self._flat, name) for name in optimizer.get_slot_names()}
        slots = {variable.op.name for variable in state.values()}
        for variable in optimizer.variables():
            if variable.op.name not in slots:  # A second optimiser's beta1_power is beta1_power_1.
                name = variable.op.name.split("/")[-1].rstrip("0123456789").rstrip("_")
                state[name] = variable
        return {f"{self._prefix}/{name}": variable for name, variable in state.items()}


class SpeakerRows(ElementwiseRule):
    """For some rows of the speaker table. The others keep every bit."""

    def __init__(
        self, table: Shape, rows: Sequence[int], learning_rate: Tensor, options: OptimizerOptions
    ) -> None:
        super().__init__({EMBEDDING: table}, learning_rate, options, "optimizer/new_speakers")
        self._is_trained = np.repeat(np.isin(np.arange(table[0]), rows), table[1])

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        return tf.where(self._is_trained, super().updated(weights, gradient), weights)

    def lead_over(self, average: Tensor, table: Tensor) -> Tensor:
        """How far the trained rows are from the `average`, whose other weights come first."""
        others = average.shape.as_list()[0] - self._is_trained.size
        lead = (table - average[others:]) * self._is_trained.astype(np.float32)
        return tf.pad(lead, [[others, 0]])


def flattened(tensors: Mapping[str, Tensor], shapes: Mapping[str, Shape]) -> Tensor:
    return tf.concat([tf.reshape(tensors[name], [-1]) for name in shapes], axis=0)


def unflattened(flat: Tensor, shapes: Mapping[str, Shape]) -> dict[str, Tensor]:
    parts = tf.split(flat, [size_of(shape) for shape in shapes.values()])
    return {name: tf.reshape(part, shapes[name]) for name, part in zip(shapes, parts)}


def flat_variable(size: int, name: str) -> Tensor:
    with tf.control_dependencies(None):
        return tf.Variable(tf.zeros([size]), name=name, use_resource=True)
