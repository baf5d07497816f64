"""Threads that fill TensorFlow queues with a corpus's examples, in the order of a schedule."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Callable, Iterable, Iterator, List, NamedTuple, Sequence

from wavenet.config.params import ModelParams
from wavenet.data.corpus import Corpus
from wavenet.data.example import DTYPES, Example, example_shapes
from wavenet.data.prefetcher import Prefetcher
from wavenet.data.schedule import Schedule
from wavenet.errors import WaveNetError
from wavenet.system.arrays import ceil_div
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import Tensor, tf
from wavenet.system.timeline import Span

# From a step's examples and their positions to the pieces of each slot.
Cut = Callable[[List[Example], Sequence[int]], List[List[Example]]]
_UNBOUNDED = -1
_SPANS_KEPT = 16  # More than the threads make during one step.


class QueuedStep(NamedTuple):
    examples: list[Example]  # As they were read.
    pieces: list[list[Example]]  # As they wait in each slot's queue.


class _Share(NamedTuple):
    """The chunks of a step that one thread reads."""

    step: Sequence[int]  # The positions of all the step's chunks.
    own: Sequence[int]


class Reader:
    """Reads endlessly, and any number of threads gives the same order. An error stops `coord`."""

    def __init__(
        self,
        corpus: Corpus,
        schedule: Schedule,
        coord: Any,
        context: int,
        slots: int = 1,
        capacity: int = _UNBOUNDED,
        cards: Sequence[str] = (),
        input_noise: float = 0.0,
    ) -> None:
        """Each chunk is padded by `context`, the receptive field.

        Each slot has a queue of that `capacity`. Given `cards`, the queues are in the GPUs' memory.
        """
        self.schedule = schedule
        self.coord = coord
        self.threads: list[threading.Thread] = []
        self._corpus = corpus
        self._context = context
        self._is_on_cards = bool(cards)
        self._add_noise = corpus.training_noise(input_noise)
        self._prefetcher: Prefetcher[_Share, Any, QueuedStep] | None = None
        self._feeders: list[threading.Thread] = []
        self._spans: deque[list[Span]] = deque(maxlen=_SPANS_KEPT)

        with tf.name_scope("reader") as self.scope, tf.device("/cpu:0"):
            shapes = example_shapes(corpus.params)
            self.queues: list[Any] = [_QueueOnCard(card, shapes) for card in cards] or [
                tf.PaddingFIFOQueue(capacity, list(DTYPES), list(shapes)) for _ in range(slots)
            ]
            self._piece = piece_placeholders(corpus.params)
            self._enqueue = [queue.enqueue_many(list(self._piece)) for queue in self.queues]
            self._sizes = [queue.size() for queue in self.queues]
            self._drop_one = [queue.dequeue() for queue in self.queues]
            self._close = [queue.close(cancel_pending_enqueues=True) for queue in self.queues]

    def dequeue_piece(self, streams: Tensor, slot: Tensor = 0) -> Example:
        """Return the next `streams` examples in a slot's queue, padded to the longest."""
        with tf.name_scope(self.scope), tf.device("/cpu:0"):
            if isinstance(slot, int):
                queue = self.queues[slot]
            else:
                queue = tf.QueueBase.from_list(slot, self.queues)
            return Example(*queue.dequeue_many(streams))

    def start_steps(
        self,
        sess: Any,
        steps: Iterable[Sequence[int]],
        cut: Cut,
        ahead: int | None = None,
        shares: int = 1,
    ) -> None:
        """Begin on `steps`, each of which is a list of positions. Then call `start_threads`.

        With `ahead`, only that many steps are read before `next_step` takes them.
        That many threads each read one of a step's `shares`, so steps arrive at an even pace.
        Calling it again rewinds: whatever is still queued is dropped.
        """
        if self._prefetcher is not None:
            self._prefetcher.stop()
            for thread in self._feeders:
                thread.join()
            for size, drop_one in zip(sess.run(self._sizes), self._drop_one):
                for _ in range(size):  # One at a time, as memory has just run out.
                    sess.run(drop_one)
        self._prefetcher = self._new_prefetcher(sess, _shares(steps, shares), cut, ahead)

    def start_threads(self, sess: Any, count: int) -> None:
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

        names = [f"reader, thread {index}" for index in range(count)]
        self._feeders = [threading.Thread(target=feed, name=name, daemon=True) for name in names]
        for thread in [*self._feeders, threading.Thread(target=wake_all_on_stop, daemon=True)]:
            thread.start()
            self.threads.append(thread)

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

    @property
    def thread_names(self) -> list[str]:
        return [thread.name for thread in self._feeders]

    def latest_spans(self) -> list[Span]:
        """Return what the threads have done lately. A span that goes on has an infinite end."""
        return [span for (span,) in self._spans.copy()]

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        entry = [Span(threading.current_thread().name, name, time.perf_counter(), math.inf)]
        self._spans.append(entry)
        yield
        entry[0] = entry[0]._replace(end=time.perf_counter())

    def _example_at(self, position: int) -> Example:
        """Read the chunk at a position of the schedule, padded by the receptive field."""
        example = self._corpus.example(self.schedule.chunk(position), self._context)
        if self._add_noise is None:
            return example
        return self._add_noise(example, [self.schedule.seed, *divmod(position, 2**32)])

    def _new_prefetcher(
        self, sess: Any, shares: Iterable[_Share], cut: Cut, ahead: int | None
    ) -> Prefetcher[_Share, Any, QueuedStep]:
        gathered: list[Example] = []

        def read(share: _Share) -> tuple[Sequence[int], list[Example]]:
            with self._timed("read"):
                return share.step, [self._example_at(position) for position in share.own]

        def deliver(part: tuple[Sequence[int], list[Example]]) -> QueuedStep | None:
            positions, examples = part
            gathered.extend(examples)
            if len(gathered) < len(positions):
                return None
            with self._timed("cut and queue"):
                step = QueuedStep(gathered.copy(), cut(gathered.copy(), positions))
                gathered.clear()
                enqueue(step)
            return step

        def enqueue(step: QueuedStep) -> None:
            try:
                for into_slot, pieces in zip(self._enqueue, step.pieces):
                    for piece in pieces:
                        enqueue_piece(into_slot, piece)
            except (RuntimeError, tf.errors.CancelledError):
                self.coord.request_stop()  # The session or the queue was closed.

        def enqueue_piece(into_slot: Tensor, piece: Example) -> None:
            """If the card is full, try again until its tower has finished. A try takes seconds."""
            while not prefetcher.is_stopped:
                are_towers_idle = prefetcher.is_awaited
                try:
                    return sess.run(into_slot, dict(zip(self._piece, piece)))
                except tf.errors.ResourceExhaustedError:
                    if are_towers_idle or not self._is_on_cards:
                        raise
            return None

        prefetcher = Prefetcher(shares, read, deliver, ahead)
        return prefetcher


def _shares(steps: Iterable[Sequence[int]], count: int) -> Iterator[_Share]:
    for step in steps:
        size = ceil_div(len(step), count)
        yield from (_Share(step, step[first : first + size]) for first in range(0, len(step), size))


def piece_placeholders(params: ModelParams, streams: int | None = None) -> Example:
    """Return placeholders through which a piece of [streams, ...] can be fed."""
    fields = zip(Example._fields, DTYPES, example_shapes(params))
    return Example(*(tf.placeholder(kind, [streams, *shape], name) for name, kind, shape in fields))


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
