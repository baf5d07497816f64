"""Running the training graph, one step at a time."""

from __future__ import annotations

import itertools
import math
import time
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.data.example import Example, with_short_context
from wavenet.runs.checkpoint import assign
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.tf_compat import tf
from wavenet.training.cluster import Cluster
from wavenet.training.graph import READER_THREADS, TrainingGraph
from wavenet.training.lanes import Lanes, Score, Stopped, Work
from wavenet.training.learning_rate import learning_rate, muon_learning_rate
from wavenet.training.options import TrainOptions
from wavenet.training.pieces import cut
from wavenet.training.state import Progress
from wavenet.training.tracing import StepTrace

_MOST_SHORT_SHARE = 0.9


@dataclass(frozen=True)
class StepResult:
    step: int
    loss: float
    l2_term: float
    gradient_norm: float
    gradient_norms: dict[str, float]  # By variable, if they were asked for.
    is_skipped: bool  # The loss or the gradient was not finite.
    overflowed: bool  # Only float16's gradient was, which a lower loss scale may cure.
    loss_scale: float | None  # For the next step.
    learning_rate: float
    samples: int
    epochs: float  # Done by its end.
    queue_fill: float
    data_seconds: float
    piece_seconds: float
    seconds: float


def steps_with_short_context(options: TrainOptions, num_steps: int) -> float:
    """However short the run, its last steps hear all that generation will."""
    return min(options.short_context_steps, _MOST_SHORT_SHARE * num_steps)


def has_short_context(options: TrainOptions, step: int) -> bool:
    """Some whole steps among the short keep the weights fit for generation at any time."""
    is_whole = options.whole_context_every and (step + 1) % options.whole_context_every == 0
    return step < steps_with_short_context(options, options.num_steps) and not is_whole


class _Totals(NamedTuple):
    samples: float = 0
    nats: float = 0
    stops: float = 0


class Trainer:
    """In a cluster, every worker must call the same methods in the same order."""

    def __init__(
        self,
        sess: Any,
        graph: TrainingGraph,
        lanes: Lanes,
        options: TrainOptions,
        progress: Progress,
        cluster: Cluster,
        should_stop: Callable[[], bool],
    ) -> None:
        self.sess = sess
        self.graph = graph
        self.lanes = lanes
        self.progress = progress
        self.last_examples: list[Example] = []
        self.options = options
        self._cluster = cluster
        self._should_stop = should_stop
        self._own_chunks = options.batch_size * options.num_towers
        self._plan_of_the_queues: PiecePlan | None = None
        self._data_seconds = 0.0

    @property
    def chunks_a_step(self) -> int:
        """Of all workers together."""
        return self._own_chunks * self._cluster.size

    @property
    def steps_an_epoch(self) -> float:
        return self.graph.reader.schedule.epoch_length / self.chunks_a_step

    @property
    def samples_a_step(self) -> float:
        """The mean over an epoch, for all workers together."""
        return self.graph.reader.schedule.samples / self.steps_an_epoch

    @property
    def epochs(self) -> float:
        return self.progress.position / self.graph.reader.schedule.epoch_length

    def start_reader(self) -> None:
        """From the present position, in the present plan. Whatever was queued is dropped."""
        plan = self._plan_of_the_queues = self.lanes.plan
        first = self.progress
        options = self.options

        def pieces_of(examples: list[Example], positions: Sequence[int]) -> list[list[Example]]:
            steps_ahead = (positions[0] - first.position) // self.chunks_a_step
            if has_short_context(options, first.steps + steps_ahead):
                examples = [with_short_context(each, options.short_context) for each in examples]
            return cut(examples, plan, self.graph.model.params)

        positions = self._own_positions(first.position)
        self.graph.reader.start_steps(self.sess, positions, pieces_of, READER_THREADS)

    def step(self, trace: StepTrace | None = None, with_norms: bool = False) -> StepResult:
        """If this raises, the weights and the progress are as they were."""
        graph = self.graph
        progress = self.progress
        started = time.perf_counter()
        queue_fill = graph.reader.fill
        self._data_seconds = 0.0

        samples = self._over_workers(lambda: _Totals(samples=self._accumulate(trace))).samples
        rate = learning_rate(self.options, progress.steps, progress.trend)
        muon_rate = muon_learning_rate(self.options, progress.steps, progress.trend)
        feed = graph.optimizer.feed(progress.steps, rate, muon_rate)
        if self._cluster.size > 1:
            feed[graph.averages.sums] = self._cluster.sum(self.sess.run(graph.averages.sums))
        accumulated = time.perf_counter()

        wanted_norms = graph.optimizer.gradient_norms if with_norms else []
        fetches = [graph.optimizer.scalars, wanted_norms, graph.optimizer.update]
        with machine.denormals_flushed():
            update, norms, _ = (trace or self.sess).run(fetches, feed)
        loss = float(update.loss)
        scale = progress.loss_scale
        overflowed = False
        if scale is not None:
            overflowed = bool(update.is_skipped) and math.isfinite(loss) and scale.can_fall
            scale = scale.after(overflowed)
        self.progress = Progress(
            steps=progress.steps + 1,
            position=progress.position + self.chunks_a_step,
            trend=progress.trend if update.is_skipped else progress.trend.after(loss),
            loss_scale=scale,
        )
        names = graph.model.architecture.flat_shapes if with_norms else {}
        return StepResult(
            step=progress.steps,
            loss=loss,
            l2_term=math.nan if update.is_skipped else float(update.l2_term),
            gradient_norm=float(update.gradient_norm),
            gradient_norms={name: float(norm) for name, norm in zip(names, norms)},
            is_skipped=bool(update.is_skipped),
            overflowed=overflowed,
            loss_scale=None if scale is None else scale.factor,
            learning_rate=rate,
            samples=int(samples),
            epochs=self.epochs,
            queue_fill=queue_fill,
            data_seconds=self._data_seconds,
            piece_seconds=accumulated - started - self._data_seconds,
            seconds=time.perf_counter() - started,
        )

    def score(self, examples: Sequence[Example]) -> Score:
        """The loss on all workers' examples together."""

        def own_totals() -> _Totals:
            score = self.lanes.score(examples, self._should_stop)
            return _Totals(nats=score.nats, samples=score.weight)

        totals = self._over_workers(own_totals)
        return Score(nats=totals.nats, weight=totals.samples)

    def weights_for_generation(self) -> dict[str, np.ndarray]:
        model = self.graph.model
        average = self.graph.optimizer.average
        if average is None:
            return self.sess.run(model.named_variables)
        return model.architecture.unflatten(self.sess.run(average))

    @contextmanager
    def using(self, weights: Mapping[str, np.ndarray]) -> Iterator[None]:
        """Inside, the model has these weights. Afterwards it has its own again, to the bit."""
        variables = self.graph.model.named_variables
        own = self.sess.run(variables)
        try:
            assign(self.sess, variables, weights)
            yield
        finally:
            assign(self.sess, variables, own)

    def _own_positions(self, first: int) -> Iterator[range]:
        """A step is a run of positions, of which each worker takes its own stretch."""
        own = self._own_chunks
        cluster = self._cluster
        for start in itertools.count(first + cluster.rank * own, cluster.size * own):
            yield range(start, start + own)

    def _accumulate(self, trace: StepTrace | None) -> int:
        """Have the towers dequeue and add up one step's pieces. Returns the number of targets."""

        def accumulate(work: Work) -> None:
            choice = self.graph.choices[work.tower]
            feed: dict[Any, float] = {
                choice.lane: work.lane,
                choice.streams: len(work.piece.length),
            }
            if self.progress.loss_scale is not None:
                feed[self.graph.loss_scale] = self.progress.loss_scale.factor
            session = trace if trace is not None and work.is_first else self.sess
            try:
                session.run(self.graph.towers[work.tower].accumulate, feed)
            except (tf.errors.OutOfRangeError, tf.errors.CancelledError):
                self.graph.reader.coord.raise_requested_exception()  # It closed the queues.
                raise

        def attempt() -> list[Example]:
            started = time.perf_counter()
            if self._plan_of_the_queues != self.lanes.plan:  # Memory ran out.
                self.start_reader()
            queued = self.graph.reader.next_step()
            self._data_seconds += time.perf_counter() - started
            self.lanes.run(queued.pieces, accumulate, self._should_stop)
            return queued.examples

        self.last_examples = self.lanes.within_memory(attempt)
        return sum(example.length for example in self.last_examples)

    def _over_workers(self, compute: Callable[[], _Totals]) -> _Totals:
        """The sum of what each worker computes. If any was told to stop, all raise `Stopped`."""
        try:
            own = compute()
        except Stopped:
            own = _Totals(stops=1)
        totals = _Totals._make(self._cluster.sum(np.array(own, np.float64)).tolist())
        if totals.stops:
            raise Stopped
        return totals
