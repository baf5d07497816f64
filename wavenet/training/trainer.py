"""The training graph in its session, and one step of it."""

from __future__ import annotations

import itertools
import logging
import math
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Callable, Mapping

import numpy as np

from wavenet.audio_reader import ChunkReader
from wavenet.corpus.chunks import Chunk
from wavenet.corpus.schedule import Schedule
from wavenet.corpus.statistics import frame_statistics
from wavenet.errors import WaveNetError
from wavenet.model import WaveNetModel
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.devices import Devices
from wavenet.parallel.towers import Towers
from wavenet.parallel.tracing import StepTrace
from wavenet.runtime.tf_compat import tf
from wavenet.spec.architecture import AVERAGE
from wavenet.training.divergence import DivergenceWatch
from wavenet.training.learning_rate import LossTrend, learning_rate
from wavenet.training.optimisation import Optimisation
from wavenet.training.preparation import PreparedRun
from wavenet.training.state import Counters, initialise, initialise_average, take_from_chief
from wavenet.training.validation import Validation

log = logging.getLogger(__name__)

_READER_THREADS = 2
_BATCHES_IN_QUEUE = 4
_GLIMPSE = 1024


@dataclass(frozen=True)
class StepResult:
    loss: float
    l2_term: float
    samples: int
    squared_norms: dict[str, float]
    applied: bool  # False if the loss or the gradient was not finite.
    learning_rate: float
    queue_fill: float
    data_seconds: float
    piece_seconds: float
    seconds: float


class Trainer:
    """Builds into the default graph. `cleanup` ends its threads and its session."""

    def __init__(
        self,
        run: PreparedRun,
        devices: Devices,
        cluster: Cluster,
        should_stop: Callable[[], bool],
        cleanup: ExitStack,
    ) -> None:
        options, params = run.options, run.architecture.params
        self.sess = cleanup.enter_context(tf.Session(config=devices.session_config()))
        tf.set_random_seed(options.seed)
        with tf.device(devices.names[0]):
            self.model = WaveNetModel.from_architecture(run.architecture, 1, options.histograms)
            self._optimisation = Optimisation(self.model, options)

        plan = run.record.pieces
        if plan is None or plan.batched != devices.on_gpu:
            plan = devices.plan_pieces(self.sess, params, options.piece_size)
        lanes = devices.lanes_per_tower(params, plan.size)
        self.towers = Towers(
            self.sess, self.model, devices.names, plan, lanes, cluster, should_stop
        )
        cleanup.callback(self.towers.close)

        self._context = params.receptive_field
        schedule = Schedule(run.dataset.training, self._context, options.sample_size, options.seed)
        devices.require_room(params, schedule.longest_chunk, _BATCHES_IN_QUEUE * options.batch_size)
        self.watch = DivergenceWatch(params)
        self._last_chunks: list[Chunk] = []
        self.counters = Counters(schedule)
        state = {**self._optimisation.state, **self._optimisation.averages}
        self.variables = {**self.model.named_variables, **state}
        self._cluster, self._options = cluster, options
        self.position, trend = cluster.gather(self._restore(run))[0]
        self.trend = LossTrend(*trend)
        if cluster.size > 1:
            take_from_chief(self.sess, self.variables, cluster)

        held_out, most = run.dataset.validation, options.validation_samples
        self.validation = Validation(held_out, self._context, most) if held_out else None

        # A step is a run of positions, of which each worker takes its own stretch.
        chunks = options.batch_size * devices.towers
        starts = itertools.count(self.position + cluster.rank * chunks, cluster.size * chunks)
        positions = (start + offset for start in starts for offset in range(chunks))
        self._coord = tf.train.Coordinator()
        self._reader = ChunkReader(schedule, self._coord, _BATCHES_IN_QUEUE * chunks, positions)
        self._batch = self._reader.dequeue_batch(chunks)
        self._reader.start_threads(self.sess, _READER_THREADS)
        cleanup.callback(self._stop_reading)

    def _restore(self, run: PreparedRun) -> tuple[int, LossTrend]:
        """Returns the data position, and the trend of the loss."""
        source = run.start_from if self._cluster.is_chief else None
        stored: Mapping[str, Any] = {}
        if source is not None and run.first_step:
            log.info(f"Resuming from {source.path} at step {run.first_step}")
            stored = source.tensors
            if not set(self._optimisation.state) <= set(stored):
                log.info(f"It holds no {run.options.optimizer} state: the optimiser starts afresh.")
        elif source is not None:
            log.info(f"Starting from the weights of {source.path}")
            stored = source.weights
        elif run.architecture.params.has_frames and self._cluster.is_chief:
            stored = frame_statistics(run.dataset.training)
        initialise(self.sess, self.variables, stored)
        if AVERAGE in self.variables:
            initialise_average(self.sess, self.model, self.variables[AVERAGE], stored.get(AVERAGE))
        return self.counters.resumed_position(stored), self.counters.resumed_trend(stored)

    def weights_for_generation(self) -> dict[str, np.ndarray]:
        if AVERAGE in self.variables:
            return self.model.architecture.unflatten(self.sess.run(self.variables[AVERAGE]))
        return self.sess.run(self.model.named_variables)

    def _stop_reading(self) -> None:
        self._coord.request_stop()
        for thread in self._reader.threads:
            thread.join(timeout=5)  # One stuck on a dead disk is a daemon, and is left behind.

    def _next_chunks(self, session: Any) -> tuple[list[Chunk], float]:
        try:
            fill = self.sess.run(self._reader.fill)
            batch = session.run(self._batch)
        except (tf.errors.OutOfRangeError, tf.errors.CancelledError):
            self._coord.raise_requested_exception()
            raise
        return self._reader.chunks_of(batch), float(fill)

    def held_out_loss(self) -> float | None:
        return self.validation.loss(self.towers, self._cluster) if self.validation else None

    def is_sound(self) -> bool:
        """A step's loss is from before its update, so try the weights themselves."""
        if not all(np.isfinite(value).all() for value in self.sess.run(self.variables).values()):
            return False
        glimpse = [c.part(0, min(c.length, _GLIMPSE)) for c in self._last_chunks[:1]]
        with suppress(WaveNetError):  # With no memory to tell, better to save.
            trials = (glimpse, self._last_chunks)
            return any(self.towers.own_loss(chunks) <= self.watch.limit for chunks in trials)
        return True

    def step(self, number: int, trace: StepTrace | None = None) -> StepResult:
        """If this raises, the weights and the position are as they were."""
        session = trace or self.sess
        started = time.perf_counter()
        chunks, queue_fill = self._next_chunks(session)
        has_data = time.perf_counter()
        totals = self.towers.gradients(chunks, trace)
        has_gradient = time.perf_counter()

        loss, gradient = totals.loss / totals.samples, totals.gradient / totals.samples
        squared_norms = self._optimisation.squared_norms(gradient)
        norm = math.sqrt(sum(squared_norms.values()))
        applied, l2_term = math.isfinite(loss + norm), math.nan
        rate = learning_rate(self._options, number, self.trend)
        if applied:
            l2_term = self._optimisation.apply(session, gradient, norm, rate, number)
            self.trend = self.trend.after(loss)
        self._last_chunks = chunks
        self.position += len(chunks) * self._cluster.size
        return StepResult(
            *(loss, l2_term, totals.samples, squared_norms, applied, rate, queue_fill),
            data_seconds=has_data - started,
            piece_seconds=has_gradient - has_data,
            seconds=time.perf_counter() - started,
        )
