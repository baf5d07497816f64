"""What training changes: a dozen merged variables on the device, and hundreds in a checkpoint.

Merging and unmerging in every step would take thousands of ops, and seconds to build. So it is
done in NumPy, when a checkpoint is written or read.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import SCOPE, Architecture
from wavenet.network.weights import Merging, Weights
from wavenet.runs.checkpoint import assign
from wavenet.system.arrays import FlatLayout
from wavenet.system.tf_compat import Tensor, tf, zero_variable


class MergedModel:
    """A variable for each of the network's merged `Weights`. They start as zeros."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture
        self.params = architecture.params
        self.merging = Merging(architecture)
        self.layout = self.merging.layout
        shapes = self.layout.shapes
        with tf.name_scope(SCOPE):
            self.variables = {name: zero_variable(shapes[name], name) for name in shapes}

    def weights(self) -> Weights:
        return {name: each.read_value() for name, each in self.variables.items()}


class Stored(NamedTuple):
    """One of a checkpoint's tensors, as the values of some variables that are laid end to end."""

    variables: Sequence[Tensor]
    order: np.ndarray  # Indices into those values, in the tensor's shape.

    @classmethod
    def as_they_are(cls, variables: Sequence[Tensor]) -> Stored:
        order = np.arange(sum(each.shape.num_elements() for each in variables), dtype=np.int32)
        return cls(variables, order if len(variables[0].shape) else order.reshape(()))


class TrainingState:
    """Reads and writes the weights and the optimiser's `others` by their names in a checkpoint."""

    def __init__(self, sess: Any, model: MergedModel, others: Mapping[str, Stored]) -> None:
        self._sess = sess
        groups = [model.variables.values(), *(stored.variables for stored in others.values())]
        self._variables = {each.name: each for group in groups for each in group}
        shapes = {name: each.shape.as_list() for name, each in self._variables.items()}
        self._layout = FlatLayout(shapes)
        # For each tensor: where its variables start in a snapshot, and its indices from there.
        self._places = {name: (0, order) for name, order in model.merging.indices.items()}
        for name, (variables, order) in others.items():
            slices = [self._layout.slices[each.name] for each in variables]
            assert all(one.stop == following.start for one, following in zip(slices, slices[1:]))
            self._places[name] = (slices[0].start, order)
        sess.run([each.initializer for each in self._variables.values()])

    def snapshot(self) -> np.ndarray:
        """Return every value, in one vector that only `put_back` understands."""
        return self._layout.flatten(self._sess.run(self._variables))

    def put_back(self, snapshot: np.ndarray) -> None:
        assign(self._sess, self._variables, self._layout.unflatten(snapshot))

    def read(self, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        snapshot = self.snapshot()
        places = {name: self._places[name] for name in names or self._places}
        return {name: snapshot[start:][order] for name, (start, order) in places.items()}

    def write(self, *layers: Mapping[str, np.ndarray]) -> None:
        """Write tensors, later layers over earlier ones. Those of other names are passed over.

        One that is from before new speakers joined is shorter, and leaves the rest as it is.
        """
        snapshot = self.snapshot()
        for tensors in layers:
            for name in tensors.keys() & self._places.keys():
                start, order = self._places[name]
                values = np.ravel(tensors[name])
                snapshot[start:][np.ravel(order)[: len(values)]] = values
        self.put_back(snapshot)


def first_weights(architecture: Architecture, seed: int) -> dict[str, np.ndarray]:
    """Draw weights as `WaveNetModel` does, but the same on every device and TensorFlow."""
    random = np.random.RandomState([seed, 0])
    uniform = partial(random.uniform, -1, 1)
    return {
        name: architecture.first_value(name, shape, uniform).astype(np.float32)
        for name, shape in architecture.shapes.items()
    }
