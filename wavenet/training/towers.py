"""Towers, which each compute on one device, and the lanes that run a step's pieces on them.

Only two tensors cross between a tower and the first device in a step: the weights on their way
out, and the sums on their way back. Each is one flat vector.
"""

from __future__ import annotations

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.data.corpus import Chunk, Corpus
from wavenet.data.example import Example
from wavenet.errors import WaveNetError, count
from wavenet.network.fused_stack import LAYER_TIMES
from wavenet.network.passes import NO_SHORTCUTS, Shortcuts, SummedLoss, WholePass, gradients
from wavenet.network.precision import FLOAT32
from wavenet.network.weights import Weights
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.signals import Interrupts
from wavenet.system.tf_compat import (
    ON_THIS_THREAD,
    Tensor,
    add_in_order,
    compiled,
    tf,
    zero_variable,
)
from wavenet.training.pieces import SMALLEST_PIECE, cut
from wavenet.training.state import MergedModel

log = logging.getLogger(__name__)

_CHUNKS_AT_ONCE = 32

Result = TypeVar("Result")


class Tower:
    """A piece's loss in float32, on the default device."""

    def __init__(
        self,
        model: MergedModel,
        piece: Example,
        shortcuts: Shortcuts = NO_SHORTCUTS,
        flat_weights: Tensor | None = None,
    ) -> None:
        """A tower that is not on the model's device works from a copy of its `flat_weights`."""
        self.piece = piece
        if flat_weights is None:
            self.weights = model.weights()
            self.copy_weights = None
        else:
            copy = zero_variable([model.layout.size], "weights")
            self.weights = model.layout.unflatten(copy.read_value(), tf)
            self.copy_weights = copy.assign(flat_weights, read_value=False)
        self.keeps = tf.placeholder_with_default(True, [], "keeps_activations")
        shortcuts = shortcuts._replace(precision=FLOAT32, keeps=self.keeps)
        self.loss = WholePass(model.architecture, self.weights, piece, shortcuts).summed_loss()


class TrainingTower(Tower):
    """Also adds the piece's gradient and loss to the accumulator that `lane` chooses.

    On a CPU, several threads run this one graph at once. Each has an accumulator to itself, so
    no race decides the order of a sum. Mixed precision and `xla` apply to training alone:
    held-out audio is scored as generation will compute it, and in any shape.
    """

    def __init__(
        self,
        model: MergedModel,
        piece: Example,
        lane: Tensor,
        lanes: int,
        shortcuts: Shortcuts = NO_SHORTCUTS,
        loss_scale: Tensor | None = None,
        xla: bool = False,
        flat_weights: Tensor | None = None,
        seed: Tensor = (0, 0),
    ) -> None:
        """`seed` is for the random numbers of a changed network."""
        super().__init__(model, piece, shortcuts, flat_weights)
        if xla or shortcuts.precision != FLOAT32 or model.architecture.variant:
            shortcuts = shortcuts._replace(fuses=shortcuts.fuses and not xla)
            build = partial(training_pass, model.architecture, shortcuts)
            arguments = (piece, self.weights, loss_scale, tf.convert_to_tensor(seed))
            parts, loss = (compiled(build) if xla else build)(*arguments)
        else:  # The stock network trains as it scores, and one graph is quicker to build than two.
            parts, loss = gradients(self.loss, self.weights, loss_scale), self.loss
        self.added_losses = list(loss.added)
        self.name = tf.get_default_graph().get_name_scope()
        self.layer_times = tf.get_collection(LAYER_TIMES, f"{self.name}/")  # Empty unless fused.

        with tf.name_scope("accumulate"):
            sums = as_sums(parts, loss)
            size = model.layout.size + len(loss.added) + 2
            accumulators = [zero_variable([size], "sums") for _ in range(lanes)]
            handles = [accumulator.handle for accumulator in accumulators]
            own = handles[0] if lanes == 1 else tf.gather(tf.stack(handles), lane)
            self.accumulate = tf.raw_ops.AssignAddVariableOp(resource=own, value=sums)
            self.clear = tf.group([each.initializer for each in accumulators])
            # Taking the sums clears them for the next step.
            self.sums = add_in_order([_taken(accumulator) for accumulator in accumulators])


def _taken(variable: Tensor) -> Tensor:
    value = variable.read_value()
    with tf.control_dependencies([value]):
        cleared = variable.assign(variable.initial_value, read_value=False)
    with tf.control_dependencies([cleared]):
        return tf.identity(value)


def training_pass(
    architecture: Architecture,
    shortcuts: Shortcuts,
    piece: Example,
    weights: Weights,
    loss_scale: Tensor | None,
    seed: Tensor,
) -> tuple[list[Tensor], SummedLoss]:
    """Return the parts of a piece's flat gradient, and its losses."""
    loss = WholePass(architecture, weights, piece, shortcuts, seed).summed_loss()
    return gradients(loss, weights, loss_scale), loss


def as_sums(gradient: Sequence[Tensor], loss: SummedLoss) -> Tensor:
    """Return one vector: the gradient, the loss, any added losses, and the number of targets."""
    return tf.concat([*gradient, [loss.nats, *loss.added.values(), loss.targets]], axis=0)


class OutOfMemory(Exception):
    """A piece did not fit. `Lanes.plan` now has smaller ones, so cut again and retry."""


class Score(NamedTuple):
    """A summed loss. It is not `is_whole` if a stop was asked for before all pieces had run."""

    nats: float = 0.0
    weight: float = 0.0
    is_whole: bool = True

    @property
    def mean(self) -> float:
        return self.nats / (self.weight or 1)

    def plus(self, other: Score) -> Score:
        is_whole = self.is_whole and other.is_whole
        return Score(self.nats + other.nats, self.weight + other.weight, is_whole)


class Lanes:
    """The threads that run slots of pieces. Slot s is lane s div towers of tower s mod towers.

    The `threads` of each tower change the speed. Only the `plan` changes the sums.
    """

    def __init__(
        self, sess: Any, towers: Sequence[Tower], params: ModelParams, plan: PiecePlan, threads: int
    ) -> None:
        self.plan = plan
        self._sess = sess
        self._towers = towers
        self._copies = [tower.copy_weights for tower in towers if tower.copy_weights is not None]
        self._params = params
        self._pools = [ThreadPoolExecutor(threads) for _ in towers]
        self._has_failed = threading.Event()
        self._size_that_fitted = plan.size

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown()

    def map(
        self, run_slot: Callable[..., Result], slots: Sequence[Sequence[Example]], *arguments: Any
    ) -> list[Result]:
        """Give the towers the present weights, then run all slots side by side.

        Each thread calls `run_slot(slot, its pieces, *arguments)`.
        """
        self._has_failed.clear()
        pending = []
        try:
            if self._copies:
                self._sess.run(self._copies)
            for slot, pieces in enumerate(slots):
                pool = self._pools[slot % len(self._pools)]
                pending.append(pool.submit(run_slot, slot, pieces, *arguments))
            results = [future.result() for future in pending]
        except BaseException as error:
            self._has_failed.set()
            wait(pending)
            if isinstance(error, (tf.errors.ResourceExhaustedError, MemoryError)):
                self._halve(max(int(piece.length.sum()) for pieces in slots for piece in pieces))
                raise OutOfMemory from error
            raise
        if self.plan.size != self._size_that_fitted:
            log.warning(
                f"ran out of memory with pieces of {self._size_that_fitted:,} "
                f"{self._params.sample_noun}s, so now using {self.plan.size:,}. Each step still "
                "learns from the same audio."
            )
            self._size_that_fitted = self.plan.size
        return results

    def is_called_off(self, interrupts: Interrupts | None) -> bool:
        """Return whether a slot should end before its next piece."""
        return self._has_failed.is_set() or bool(interrupts and interrupts.has_received())

    def score(
        self, corpus: Corpus, chunks: Sequence[Chunk], interrupts: Interrupts | None = None
    ) -> Score:
        """Return the summed loss of chunks. They are fed, and leave the reader's queues alone."""
        total = Score()
        done = 0
        while done < len(chunks) and total.is_whole:
            examples = [corpus.example(chunk) for chunk in chunks[done : done + _CHUNKS_AT_ONCE]]
            with suppress(OutOfMemory):
                slots = cut(examples, self.plan, self._params)
                total = reduce(Score.plus, self.map(self._score_slot, slots, interrupts), total)
                done += len(examples)
        return total

    def _score_slot(self, slot: int, pieces: list[Example], interrupts: Interrupts | None) -> Score:
        tower = self._towers[slot % len(self._towers)]
        total = Score()
        with machine.denormals_flushed():
            for piece in pieces:
                if self.is_called_off(interrupts):
                    return Score(is_whole=False)
                feed = {**dict(zip(tower.piece, piece)), tower.keeps: False}
                nats, weight = self._sess.run(tower.loss[:2], feed, ON_THIS_THREAD)
                total = total.plus(Score(float(nats), float(weight)))
        return total

    def _halve(self, largest_piece: int) -> None:
        machine.release_freed_memory()
        failed = min(self.plan.size, largest_piece)  # It may be far under the plan's size.
        if failed <= SMALLEST_PIECE:
            raise WaveNetError(
                f"out of memory even with pieces of {count(failed, self._params.sample_noun)}. "
                'Free some memory, lower --num_towers, or use fewer "dilations" or channels.'
            )
        if self.plan.size == self._size_that_fitted:
            log.info("Looking for pieces that fit in memory...")
        self.plan = replace(self.plan, size=max(failed // 2, SMALLEST_PIECE))
