"""One training step, from top to bottom:

    reader -> towers -> average_gradients -> update

`Trainer.__init__` builds those four parts of the graph, and `Trainer.step` runs them.
A step's chunks are cut into pieces that fit in memory. A slot is a queue of pieces, which one
thread (a lane) runs on one tower.
"""

from __future__ import annotations

import itertools
import math
import time
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from wavenet.config.architecture import AVERAGE
from wavenet.config.options import TrainOptions
from wavenet.data.corpus import Chunk, Corpus
from wavenet.data.example import Example, with_short_context
from wavenet.data.reader import Reader
from wavenet.data.schedule import Schedule
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.arrays import ceil_div
from wavenet.system.signals import Interrupts
from wavenet.system.tf_compat import Tensor, add_in_order, tf
from wavenet.training.cluster import Cluster
from wavenet.training.devices import Devices
from wavenet.training.optimizer import Optimizer
from wavenet.training.pieces import cut
from wavenet.training.preparation import PreparedRun
from wavenet.training.progress import Progress, scheduled_rate
from wavenet.training.state import MergedModel, TrainingState
from wavenet.training.towers import Lanes, OutOfMemory, Score, TrainingTower
from wavenet.training.tracing import AVERAGING, READER_WAIT, TOWERS, UPDATE, StepTrace

_READER_THREADS = 2
STEPS_READ_AHEAD = 2
_MAX_SHORT_SHARE = 0.9


class Stopped(Exception):
    """A stop was asked for before all the pieces had run. No weight has changed."""


class Trainer:
    """It owns the weights, the `options` in force and the `progress`. Others only read those.

    In a cluster, every worker must call the same methods in the same order.
    """

    def __init__(
        self,
        run: PreparedRun,
        sess: Any,
        devices: Devices,
        plan: PiecePlan,
        cluster: Cluster,
        interrupts: Interrupts,
    ) -> None:
        options = self.options = run.options
        params = run.architecture.params
        self.dataset = run.dataset
        self.sess = sess
        self.devices = devices
        self.cluster = cluster
        self.interrupts = interrupts
        self.progress = Progress()
        self._plan_of_the_queues: PiecePlan | None = None
        self._are_sums_cleared = False

        with tf.device(devices.names[0]):
            model = self.model = MergedModel(run.architecture)
            with tf.name_scope("flat_weights"):  # For the other towers to copy.
                flat = model.layout.flatten(model.variables, tf) if devices.towers > 1 else None

        # 1. The reader has a queue for each slot, which is one lane of one tower.
        lanes = ceil_div(plan.slots, devices.towers)
        self.reader = Reader(
            run.dataset.training,
            Schedule(run.dataset.training, options.sample_size, options.seed),
            tf.train.Coordinator(),
            context=params.receptive_field,
            slots=lanes * devices.towers,
            cards=devices.names if devices.on_gpu else (),
            input_noise=options.input_noise,
        )
        with tf.name_scope("reader/"), tf.device("/cpu:0"):
            self._lane = tf.placeholder(tf.int32, [], "lane")
            self._streams = tf.placeholder(tf.int32, [], "streams")
            self._seed = tf.placeholder(tf.int32, [2], "seed")

        # 2. Each tower dequeues a piece, and adds that piece's gradient to its lane's sum.
        is_scaled = options.mixed_precision == "float16"
        self._loss_scale = tf.placeholder(tf.float32, [], "loss_scale") if is_scaled else None
        shortcuts = devices.shortcuts(run.architecture)
        shortcuts = shortcuts._replace(short_context=options.short_context_steps > 0)
        self.towers = []
        for index, device in enumerate(devices.names):
            with tf.name_scope("reader/"), tf.device("/cpu:0"):
                slot = index if lanes == 1 else self._lane * devices.towers + index
            piece = self.reader.dequeue_piece(self._streams if plan.has_streams else 1, slot)
            with tf.device(device), tf.name_scope(f"tower_{index}"):
                tower = TrainingTower(
                    model,
                    piece,
                    self._lane,
                    lanes,
                    shortcuts,
                    self._loss_scale,
                    devices.xla,
                    flat_weights=flat if index else None,
                    seed=self._seed,
                )
            self.towers.append(tower)
        self.threads = devices.threads_per_tower(params, plan.size)
        self.lanes = Lanes(sess, self.towers, params, plan, self.threads)

        # 3. The towers' sums are averaged. 4. The optimizer updates the weights.
        with tf.device(devices.names[0]):
            self._sums, gradient, losses = average_gradients(self.towers, model.layout.size)
            self.optimizer = Optimizer(
                model, gradient, losses, options, run.record.new_rows, in_blocks=not devices.on_gpu
            )
        self.state = TrainingState(sess, model, self.optimizer.state)

    def step(self, trace: StepTrace | None = None, with_norms: bool = False) -> StepResult:
        """Make one step. If this raises, the weights and the progress are as they were."""
        options = self.options
        before = self.progress
        started = time.perf_counter()
        queue_fill = self.reader.fill
        trace = trace or StepTrace(self.sess)

        while True:
            # 1. Reader: wait until the step's pieces are in their queues.
            with trace.phase(READER_WAIT):
                if self._plan_of_the_queues != self.lanes.plan:
                    self._start_reader()
                queued = self.reader.next_step()

            # 2. Towers: run the pieces, each slot on a thread. If one does not fit, cut smaller.
            with trace.phase(TOWERS), suppress(OutOfMemory):
                if not self._are_sums_cleared:
                    self.sess.run([tower.clear for tower in self.towers])
                self._are_sums_cleared = False
                is_whole = all(self.lanes.map(self._run_slot, queued.pieces, trace))
                break

        # 3. Average: add up the towers' sums, and measure the gradient. A cluster feeds its total.
        with trace.phase(AVERAGING):
            own_samples = sum(example.length for example in queued.examples)
            samples = self._over_workers(Score(weight=own_samples, is_whole=is_whole)).weight
            feed = {}
            if self.cluster.size > 1:
                feed[self._sums] = self.cluster.sum(self.sess.run(self._sums))
            measures = trace.run(self.optimizer.measures, feed)
        (loss, *added), gradient_norm = measures.losses.tolist(), float(measures.gradient_norm)
        self._are_sums_cleared = True
        gradient_norms = self._gradient_norms(trace) if with_norms else {}

        # 4. Update, at the scheduled rates, unless the gradient is not finite.
        rate = scheduled_rate(options.learning_rate, options, before.steps, before.trend)
        muon_rate = scheduled_rate(options.muon_learning_rate, options, before.steps, before.trend)
        is_skipped = not math.isfinite(loss + gradient_norm)
        self.reader.read_on()  # Now, as the update needs no Python, and leaves a core some time.
        if not is_skipped:
            with trace.phase(UPDATE):
                feed = self.optimizer.feed(before.steps, gradient_norm, rate, muon_rate)
                trace.run(self.optimizer.update, feed)

        scale = before.loss_scale
        overflowed = scale is not None and is_skipped and math.isfinite(loss) and scale.can_fall
        self.progress = Progress(
            steps=before.steps + 1,
            position=before.position + self.chunks_per_step,
            trend=before.trend if is_skipped else before.trend.after(loss),
            loss_scale=scale and scale.after(overflowed),
        )
        return StepResult(
            step=before.steps,
            loss=loss,
            added_losses=dict(zip(self.towers[0].added_losses, added)),
            l2_term=math.nan if is_skipped else float(measures.l2_term),
            gradient_norm=gradient_norm,
            gradient_norms=gradient_norms,
            is_skipped=is_skipped,
            overflowed=overflowed,
            loss_scale=self.progress.loss_scale.factor if self.progress.loss_scale else None,
            learning_rate=rate,
            samples=int(samples),
            epochs=self.epochs,
            queue_fill=queue_fill,
            data_seconds=trace.seconds(READER_WAIT),
            seconds=time.perf_counter() - started,
        )

    def _run_slot(self, slot: int, pieces: list[Example], trace: StepTrace) -> bool:
        """Have a tower dequeue and add up one slot's pieces. Return whether all of them ran."""
        lane, tower = slot // len(self.towers), self.towers[slot % len(self.towers)]
        has_lanes = self.lanes.plan.slots > len(self.towers)
        row = f"{tower.name}, thread {lane}" if has_lanes else tower.name
        feed: dict[Tensor, Any] = {self._lane: lane}
        if self.progress.loss_scale is not None:
            feed[self._loss_scale] = self.progress.loss_scale.factor
        with machine.denormals_flushed():
            for index, piece in enumerate(pieces):
                if self.lanes.is_called_off(self.interrupts):
                    return False
                feed[self._streams] = len(piece.length)
                if self.model.architecture.variant or self.options.xla:  # Others ignore it.
                    feed[self._seed] = self._seed_of(slot, index)
                try:
                    trace.run_piece(row, tower, feed)
                except (tf.errors.OutOfRangeError, tf.errors.CancelledError):
                    self.reader.coord.raise_requested_exception()  # It closed the queues.
                    raise
        return True

    def _seed_of(self, slot: int, piece: int) -> list[int]:
        """Return a seed that no other piece of the run has, and that a resume gives again."""
        place = (self.options.seed, self.cluster.rank, slot, piece)
        return [self.progress.steps, zlib.crc32(repr(place).encode()) % 2**30]

    def _gradient_norms(self, trace: StepTrace) -> dict[str, float]:
        with trace.phase("gradient norms"):
            gradients = self.model.merging.unmerged(self.sess.run(self.optimizer.gradient))
            # Not `np.linalg.norm`: it wakes BLAS's threads, which then fight the lanes.
            squares = {name: np.square(each, dtype=float).sum() for name, each in gradients.items()}
        return {name: math.sqrt(square) for name, square in squares.items()}

    def _over_workers(self, own: Score) -> Score:
        """Add up the workers' scores. If any was told to stop, all raise `Stopped`."""
        nats, weight, stops = self.cluster.sum(np.array([own.nats, own.weight, not own.is_whole]))
        if stops:
            raise Stopped
        return Score(float(nats), float(weight))

    def start_at(self, progress: Progress) -> None:
        self.progress = progress
        self._start_reader()

    def end_at(self, num_steps: int) -> None:
        """Change the run's length, as a time budget does."""
        if num_steps != self.options.num_steps:
            self.options = replace(self.options, num_steps=num_steps)
            self._start_reader()  # The length decides which steps have short context.

    @contextmanager
    def rehearsal(self, progress: Progress, **changed_options: Any) -> Iterator[None]:
        """Inside, steps start from that `progress`. Afterwards, all is as it was before them."""
        values, own_options, own_progress = self.state.snapshot(), self.options, self.progress
        self.options = replace(own_options, **changed_options)
        self.start_at(progress)
        yield
        self.state.put_back(values)
        self.options = own_options
        self.start_at(own_progress)

    def _start_reader(self) -> None:
        """Read from the present position, in the present plan. Whatever was queued is dropped."""
        self._plan_of_the_queues = self.lanes.plan
        # A step is a run of positions, of which each worker takes its own stretch.
        own = self.chunks_per_step // self.cluster.size
        starts = itertools.count(
            self.progress.position + self.cluster.rank * own, self.chunks_per_step
        )
        steps = (range(start, start + own) for start in starts)
        cut_step = partial(self._cut_step, self.progress, self.options, self.lanes.plan)
        threads = min(_READER_THREADS, own)
        self.reader.start_steps(self.sess, steps, cut_step, STEPS_READ_AHEAD, shares=threads)
        self.reader.start_threads(self.sess, threads)

    def _cut_step(
        self,
        first: Progress,
        options: TrainOptions,
        plan: PiecePlan,
        examples: list[Example],
        positions: Sequence[int],
    ) -> list[list[Example]]:
        """Cut one step's examples into the pieces of each slot. The reader's threads call this."""
        step = first.steps + (positions[0] - first.position) // self.chunks_per_step
        if has_short_context(options, step):
            examples = [with_short_context(each, options.short_context) for each in examples]
        return cut(examples, plan, self.model.params, self.reader.schedule.longest_chunk)

    def score(self, corpus: Corpus, chunks: Sequence[Chunk]) -> float:
        """Return the mean loss of chunks, which the workers share among them."""
        own = chunks[self.cluster.rank :: self.cluster.size]
        return self._over_workers(self.lanes.score(corpus, own, self.interrupts)).mean

    def weights_for_generation(self) -> dict[str, np.ndarray]:
        layout = self.model.architecture.layout
        if AVERAGE in self.optimizer.state:
            return layout.unflatten(self.state.read([AVERAGE])[AVERAGE])
        return self.state.read(list(layout.shapes))

    @contextmanager
    def using(self, weights: Mapping[str, np.ndarray]) -> Iterator[None]:
        """Inside, the model has these weights. Afterwards it has its own again, to the bit."""
        own = self.state.snapshot()
        try:
            self.state.write(weights)
            yield
        finally:
            self.state.put_back(own)

    def close(self) -> None:
        self.reader.coord.request_stop()
        for thread in self.reader.threads:
            thread.join(timeout=5)  # One stuck on a dead disk is a daemon, and is left behind.
        self.lanes.close()

    @property
    def chunks_per_step(self) -> int:
        """How many chunks all the towers of all workers take in one step."""
        return self.options.batch_size * self.options.num_towers * self.cluster.size

    @property
    def steps_per_epoch(self) -> float:
        return self.reader.schedule.epoch_length / self.chunks_per_step

    @property
    def samples_per_step(self) -> float:
        """The mean number of targets in those chunks."""
        return self.reader.schedule.samples / self.steps_per_epoch

    @property
    def epochs(self) -> float:
        return self.progress.position / self.reader.schedule.epoch_length


def average_gradients(towers: Sequence[TrainingTower], size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Add the towers' sums, and divide by the number of targets that went into them.

    Returns the total, in whose place a cluster feeds the total of all its workers; the mean
    gradient, [size]; and a vector of the mean losses.
    """
    with tf.name_scope("average_gradients"):
        sums = tf.identity(add_in_order([tower.sums for tower in towers]), "sums")
        gradient, losses, targets = tf.split(sums, [size, -1, 1])
        return sums, gradient * (1 / targets), losses / targets


@dataclass(frozen=True)
class StepResult:
    step: int
    loss: float
    added_losses: dict[str, float]  # By the names that the network gives them.
    l2_term: float
    gradient_norm: float
    gradient_norms: dict[str, float]  # By variable, if they were asked for.
    is_skipped: bool  # The loss or the gradient was not finite.
    overflowed: bool  # Only float16's gradient was, which a lower loss scale may cure.
    loss_scale: float | None  # For the next step.
    learning_rate: float
    samples: int
    epochs: float  # Completed when the step ends.
    queue_fill: float
    data_seconds: float
    seconds: float


def steps_with_short_context(options: TrainOptions, num_steps: int) -> float:
    """Return how many first steps have short context. The last tenth of a run never has."""
    return min(options.short_context_steps, _MAX_SHORT_SHARE * num_steps)


def has_short_context(options: TrainOptions, step: int) -> bool:
    """Return whether a step does. Whole ones in between keep the weights fit for generation."""
    is_whole = options.whole_context_every and (step + 1) % options.whole_context_every == 0
    return step < steps_with_short_context(options, options.num_steps) and not is_whole
