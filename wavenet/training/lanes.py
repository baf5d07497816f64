"""Lanes: the threads that run a step's slots on their towers, and cut smaller if memory runs out.

Slot s belongs to tower s mod towers, where it is lane s div towers.
"""

from __future__ import annotations

import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Callable, NamedTuple, Sequence, TypeVar

from wavenet.config.params import ModelParams
from wavenet.data.example import Example
from wavenet.errors import WaveNetError
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import tf
from wavenet.training.pieces import SMALLEST_PIECE, cut
from wavenet.training.towers import Tower

log = logging.getLogger(__name__)


Result = TypeVar("Result")


class Stopped(Exception):
    """A stop was asked for before all the pieces had run. No weight has changed."""


class _OutOfMemory(Exception):
    def __init__(self, largest_piece: int) -> None:
        self.largest_piece = largest_piece


class Work(NamedTuple):
    """One piece, and where it runs."""

    piece: Example
    tower: int
    lane: int
    is_first: bool  # Of its tower's pieces in this step.


class Score(NamedTuple):
    nats: float
    weight: float

    @property
    def mean(self) -> float:
        return self.nats / (self.weight or 1)


def never() -> bool:
    return False


class Lanes:
    """`threads` for each tower change the speed. Only the `plan` changes the sums."""

    def __init__(
        self, sess: Any, towers: Sequence[Tower], params: ModelParams, plan: PiecePlan, threads: int
    ) -> None:
        self.plan = plan
        self._sess = sess
        self._towers = towers
        self._params = params
        self._prepare = [tower.prepare for tower in towers]
        self._pools = [ThreadPoolExecutor(threads) for _ in towers]

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown()

    def run(
        self,
        slots: Sequence[Sequence[Example]],
        compute: Callable[[Work], Result],
        should_stop: Callable[[], bool] = never,
    ) -> list[Result]:
        """Give the towers the present weights and empty sums, and compute each slot's pieces."""
        has_ended = threading.Event()

        @machine.denormals_flushed()
        def run_slot(slot: int) -> list[Result]:
            lane, tower = divmod(slot, len(self._towers))
            results = []
            for index, piece in enumerate(slots[slot]):
                if has_ended.is_set() or should_stop():
                    raise Stopped
                results.append(compute(Work(piece, tower, lane, is_first=lane == index == 0)))
            return results

        pending = []
        try:
            self._sess.run(self._prepare)
            for slot in range(len(slots)):
                pending.append(self._pools[slot % len(self._pools)].submit(run_slot, slot))
            return [result for future in pending for result in future.result()]
        except (tf.errors.ResourceExhaustedError, MemoryError) as error:
            largest = max(int(piece.length.sum()) for pieces in slots for piece in pieces)
            raise _OutOfMemory(largest) from error
        finally:
            has_ended.set()
            wait(pending)

    def within_memory(self, attempt: Callable[[], Result]) -> Result:
        """Repeat `attempt`, which cuts by `plan` and calls `run`, until the pieces fit."""
        first_size = self.plan.size
        with ExitStack() as notices:
            while True:
                try:
                    result = attempt()
                    break
                except _OutOfMemory as error:
                    if self.plan.size == first_size:
                        notices.enter_context(explained_if_slow("looking for pieces that fit"))
                    self._halve(error)
        if self.plan.size != first_size:
            log.warning(
                f"ran out of memory with pieces of {first_size:,} samples, so now using "
                f"{self.plan.size:,}. The results are the same."
            )
        return result

    def score(self, examples: Sequence[Example], should_stop: Callable[[], bool] = never) -> Score:
        """The summed loss of examples that are fed, and leave the reader's queues as they are."""
        if not examples:  # A cluster may have more workers than chunks.
            return Score(nats=0.0, weight=0.0)

        def loss_of(work: Work) -> Any:
            tower = self._towers[work.tower]
            return self._sess.run(tower.loss, dict(zip(tower.piece, work.piece)))

        losses = self.within_memory(
            lambda: self.run(cut(examples, self.plan, self._params), loss_of, should_stop)
        )
        return Score(
            nats=sum(float(loss.nats) for loss in losses),
            weight=sum(float(loss.weight) for loss in losses),
        )

    def _halve(self, error: _OutOfMemory) -> None:
        machine.release_freed_memory()
        failed = min(self.plan.size, error.largest_piece)  # It may be far under the plan's size.
        if failed <= SMALLEST_PIECE:
            raise WaveNetError(
                f"out of memory even with pieces of {failed} samples. Free some memory, "
                'lower --num_towers, or use a model with fewer "dilations" or channels.'
            ) from error.__cause__
        self.plan = replace(self.plan, size=max(failed // 2, SMALLEST_PIECE))
