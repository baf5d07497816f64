"""`AudioReader`: threads that fill TensorFlow queues with examples, in the order of a schedule."""

from __future__ import annotations

import fnmatch
import itertools
import math
import os
import threading
from collections import Counter, deque
from contextlib import nullcontext, suppress
from typing import Any, Callable, Generic, Iterable, List, NamedTuple, Sequence, TypeVar

import numpy as np

from wavenet.audio import silence
from wavenet.config import checks
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Dataset, Loader, load_dataset, warn_of_files
from wavenet.data.example import DTYPES, Example, stacked
from wavenet.data.scan import walk_files
from wavenet.data.schedule import Schedule
from wavenet.errors import WaveNetError, naming_arguments
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import Tensor, tf

# From a step's examples and their positions to the pieces of each slot.
Cut = Callable[[List[Example], Sequence[int]], List[List[Example]]]

_UNBOUNDED = -1
_count = checks.whole(0, 2**32 - 1)
_level = checks.real(-math.inf, math.inf, "a number")

Job = TypeVar("Job")
Item = TypeVar("Item")


def find_files(directory: str | os.PathLike, pattern: str = "*.wav") -> list[str]:
    """Return the files below `directory` whose names match `pattern` in any letter case."""
    return [
        file.path
        for file in walk_files(checks.path(directory, "directory"))
        if fnmatch.fnmatch(os.path.basename(file.path).lower(), pattern.lower())
    ]


def trim_silence(audio: np.ndarray, threshold: float, frame_length: int = 2048) -> np.ndarray:
    """Cut the leading and trailing frames whose RMS is under `threshold`."""
    if not len(audio):
        return audio
    hop = max(frame_length // 4, 1)
    energies = silence.hop_sums(np.square(np.ravel(audio), dtype=np.float64), hop)
    rms = silence.frame_rms(energies, len(audio), frame_length, hop)
    start, stop = silence.span_above(rms, len(audio), threshold, hop)
    return audio[start:stop]


class QueuedStep(NamedTuple):
    examples: list[Example]  # As they were read.
    pieces: list[list[Example]]  # As they wait in each slot's queue.


class AudioReader:
    """Reads a folder of audio files, endlessly. Any number of threads gives the same order.

    A `silence_threshold` of None trims nothing. A `sample_size` of None gives whole files.
    An error in one of the threads stops `coord`.

    A script calls `start_threads`, and dequeues whole chunks. The trainer gives the dataset that it
    has loaded as `audio_dir`, asks for a queue for each of its `slots`, and calls `start_steps`.
    If it names a GPU for each as `cards`, the queues are in their memory.
    """

    def __init__(
        self,
        audio_dir: str | os.PathLike | Dataset,
        coord: Any,
        sample_rate: int,
        gc_enabled: bool,
        receptive_field: int,
        sample_size: int | None = None,
        silence_threshold: float | None = None,
        queue_size: int = 32,
        seed: int = 0,
        *,
        slots: int | None = None,
        cards: Sequence[str] = (),
        input_noise: float = 0.0,
    ) -> None:
        self.audio_dir = audio_dir
        self.coord = coord
        self.sample_rate = sample_rate
        self.gc_enabled = gc_enabled
        self.receptive_field = _count(receptive_field, "receptive_field")
        self.sample_size = _count.optional(sample_size, "sample_size")
        self.silence_threshold = _level.optional(silence_threshold, "silence_threshold")
        self.threads: list[threading.Thread] = []

        dataset = audio_dir if isinstance(audio_dir, Dataset) else self._load(audio_dir)
        self.gc_category_cardinality = dataset.speakers.cardinality if dataset.speakers else None
        self.schedule = Schedule(dataset.training, self.sample_size, _count(seed, "seed"))
        self._corpus = dataset.training
        self._seed = seed
        self._is_on_cards = bool(cards)
        self._add_noise = self._corpus.training_noise(input_noise)
        self._queue_size = checks.whole(1, 2**31 - 1)(queue_size, "queue_size")
        self._prefetcher: Prefetcher[Sequence[int], QueuedStep] | None = None
        self._feeders: list[threading.Thread] = []
        self._batches: dict[tuple[int, int], Example] = {}
        self._calls: Counter[tuple[str, int]] = Counter()

        with tf.name_scope("reader") as self._scope, tf.device("/cpu:0"):
            shapes = self._corpus.example_shapes
            # With slots, `queue_size` counts whole steps: a tower must never wait for a piece
            # that is stuck behind another tower's full queue.
            capacity = _UNBOUNDED if slots else self._queue_size
            self._queues: list[Any] = [_QueueOnCard(card, shapes) for card in cards] or [
                tf.PaddingFIFOQueue(capacity, list(DTYPES), list(shapes)) for _ in range(slots or 1)
            ]
            self.queue = self._queues[0]
            self._piece = piece_placeholders(shapes)
            self._enqueue = [queue.enqueue_many(list(self._piece)) for queue in self._queues]
            self._sizes = [queue.size() for queue in self._queues]
            self._drop_one = [queue.dequeue() for queue in self._queues]
            self._close = [queue.close(cancel_pending_enqueues=True) for queue in self._queues]

    def dequeue(self, num_elements: int) -> Tensor:
        """Return audio of [n, time, 1]. Each clip starts with a receptive field of context."""
        batch = self._shared_batch("audio", num_elements)
        with tf.name_scope(self._scope):
            context = batch.inputs[:, : self.receptive_field]
            return tf.concat([context, batch.targets], axis=1)[:, :, None]

    def dequeue_gc(self, num_elements: int) -> Tensor:
        """Return the speaker ids of that same batch, when fetched in the same `run`."""
        return tf.cast(self._shared_batch("speakers", num_elements).speaker, tf.int32)

    def dequeue_lengths(self, num_elements: int) -> Tensor:
        """Return that batch's numbers of real targets, for `WaveNetModel.loss(lengths=...)`."""
        return tf.cast(self._shared_batch("lengths", num_elements).length, tf.int32)

    def dequeue_piece(self, streams: Tensor, slot: Tensor = 0) -> Example:
        """Return the next `streams` examples in a slot's queue, padded to the longest."""
        with tf.name_scope(self._scope), tf.device("/cpu:0"):
            if isinstance(slot, int):
                queue = self._queues[slot]
            else:
                queue = tf.QueueBase.from_list(slot, self._queues)
            return Example(*queue.dequeue_many(streams))

    def start_threads(self, sess: Any, n_threads: int = 1) -> list[threading.Thread]:
        """Keep the queue filled with chunks."""

        def uncut(examples: list[Example], _positions: Sequence[int]) -> list[list[Example]]:
            return [[stacked(examples, examples[0].length)]]

        if self._prefetcher is None:
            one_at_a_time = ([position] for position in itertools.count())
            self._prefetcher = self._new_prefetcher(sess, one_at_a_time, uncut, ahead=None)
        self._start_feeders(sess, n_threads)
        return self.threads

    def start_steps(
        self, sess: Any, steps: Iterable[Sequence[int]], cut: Cut, n_threads: int = 1
    ) -> None:
        """Keep the slots filled with the pieces of `steps`, each of which is a list of positions.

        Calling it again rewinds: whatever is still queued is dropped.
        """
        if self._prefetcher is not None:
            self._prefetcher.stop()
            for thread in self._feeders:
                thread.join()
            for size, drop_one in zip(sess.run(self._sizes), self._drop_one):
                for _ in range(size):  # One at a time, as memory has just run out.
                    sess.run(drop_one)
        self._prefetcher = self._new_prefetcher(sess, steps, cut, ahead=self._queue_size)
        self._start_feeders(sess, n_threads)

    def next_step(self) -> QueuedStep:
        """Wait until all of the next step's pieces are in their queues."""
        assert self._prefetcher is not None
        with nullcontext() if self.fill else explained_if_slow("waiting for audio to be read"):
            step = None if self.coord.should_stop() else self._prefetcher.take()
        if step is None:
            self.coord.raise_requested_exception()
            raise WaveNetError("the reader was stopped.")
        return step

    def read_on(self) -> None:
        """Replace the step that was taken. Reading needs the GIL, so the caller picks when."""
        assert self._prefetcher is not None
        self._prefetcher.refill()

    @property
    def fill(self) -> float:
        """How much of its lead over the towers the reader has kept, from 0 to 1."""
        return self._prefetcher.fill if self._prefetcher else 0.0

    def _load(self, folder: str | os.PathLike) -> Dataset:
        options = DataOptions(checks.path(folder, "audio_dir"), self.silence_threshold or 0.0)
        params = ModelParams(sample_rate=self.sample_rate)
        known = Speakers() if self.gc_enabled else None
        with naming_arguments(data_dir="audio_dir", cache_dir="WAVENET_CACHE_DIR"):
            dataset = load_dataset(Loader(AudioCorpus), options, params, known)
        warn_of_files(dataset.training)
        return dataset

    def _shared_batch(self, part: str, num_elements: int) -> Example:
        """Return a batch. The k-th call for each of its parts refers to the k-th dequeue op."""
        key = (num_elements, self._calls[part, num_elements])
        self._calls[part, num_elements] += 1
        if key not in self._batches:
            self._batches[key] = self.dequeue_piece(num_elements)
        return self._batches[key]

    def _example_at(self, position: int) -> Example:
        """Read the chunk at a position of the schedule, padded by the receptive field."""
        example = self._corpus.example(self.schedule.chunk(position), self.receptive_field)
        if self._add_noise is None:
            return example
        return self._add_noise(example, [self._seed, *divmod(position, 2**32)])

    def _new_prefetcher(
        self, sess: Any, steps: Iterable[Sequence[int]], cut: Cut, ahead: int | None
    ) -> Prefetcher[Sequence[int], QueuedStep]:
        def read(positions: Sequence[int]) -> QueuedStep:
            examples = [self._example_at(position) for position in positions]
            return QueuedStep(examples, cut(examples, positions))

        def enqueue(step: QueuedStep) -> None:
            try:
                for into_slot, pieces in zip(self._enqueue, step.pieces):
                    for piece in pieces:
                        enqueue_piece(into_slot, piece)
            except (RuntimeError, tf.errors.CancelledError):
                self.coord.request_stop()  # The session or the queue was closed.

        def enqueue_piece(into_slot: Tensor, piece: Example) -> None:
            """Outwait a tower that has filled the card. Each try itself waits for seconds."""
            while not prefetcher.is_stopped:
                are_towers_idle = prefetcher.is_awaited
                try:
                    return sess.run(into_slot, dict(zip(self._piece, piece)))
                except tf.errors.ResourceExhaustedError:
                    if are_towers_idle or not self._is_on_cards:
                        raise
            return None

        prefetcher = Prefetcher(steps, read, enqueue, ahead)
        return prefetcher

    def _start_feeders(self, sess: Any, count: int) -> None:
        prefetcher = self._prefetcher
        assert prefetcher is not None

        def feed() -> None:
            with self.coord.stop_on_exception():
                prefetcher.work()

        def wake_all_on_stop() -> None:
            self.coord.wait_for_stop()
            prefetcher.stop()
            with suppress(RuntimeError, tf.errors.CancelledError):  # The session closed first.
                sess.run(self._close)

        self._feeders = [threading.Thread(target=feed, daemon=True) for _ in range(count)]
        for thread in [*self._feeders, threading.Thread(target=wake_all_on_stop, daemon=True)]:
            thread.start()
            self.threads.append(thread)


def piece_placeholders(shapes: Example, streams: int | None = None) -> Example:
    """Return placeholders through which a piece of [streams, ...] can be fed."""
    placeholders = [
        tf.placeholder(dtype, [streams, *shape], name)
        for name, dtype, shape in zip(Example._fields, DTYPES, shapes)
    ]
    return Example(*placeholders)


class _QueueOnCard:
    """A queue of whole pieces in a GPU's memory, so that each is there before its tower asks."""

    def __init__(self, card: str, shapes: Example) -> None:
        self._card = card
        self._shapes = shapes
        self._name = tf.get_default_graph().unique_name("queue")

    def enqueue_many(self, piece: list[Tensor]) -> Tensor:
        with tf.device(self._card):
            return tf.raw_ops.Stage(values=piece, shared_name=self._name)

    def dequeue(self) -> list[Tensor]:
        with tf.device(self._card):
            piece = tf.raw_ops.Unstage(dtypes=list(DTYPES), shared_name=self._name)
        for field, shape in zip(piece, self._shapes):
            field.set_shape([None, *shape])
        return piece

    def dequeue_many(self, _streams: Tensor) -> list[Tensor]:
        return self.dequeue()

    def size(self) -> Tensor:
        with tf.device(self._card):
            return tf.raw_ops.StageSize(dtypes=list(DTYPES), shared_name=self._name)

    def close(self, cancel_pending_enqueues: bool) -> Tensor:
        return tf.no_op()  # Nothing ever waits on it.


class Prefetcher(Generic[Job, Item]):
    """Each of the endless `jobs` is prepared on any thread, and delivered when its turn comes.

    With `ahead`, delivered items also wait for `take`, and no more than that many do.
    """

    def __init__(
        self,
        jobs: Iterable[Job],
        prepare: Callable[[Job], Item],
        deliver: Callable[[Item], None],
        ahead: int | None = None,
    ) -> None:
        self._unclaimed = enumerate(jobs)
        self._prepare = prepare
        self._deliver = deliver
        self._ahead = ahead
        self._changed = threading.Condition()
        self._turn = 0
        self._waiting: deque[Item] = deque()
        self.is_stopped = False
        self.is_awaited = False  # `take` is waiting.

    @property
    def fill(self) -> float:
        """The share of `ahead` that is ready."""
        return len(self._waiting) / self._ahead if self._ahead else 0.0

    def work(self) -> None:
        """Prepare and deliver jobs until `stop`. Each thread runs this."""
        while not self.is_stopped:
            with self._changed:
                turn, job = next(self._unclaimed)
            item = self._prepare(job)
            if not self._wait_for_turn(turn):
                return
            self._deliver(item)
            with self._changed:
                if self._ahead:
                    self._waiting.append(item)
                self._turn += 1
                self._changed.notify_all()

    def take(self) -> Item | None:
        """Return the oldest delivered item, or None after `stop`."""
        with self._changed:
            if not self._waiting:
                self.is_awaited = True
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self.is_stopped)
            self.is_awaited = False
            return None if self.is_stopped else self._waiting.popleft()

    def refill(self) -> None:
        """Wake the threads to replace what was taken."""
        with self._changed:
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self.is_stopped = True
            self._changed.notify_all()

    def _wait_for_turn(self, turn: int) -> bool:
        def may_deliver() -> bool:
            has_room = not self._ahead or len(self._waiting) < self._ahead
            return self._turn == turn and has_room

        with self._changed:
            self._changed.wait_for(lambda: may_deliver() or self.is_stopped)
            return not self.is_stopped
