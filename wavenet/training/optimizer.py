"""The `optimizer` scope: checking a step's gradient, clipping it, and updating the weights."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from wavenet.config.architecture import AVERAGE, EMBEDDING, is_bias
from wavenet.config.options import TrainOptions
from wavenet.model import WaveNetModel
from wavenet.system.tf_compat import Tensor, tf
from wavenet.training.towers import add_in_order
from wavenet.training.update_rules import (
    ElementwiseRule,
    Muon,
    SmoothCodes,
    SpeakerRows,
    UpdateRule,
    code_tables,
    flat_variable,
    hidden_matrices,
)


class Update(NamedTuple):
    """Scalars, as tensors or as their values. Fetching them does not make the update."""

    loss: Any
    gradient_norm: Any  # Before clipping, and without the L2 term.
    l2_term: Any  # Of the weights as they were.
    is_skipped: Any  # The loss or the gradient was not finite, so nothing changed.


class _Group(NamedTuple):
    """The weights that one rule updates, and their gradient, as flat vectors."""

    rule: UpdateRule
    weights: Tensor
    gradient: Tensor


class Optimizer:
    def __init__(
        self,
        model: WaveNetModel,
        gradients: Mapping[str, Tensor],
        loss: Tensor,
        options: TrainOptions,
        only_rows: Sequence[int] = (),
    ) -> None:
        """With `only_rows`, nothing changes but those rows of the speaker table."""
        self._only_rows = only_rows
        self._options = options
        self._architecture = model.architecture
        variables = model.named_variables
        with tf.name_scope("optimizer"):
            self._learning_rate = tf.placeholder(tf.float32, [], "learning_rate")
            self._muon_rate = tf.placeholder(tf.float32, [], "muon_learning_rate")
            self._average_decay = tf.placeholder(tf.float32, [], "average_decay")
            groups = [
                _Group(rule, rule.layout.flatten(variables, tf), rule.layout.flatten(gradients, tf))
                for rule in self._rules()
            ]

            norm = tf.sqrt(
                add_in_order([tf.reduce_sum(tf.square(group.gradient)) for group in groups])
            )
            is_skipped = tf.logical_not(tf.math.is_finite(loss + norm))
            if options.clip_norm:
                factor = options.clip_norm / tf.maximum(norm, options.clip_norm)
                groups = [group._replace(gradient=group.gradient * factor) for group in groups]
            l2_term, groups = self._with_l2(groups)
            self.scalars = Update(loss, norm, l2_term, is_skipped)
            with tf.name_scope("gradient_norms"):
                halves = [
                    tf.nn.l2_loss(gradients[name]) for name in model.architecture.layout.shapes
                ]
                self.gradient_norms = tf.sqrt(2 * tf.stack(halves))

            self.average: Tensor | None = None
            if options.ema_decay:
                self.average = flat_variable(model.architecture.parameter_count, "average")
            with tf.control_dependencies([l2_term]):
                updated = self._updated(groups, is_skipped)
            self.update = tf.group(
                [variables[name].assign(value, read_value=False) for name, value in updated.items()]
            )
        self.state = {name: value for group in groups for name, value in group.rule.state.items()}

    @property
    def variables(self) -> dict[str, Tensor]:
        """What a checkpoint holds of the optimiser."""
        return self.state if self.average is None else {**self.state, AVERAGE: self.average}

    def feed(self, step: int, learning_rate: float, muon_rate: float = 0.0) -> dict[Tensor, Any]:
        # Early on, the average spans a tenth of the run, so that it forgets the first weights.
        decay = min(self._options.ema_decay, step / (step + 10))
        return {
            self._learning_rate: learning_rate,
            self._muon_rate: muon_rate,
            self._average_decay: decay,
        }

    def _rules(self) -> list[UpdateRule]:
        """Choose the update rules. Each weight that is trained belongs to one."""
        options = self._options
        # What is fed starts on the host. These bring it to the device before the branch needs it.
        learning_rate = tf.identity(self._learning_rate)
        muon_rate = tf.identity(self._muon_rate)
        shapes = self._architecture.layout.shapes
        if self._only_rows:
            return [SpeakerRows(shapes[EMBEDDING], self._only_rows, learning_rate, options)]
        rules: list[UpdateRule] = []
        if options.optimizer == "muon":
            batches = hidden_matrices(self._architecture)
            muon = Muon(batches, muon_rate, options.momentum, options.muon_weight_decay)
            shapes = {
                name: shape for name, shape in shapes.items() if name not in muon.layout.shapes
            }
            rules.append(muon)
        rest: UpdateRule = ElementwiseRule(shapes, learning_rate, options)
        tables = code_tables(self._architecture)
        if options.smooth_codes and tables:
            rest = SmoothCodes(rest, tables, learning_rate, options)
        return [*rules, rest]

    def _with_l2(self, groups: list[_Group]) -> tuple[Tensor, list[_Group]]:
        """Return the L2 term, and the groups with that term's gradient added."""
        strength = self._options.l2_regularization_strength
        if not strength:
            return tf.constant(0.0), groups
        terms = []
        penalised = []
        for group in groups:
            biases = sum(shape[0] for shape in group.rule.layout.shapes.values() if is_bias(shape))
            decayed = group.weights[biases:]
            terms.append(strength * tf.nn.l2_loss(decayed))
            gradient = group.gradient + strength * tf.pad(decayed, [[biases, 0]])
            penalised.append(group._replace(gradient=gradient))
        return add_in_order(terms), penalised

    def _updated(self, groups: list[_Group], is_skipped: Tensor) -> dict[str, Tensor]:
        """Return the weights after this step, and advance the rules' state and the average."""
        forgotten_share = 1 - self._average_decay

        def by_name(vectors: list[Tensor]) -> dict[str, Tensor]:
            return {
                name: value
                for group, vector in zip(groups, vectors)
                for name, value in group.rule.layout.unflatten(vector, tf).items()
            }

        def apply() -> list[Tensor]:
            after = [group.rule.updated(group.weights, group.gradient) for group in groups]
            if self.average is None:
                return after
            rule = groups[0].rule
            if isinstance(rule, SpeakerRows):
                lead = rule.lead_over(self.average, after[0])
            elif len(groups) > 1:
                lead = self._architecture.layout.flatten(by_name(after), tf) - self.average
            else:
                lead = after[0] - self.average
            change = forgotten_share * lead
            with tf.control_dependencies([self.average.assign_add(change, read_value=False)]):
                return [tf.identity(vector) for vector in after]

        before = [group.weights for group in groups]
        return by_name(tf.cond(is_skipped, lambda: before, apply, strict=True))
