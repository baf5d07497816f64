"""Towers: copies of the loss graph over shared variables, and the threads that feed them pieces."""

from __future__ import annotations

import logging
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from wavenet.corpus.chunks import Chunk
from wavenet.errors import WaveNetError
from wavenet.model import WaveNetModel
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.pieces import SMALLEST_PIECE, Piece, cut
from wavenet.parallel.tracing import StepTrace
from wavenet.runtime import machine
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.storage.run_directory import PiecePlan

log = logging.getLogger(__name__)


class Abandoned(Exception):
    """A stop was asked for before all the pieces had run. Nothing has changed."""


@dataclass
class Totals:
    """Sums over real target samples."""

    samples: int = 0
    loss: float = 0.0
    gradient: Any = None  # All variables' gradients, end to end in `flat_shapes`.


class _Request(NamedTuple):
    with_gradient: bool
    trace: StepTrace | None
    should_stop: Callable[[], bool]


class _Tower:
    def __init__(self, model: WaveNetModel, batched: bool) -> None:
        audio = tf.placeholder(tf.float32, [None if batched else 1, None], "audio")
        lengths = tf.placeholder(tf.int32, [None], "lengths")
        speakers = tf.placeholder(tf.int32, [None], "speakers")
        frames = model.frame_placeholders()
        self.inputs = (audio, lengths, speakers, *(frames or ()))  # In the order of a `Piece`.
        condition = speakers if model.global_condition_channels else None
        streams = tf.shape(audio)[0] if batched else 1
        self.loss = tf.reduce_sum(model.sample_losses(audio, condition, lengths, streams, frames))
        variables = [model.named_variables[name] for name in model.architecture.flat_shapes]
        gradients = tf.gradients(self.loss, variables)
        with tf.name_scope("gradients_flat"):
            self.gradient = tf.concat(list(map(_flat, gradients, variables)), 0)


def _flat(gradient: Tensor | None, variable: Tensor) -> Tensor:
    """The speaker table's gradient is sparse, and the last layer's dense weights have none."""
    dense = tf.zeros(variable.shape) if gradient is None else tf.convert_to_tensor(gradient)
    return tf.reshape(dense, [-1])


class Towers:
    """Each worker gives its own chunks, and gets the totals over all workers'."""

    def __init__(
        self,
        sess: Any,
        model: WaveNetModel,
        devices: Sequence[str],
        plan: PiecePlan,
        lanes_per_tower: int,
        cluster: Cluster,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self.plan = plan
        self._sess, self._context = sess, model.receptive_field
        self._cluster, self._should_stop = cluster, should_stop
        self._towers = []
        for i, device in enumerate(devices):
            with tf.device(device), tf.name_scope(f"tower_{i}"):
                self._towers.append(_Tower(model, plan.batched))
        self._lanes = [ThreadPoolExecutor(lanes_per_tower) for _ in devices]

    def close(self) -> None:
        for lanes in self._lanes:
            lanes.shutdown()

    def gradients(self, chunks: Sequence[Chunk], trace: StepTrace | None = None) -> Totals:
        return self._over_workers(chunks, True, trace)

    def losses(self, chunks: Sequence[Chunk]) -> Totals:
        return self._over_workers(chunks, False, None)

    def own_loss(self, chunks: Sequence[Chunk]) -> float:
        """Nats a sample on this worker alone, even after a stop was asked for."""
        totals = self._within_memory(chunks, _Request(False, None, lambda: False))
        return totals.loss / totals.samples

    def _over_workers(
        self, chunks: Sequence[Chunk], with_gradient: bool, trace: StepTrace | None
    ) -> Totals:
        try:
            own, stopped = (
                self._within_memory(chunks, _Request(with_gradient, trace, self._should_stop)),
                False,
            )
        except Abandoned:
            own, stopped = Totals(), True
        samples, loss, stops = self._cluster.sum(np.array([own.samples, own.loss, stopped], float))
        if stops:
            raise Abandoned
        gradient = self._cluster.sum(own.gradient) if with_gradient else None
        return Totals(int(samples), float(loss), gradient)

    def _within_memory(self, chunks: Sequence[Chunk], request: _Request) -> Totals:
        first_size = self.plan.size
        while True:
            pieces = cut(chunks, self.plan, self._context)
            try:
                totals = self._sum(pieces, request)
                break
            except (tf.errors.ResourceExhaustedError, MemoryError) as error:
                machine.release_freed_memory()
                # Halve what failed, which may be far under the plan's size.
                failed = min(self.plan.size, max(int(piece.lengths.sum()) for piece in pieces))
                if failed <= SMALLEST_PIECE:
                    raise WaveNetError(
                        f"out of memory even with pieces of {failed} samples. Free some memory, "
                        'lower --num_towers, or use a model with fewer "dilations" or channels.'
                    ) from error
                self.plan = replace(self.plan, size=max(failed // 2, SMALLEST_PIECE))
        if self.plan.size != first_size:
            log.warning(
                f"ran out of memory with pieces of {first_size:,} samples, so now using "
                f"{self.plan.size:,}. The results are the same."
            )
        return totals

    def _sum(self, pieces: Sequence[Piece], request: _Request) -> Totals:
        with_gradient, trace, should_stop = request
        failed = threading.Event()

        def run(index: int) -> list[Any]:
            if failed.is_set() or should_stop():
                raise Abandoned
            tower = self._towers[index % len(self._towers)]
            fetches = [tower.loss, tower.gradient] if with_gradient else [tower.loss]
            session = trace if trace is not None and index < len(self._towers) else self._sess
            return session.run(fetches, dict(zip(tower.inputs, pieces[index])))

        pending = deque(
            self._lanes[i % len(self._lanes)].submit(run, i) for i in range(len(pieces))
        )
        totals = Totals(samples=sum(int(piece.lengths.sum()) for piece in pieces))
        try:
            while pending:  # In a fixed order, whichever finishes first.
                loss, *gradient = pending.popleft().result()
                totals.loss += float(loss)
                if gradient and totals.gradient is None:
                    totals.gradient = gradient[0].copy()
                elif gradient:
                    with np.errstate(all="ignore"):  # The caller checks that the sum is finite.
                        totals.gradient += gradient[0]
        finally:
            failed.set()
            wait(pending)
        return totals
