"""Update rules: each moves some of the merged weights by their gradient. Muon has its own file."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.architecture import SCOPE, Architecture, xavier_limit
from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.network.weights import Merging
from wavenet.ops import optimizer_factory
from wavenet.system.tf_compat import Tensor, tf, zero_variable
from wavenet.training.state import MergedModel, Stored

_INPUT_TABLE = f"{SCOPE}/causal_layer/filter"
_OUTPUT_MATRIX = f"{SCOPE}/postprocessing/postprocess2"
_COSINES = 48
_FREE_SHARE = 0.1  # Of the input table's usual first values.
_FIRST_INPUT_MIX = 0.5
_FIRST_OUTPUT_MIX = 0.5


class UpdateRule(ABC):
    variables: Mapping[str, Tensor]  # Those that it updates.
    state: dict[str, Stored]  # By their names in a checkpoint, once `apply` has been built.

    @abstractmethod
    def apply(self, gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return, for each variable, the op that updates it and advances the state."""


class ElementwiseRule(UpdateRule):
    """One of TensorFlow's optimisers. With Muon it is Adam, for the weights that Muon leaves."""

    def __init__(
        self,
        variables: Mapping[str, Tensor],
        learning_rate: Tensor,
        options: TrainOptions,
        merging: Merging | None = None,
        prefix: str = "optimizer",
    ) -> None:
        """Given the `merging` of the variables, their slots are stored in a checkpoint's order."""
        self.variables = variables
        self._order = merging.order(variables) if merging else None
        self._prefix = f"{prefix}/{options.optimizer}"
        kind = "adam" if options.optimizer == "muon" else options.optimizer
        settings = {"learning_rate": learning_rate, "momentum": options.momentum}
        if kind == "adam":
            settings.update(beta2=options.adam_beta2, epsilon=options.adam_epsilon)
        self._optimizer = optimizer_factory[kind](**settings)

    def apply(self, gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
        pairs = [(gradients[name], variable) for name, variable in self.variables.items()]
        update = self._optimizer.apply_gradients(pairs)
        self.state = {f"{self._prefix}/{name}": each for name, each in self._slots().items()}
        return dict.fromkeys(self.variables, update)

    def _slots(self) -> dict[str, Stored]:
        """Return them under names of our own, which do not depend on the TensorFlow release."""
        optimizer = self._optimizer
        state = {}
        for name in optimizer.get_slot_names():
            slots = [optimizer.get_slot(variable, name) for variable in self.variables.values()]
            order = self._order
            state[name] = Stored.as_they_are(slots) if order is None else Stored(slots, order)
        for variable in optimizer.variables():
            if not len(variable.shape):  # A second optimiser's beta1_power is beta1_power_1.
                name = variable.op.name.split("/")[-1].rstrip("0123456789").rstrip("_")
                state[name] = Stored.as_they_are([variable])
        return state


class SpeakerRows(ElementwiseRule):
    """For some rows of the speaker table. The others keep every bit."""

    def __init__(
        self, model: MergedModel, rows: Sequence[int], learning_rate: Tensor, options: TrainOptions
    ) -> None:
        self._table = model.variables["speaker_table"]
        self._is_trained = np.isin(np.arange(int(self._table.shape[0])), rows)[:, None]
        own = {"speaker_table": self._table}
        super().__init__(own, learning_rate, options, prefix="optimizer/new_speakers")

    def apply(self, gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
        before = self._table.read_value()
        with tf.control_dependencies([before]):
            updates = super().apply(gradients)
        with tf.control_dependencies(updates.values()):
            after = self.in_its_rows(self._table.read_value(), before)
        return dict.fromkeys(updates, self._table.assign(after, read_value=False))

    def in_its_rows(self, table: Tensor, elsewhere: Tensor) -> Tensor:
        return tf.where_v2(self._is_trained, table, elsewhere)


class CodeTable(NamedTuple):
    """A weight with an axis of codes."""

    basis: np.ndarray  # [codes, functions]
    axis: int  # -2 or -1.

    def mix_shape(self, shape: Sequence[int]) -> list[int]:
        mixed = list(shape)
        mixed[self.axis] = self.basis.shape[1]
        return mixed

    def to_mix(self, table: Tensor) -> Tensor:
        return self._along_the_codes(table, self.basis)

    def from_mix(self, mix: Tensor) -> Tensor:
        return self._along_the_codes(mix, self.basis.T)

    def _along_the_codes(self, value: Tensor, matrix: np.ndarray) -> Tensor:
        """Multiply by `matrix`, whose columns take the place of `axis`."""
        if self.axis == -2:
            return tf.matmul(tf.constant(matrix.T[None], tf.float32), value)
        return tf.matmul(value, tf.constant(matrix, tf.float32))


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


def code_tables(params: ModelParams) -> dict[str, CodeTable]:
    """Return the merged weights with an axis of codes. A model of amplitudes alone has none."""
    tables = {}
    if not params.scalar_input:
        tables["causal"] = CodeTable(input_basis(params.quantization_channels), axis=-2)
    if not params.head.is_continuous:
        tables["output"] = CodeTable(output_basis(params.quantization_channels), axis=-1)
    return tables


def smooth_first_values(architecture: Architecture, seed: int) -> dict[str, np.ndarray]:
    """Return tables that start as random mixes, so that the network deals in waveforms at once."""
    random = np.random.RandomState(seed)
    values = {}
    for key, table in code_tables(architecture.params).items():
        name = _INPUT_TABLE if key == "causal" else _OUTPUT_MATRIX
        shape = architecture.shapes[name]
        mix_shape = table.mix_shape(shape)
        free = random.uniform(-1, 1, shape) * xavier_limit(shape)
        mix = random.normal(0, 1 / math.sqrt(mix_shape[0] * mix_shape[1]), mix_shape)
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
        self.variables = rule.variables
        self._rule = rule
        self._tables = tables
        mixes = {
            name: zero_variable(table.mix_shape(rule.variables[name].shape.as_list()), name)
            for name, table in tables.items()
        }
        self._mixes = ElementwiseRule(mixes, learning_rate, options, None, "optimizer/smooth_codes")

    def apply(self, gradients: Mapping[str, Tensor]) -> dict[str, Tensor]:
        mixes = self._mixes.variables
        by_mix = {name: table.to_mix(gradients[name]) for name, table in self._tables.items()}
        with tf.control_dependencies([mix.initializer for mix in mixes.values()]):
            mix_updates = self._mixes.apply(by_mix)
        updates = self._rule.apply(gradients)
        for name, table in self._tables.items():
            with tf.control_dependencies([mix_updates[name], updates[name]]):
                change = table.from_mix(mixes[name].read_value())
            updates[name] = self.variables[name].assign_add(change, read_value=False)
        self.state = {**self._rule.state, **self._mixes.state}
        return updates
