"""Update rules: each turns the gradient of some of the weights into their new values."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.architecture import EMBEDDING, FLOW, SCOPE, Architecture, Shape, xavier_limit
from wavenet.config.options import TrainOptions
from wavenet.ops import optimizer_factory
from wavenet.system.arrays import FlatLayout, num_elements
from wavenet.system.tf_compat import Tensor, tf

# Each step maps a singular value s to a s + b s^3 + c s^5. Five take them all to about 1.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_RMS = 0.2  # About that of Adam's updates, so that the two rates are of one kind.

_INPUT_TABLE = f"{SCOPE}/causal_layer/filter"
_OUTPUT_MATRIX = f"{SCOPE}/postprocessing/postprocess2"
_COSINES = 48
_FREE_SHARE = 0.1  # Of the input table's usual first values.
_FIRST_INPUT_MIX = 0.5
_FIRST_OUTPUT_MIX = 0.5


class UpdateRule(ABC):
    """Works on one flat copy of its weights: slots for each would take seconds to build."""

    layout: FlatLayout  # Of its weights.

    @abstractmethod
    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        """Return the flat weights after a step. Computing them advances the state."""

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
        options: TrainOptions,
        prefix: str = "optimizer",
    ) -> None:
        self.layout = FlatLayout(shapes)
        self._prefix = f"{prefix}/{options.optimizer}"
        kind = "adam" if options.optimizer == "muon" else options.optimizer
        settings = {"learning_rate": learning_rate, "momentum": options.momentum}
        if kind == "adam":
            settings.update(beta2=options.adam_beta2, epsilon=options.adam_epsilon)
        self._optimizer = optimizer_factory[kind](**settings)
        self._flat = flat_variable(self.layout.size, "weights")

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
        self, table: Shape, rows: Sequence[int], learning_rate: Tensor, options: TrainOptions
    ) -> None:
        super().__init__({EMBEDDING: table}, learning_rate, options, "optimizer/new_speakers")
        self._is_trained = np.repeat(np.isin(np.arange(table[0]), rows), table[1])

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        return tf.where(self._is_trained, super().updated(weights, gradient), weights)

    def lead_over(self, average: Tensor, table: Tensor) -> Tensor:
        """Return how far the trained rows are from the `average`, which ends with them."""
        others = average.shape.as_list()[0] - self._is_trained.size
        lead = (table - average[others:]) * self._is_trained.astype(np.float32)
        return tf.pad(lead, [[others, 0]])


def flat_variable(size: int, name: str) -> Tensor:
    with tf.control_dependencies(None):
        return tf.Variable(tf.zeros([size]), name=name, use_resource=True)


class MatrixBatch(NamedTuple):
    """Weights that, laid end to end, are [matrices, side_by_side, rows, columns]."""

    shapes: dict[str, Shape]
    matrices: int
    side_by_side: int = 1  # Filter and gate are one matrix.

    @property
    def size(self) -> int:
        return sum(num_elements(shape) for shape in self.shapes.values())

    @property
    def columns(self) -> int:
        return next(iter(self.shapes.values()))[-1]


def hidden_matrices(architecture: Architecture) -> list[MatrixBatch]:
    """Return Muon's weights: all but the first layer, the last, the speakers' and the biases."""
    shapes = architecture.shapes
    layers = len(architecture.params.dilations)

    def per_layer(*keys: str) -> dict[str, Shape]:
        names = [f"{SCOPE}/dilated_stack/layer{i}/{key}" for i in range(layers) for key in keys]
        return {name: shapes[name] for name in names}

    def alone(name: str) -> MatrixBatch:
        return MatrixBatch({name: shapes[name]}, matrices=1)

    batches = [
        MatrixBatch(per_layer("filter", "gate"), matrices=layers, side_by_side=2),
        MatrixBatch(per_layer("dense"), matrices=layers),
        MatrixBatch(per_layer("skip"), matrices=1),
        alone(f"{SCOPE}/postprocessing/postprocess1"),
    ]
    if architecture.params.has_frames:
        batches.append(MatrixBatch(per_layer("lc_filter", "lc_gate"), layers, side_by_side=2))
        batches.append(alone(f"{SCOPE}/local_condition/filter"))
    if architecture.params.predicts_mels:
        flow = {f"{FLOW}/layers": shapes[f"{FLOW}/layers"]}
        batches.append(MatrixBatch(flow, matrices=architecture.params.flow_layers))
    return batches


class Muon(UpdateRule):
    """Momentum, orthogonalised, for the network's hidden matrices. The method is Keller Jordan's.

    A matrix's gradient is dominated by a few directions. Giving all of them the same step lets the
    weak ones learn too.
    """

    def __init__(
        self, batches: list[MatrixBatch], learning_rate: Tensor, momentum: float, decay: float
    ) -> None:
        self.layout = FlatLayout({k: v for batch in batches for k, v in batch.shapes.items()})
        self._batches = batches
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._decay = decay
        self._velocity = flat_variable(self.layout.size, "velocity")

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
    """Return [batch, rows, columns] with the same singular vectors, and values near 1."""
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


class CodeTable(NamedTuple):
    """A weight with an axis of codes."""

    basis: np.ndarray  # [codes, functions]
    shape: Shape
    axis: int

    @property
    def mix_shape(self) -> Shape:
        return (*self.shape[: self.axis], self.basis.shape[1], *self.shape[self.axis + 1 :])

    def to_mix(self, table: Tensor) -> Tensor:
        return self._along_the_codes(table, self.basis)

    def from_mix(self, mix: Tensor) -> Tensor:
        return self._along_the_codes(mix, self.basis.T)

    def _along_the_codes(self, value: Tensor, matrix: np.ndarray) -> Tensor:
        """Multiply [taps, rows, columns] by `matrix`, which takes the place of `axis`."""
        factor = tf.constant(matrix[None], tf.float32)
        if self.axis == 1:
            return tf.matmul(factor, value, transpose_a=True)
        return tf.matmul(value, factor)


def input_basis(levels: int) -> np.ndarray:
    """Return [levels, 3]: the companded value, amplitude and magnitude, each of about unit size."""
    companded = np.linspace(-1, 1, levels)
    amplitude = mu_law.decode(np.arange(levels), levels)
    return np.stack([2 * companded, 10 * amplitude, 3 * np.abs(companded) - 1], axis=1)


def output_basis(levels: int) -> np.ndarray:
    """Return [levels, cosines]. The slow ones, which shape the distribution, learn fastest."""
    orders = np.arange(1, min(_COSINES, levels - 1) + 1)
    positions = (np.arange(levels) + 0.5) / levels
    return np.cos(np.pi * np.outer(positions, orders)) * 2 / np.sqrt(orders)


def code_tables(architecture: Architecture) -> dict[str, CodeTable]:
    """Return the weights with an axis of codes. A model of amplitudes alone has none."""
    params = architecture.params
    levels = params.quantization_channels
    shapes = architecture.shapes
    tables = {}
    if not params.scalar_input:
        tables[_INPUT_TABLE] = CodeTable(input_basis(levels), shapes[_INPUT_TABLE], axis=1)
    if not params.head.is_continuous:
        tables[_OUTPUT_MATRIX] = CodeTable(output_basis(levels), shapes[_OUTPUT_MATRIX], axis=2)
    return tables


def smooth_first_values(architecture: Architecture, seed: int) -> dict[str, np.ndarray]:
    """Return tables that start as random mixes, so that the network deals in waveforms at once."""
    random = np.random.RandomState(seed)
    values = {}
    for name, table in code_tables(architecture).items():
        free = random.uniform(-1, 1, table.shape) * xavier_limit(table.shape)
        mix = random.normal(0, 1 / math.sqrt(num_elements(table.mix_shape[:2])), table.mix_shape)
        if name == _INPUT_TABLE:
            values[name] = _FREE_SHARE * free + _FIRST_INPUT_MIX * table.basis @ mix
        else:
            values[name] = free + _FIRST_OUTPUT_MIX * mix @ table.basis.T
    return {name: value.astype(np.float32) for name, value in values.items()}


class SmoothCodes(UpdateRule):
    """Lets neighbouring mu-law codes, which are nearly the same sound, learn together.

    A table moves by the update of `rule`, plus that of a mix of a few smooth functions of the code.
    Only the sum is kept, which leaves the weights in their classic shapes.
    """

    def __init__(
        self,
        rule: UpdateRule,
        tables: Mapping[str, CodeTable],
        learning_rate: Tensor,
        options: TrainOptions,
    ) -> None:
        self.layout = rule.layout
        self._rule = rule
        self._tables = tables
        mix_shapes = {name: table.mix_shape for name, table in tables.items()}
        self._mixes = ElementwiseRule(mix_shapes, learning_rate, options, "optimizer/smooth_codes")

    @property
    def state(self) -> dict[str, Tensor]:
        return {**self._rule.state, **self._mixes.state}

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        by_mix = {
            name: table.to_mix(tf.reshape(gradient[self.layout.slices[name]], table.shape))
            for name, table in self._tables.items()
        }
        mix_gradient = self._mixes.layout.flatten(by_mix, tf)
        mix_changes = self._mixes.updated(tf.zeros_like(mix_gradient), mix_gradient)

        updated = self._rule.updated(weights, gradient)
        for name, mix_change in self._mixes.layout.unflatten(mix_changes, tf).items():
            change = tf.reshape(self._tables[name].from_mix(mix_change), [-1])
            stretch = self.layout.slices[name]
            updated += tf.pad(change, [[stretch.start, self.layout.size - stretch.stop]])
        return updated
