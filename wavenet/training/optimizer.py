"""The `optimizer` scope: measuring a step's gradient, clipping it, and updating the weights."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from wavenet.config.architecture import AVERAGE
from wavenet.config.options import TrainOptions
from wavenet.system.tf_compat import Tensor, add_in_order, tf, zero_variable
from wavenet.training.muon import HIDDEN_MATRICES, Muon
from wavenet.training.state import MergedModel, Stored
from wavenet.training.update_rules import (
    ElementwiseRule,
    SmoothCodes,
    SpeakerRows,
    UpdateRule,
    code_tables,
)


class Measures(NamedTuple):
    """A step's figures, as tensors or as their values."""

    losses: Any  # A vector: the loss, and then any that the network adds.
    gradient_norm: Any  # Before clipping, and without the L2 term.
    l2_term: Any  # Of the weights as they were.


class Optimizer:
    """Fetching the `measures` keeps the gradient. If it is sound, `update` then applies it.

    Each merged weight has its own chain of ops, so that the cores can share them.
    """

    def __init__(
        self,
        model: MergedModel,
        gradient: Tensor,
        losses: Tensor,
        options: TrainOptions,
        only_rows: Sequence[int] = (),
        in_blocks: bool = False,
    ) -> None:
        """Take a `gradient` in the model's `layout`.

        With `only_rows`, nothing changes but those rows of the speaker table. `in_blocks` cuts
        large products into several ops, for a CPU's cores to share.
        """
        self._model = model
        self._options = options
        with tf.name_scope("optimizer"):
            self._fed = tf.placeholder(tf.float32, [4], "rates")  # One vector is one copy to a GPU.
            self._learning_rate, self._muon_rate, self._clipping, self._forgotten = (
                tf.gather(self._fed, tf.constant(index, tf.int64)) for index in range(4)
            )
            rules = self._rules(only_rows, in_blocks)
            trained = [name for rule in rules for name in rule.variables]

            self.gradient = zero_variable([model.layout.size], "gradient")
            measured = gradient[model.layout.slices["speaker_table"]] if only_rows else gradient
            with tf.control_dependencies([self.gradient.assign(gradient, read_value=False)]):
                norm = tf.sqrt(2 * tf.nn.l2_loss(measured))
            self.measures = Measures(losses, norm, self._l2_term(trained))

            kept = model.layout.unflatten(self.gradient.read_value(), tf)
            updates = {}
            for rule in rules:
                updates.update(rule.apply({n: self._to_apply(n, kept[n]) for n in rule.variables}))
            # What a checkpoint holds of the optimiser.
            self.state = {name: each for rule in rules for name, each in rule.state.items()}
            if options.ema_decay:
                updates = self._with_average(updates, rules[0])
            self.update = tf.group(list(updates.values()))

    def feed(
        self, step: int, gradient_norm: float, learning_rate: float, muon_rate: float = 0.0
    ) -> dict[Tensor, Any]:
        options = self._options
        # Early on, the average spans a tenth of the run, so that it forgets the first weights.
        decay = min(options.ema_decay, step / (step + 10))
        clipping = options.clip_norm and options.clip_norm / max(gradient_norm, options.clip_norm)
        return {self._fed: [learning_rate, muon_rate, clipping, 1 - decay]}

    def _rules(self, only_rows: Sequence[int], in_blocks: bool) -> list[UpdateRule]:
        """Choose the update rules. Each weight that is trained belongs to one."""
        model, options = self._model, self._options
        if only_rows:
            return [SpeakerRows(model, only_rows, self._learning_rate, options)]
        rules: list[UpdateRule] = []
        rest = dict(model.variables)
        if options.optimizer == "muon":
            matrices = {name: rest.pop(name) for name in HIDDEN_MATRICES if name in rest}
            rules.append(Muon(matrices, model.merging, self._muon_rate, options, in_blocks))
        rule: UpdateRule = ElementwiseRule(rest, self._learning_rate, options, model.merging)
        tables = code_tables(model.params)
        if options.smooth_codes and tables:
            rule = SmoothCodes(rule, tables, self._learning_rate, options)
        return [*rules, rule]

    def _is_penalised(self, name: str) -> bool:
        is_bias = name in self._model.merging.biases
        return bool(self._options.l2_regularization_strength) and not is_bias

    def _l2_term(self, trained: Sequence[str]) -> Tensor:
        halves = [tf.nn.l2_loss(self._model.variables[n]) for n in trained if self._is_penalised(n)]
        return self._options.l2_regularization_strength * add_in_order(halves or [tf.zeros([])])

    def _to_apply(self, name: str, gradient: Tensor) -> Tensor:
        """Return a weight's gradient, clipped, and with that of the L2 term."""
        if self._options.clip_norm:
            gradient *= self._clipping
        if self._is_penalised(name):
            gradient += self._options.l2_regularization_strength * self._model.variables[name]
        return gradient

    def _with_average(self, updates: Mapping[str, Tensor], rule: UpdateRule) -> dict[str, Tensor]:
        """Have each update go on to move its weight's moving average."""
        model = self._model
        with tf.name_scope("average"):
            averages = {
                name: zero_variable(own.shape, name) for name, own in model.variables.items()
            }
            self.state[AVERAGE] = Stored(list(averages.values()), model.merging.order(averages))
            followed = {}
            for name, update in updates.items():
                with tf.control_dependencies([update]):
                    lead = model.variables[name].read_value() - averages[name]
                if isinstance(rule, SpeakerRows):
                    lead = rule.in_its_rows(lead, tf.zeros_like(lead))
                followed[name] = averages[name].assign_add(self._forgotten * lead, read_value=False)
        return followed
