"""Smooth codes: letting neighbouring mu-law codes learn together.

They are nearly the same sound, but a table with a row for each learns every row alone. So a table
moves by its own update plus that of a mix of a few smooth functions of the code. Only the sum is
kept, which leaves the weights in their classic shapes.
"""

from __future__ import annotations

import math
from typing import Mapping, NamedTuple

import numpy as np

from wavenet.audio import mu_law
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.architecture import SCOPE, Architecture, Shape, size_of, xavier_limit
from wavenet.training.options import OptimizerOptions
from wavenet.training.update_rules import ElementwiseRule, UpdateRule, flattened, unflattened

_INPUT_TABLE = f"{SCOPE}/causal_layer/filter"
_OUTPUT_MATRIX = f"{SCOPE}/postprocessing/postprocess2"
_COSINES = 48
_FREE_SHARE = 0.1  # Of the input table's usual first values.
_FIRST_INPUT_MIX = 0.5
_FIRST_OUTPUT_MIX = 0.5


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
        """[taps, rows, columns] times `matrix`, which takes the place of `axis`."""
        factor = tf.constant(matrix[None], tf.float32)
        if self.axis == 1:
            return tf.matmul(factor, value, transpose_a=True)
        return tf.matmul(value, factor)


def input_basis(levels: int) -> np.ndarray:
    """The companded value, the amplitude and the magnitude, each about 1 in size for speech."""
    companded = np.linspace(-1, 1, levels)
    amplitude = mu_law.decode(np.arange(levels), levels)
    return np.stack([2 * companded, 10 * amplitude, 3 * np.abs(companded) - 1], axis=1)


def output_basis(levels: int) -> np.ndarray:
    """Cosines over the codes. The slow ones, which shape the whole distribution, learn fastest."""
    orders = np.arange(1, min(_COSINES, levels - 1) + 1)
    positions = (np.arange(levels) + 0.5) / levels
    return np.cos(np.pi * np.outer(positions, orders)) * 2 / np.sqrt(orders)


def code_tables(architecture: Architecture) -> dict[str, CodeTable]:
    """None of them, for a model with scalar input and a continuous head."""
    params = architecture.params
    levels = params.quantization_channels
    shapes = architecture.shapes
    tables = {}
    if not params.scalar_input:
        tables[_INPUT_TABLE] = CodeTable(input_basis(levels), shapes[_INPUT_TABLE], axis=1)
    if not params.head.is_continuous:
        tables[_OUTPUT_MATRIX] = CodeTable(output_basis(levels), shapes[_OUTPUT_MATRIX], axis=2)
    return tables


def first_values(architecture: Architecture, seed: int) -> dict[str, np.ndarray]:
    """Tables that start as random mixes, so that the network deals in waveforms at once."""
    random = np.random.RandomState(seed)
    values = {}
    for name, table in code_tables(architecture).items():
        free = random.uniform(-1, 1, table.shape) * xavier_limit(table.shape)
        mix = random.normal(0, 1 / math.sqrt(size_of(table.mix_shape[:2])), table.mix_shape)
        if name == _INPUT_TABLE:
            values[name] = _FREE_SHARE * free + _FIRST_INPUT_MIX * table.basis @ mix
        else:
            values[name] = free + _FIRST_OUTPUT_MIX * mix @ table.basis.T
    return {name: value.astype(np.float32) for name, value in values.items()}


class SmoothCodes(UpdateRule):
    """`rule`, with the mixes' updates added to its tables'."""

    def __init__(
        self,
        rule: UpdateRule,
        tables: Mapping[str, CodeTable],
        learning_rate: Tensor,
        options: OptimizerOptions,
    ) -> None:
        self.shapes = rule.shapes
        self._rule = rule
        self._tables = tables
        mix_shapes = {name: table.mix_shape for name, table in tables.items()}
        self._mixes = ElementwiseRule(mix_shapes, learning_rate, options, "optimizer/smooth_codes")

    @property
    def state(self) -> dict[str, Tensor]:
        return {**self._rule.state, **self._mixes.state}

    def updated(self, weights: Tensor, gradient: Tensor) -> Tensor:
        by_mix = {
            name: table.to_mix(tf.reshape(gradient[self._stretch_of(name)], table.shape))
            for name, table in self._tables.items()
        }
        mix_gradient = flattened(by_mix, self._mixes.shapes)
        mix_changes = self._mixes.updated(tf.zeros_like(mix_gradient), mix_gradient)

        updated = self._rule.updated(weights, gradient)
        size = int(gradient.shape[0])
        for name, mix_change in unflattened(mix_changes, self._mixes.shapes).items():
            change = tf.reshape(self._tables[name].from_mix(mix_change), [-1])
            stretch = self._stretch_of(name)
            updated += tf.pad(change, [[stretch.start, size - stretch.stop]])
        return updated

    def _stretch_of(self, name: str) -> slice:
        """Where a weight is in the flat vectors."""
        names = list(self.shapes)
        start = sum(size_of(self.shapes[earlier]) for earlier in names[: names.index(name)])
        return slice(start, start + size_of(self.shapes[name]))
