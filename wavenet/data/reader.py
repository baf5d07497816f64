"""Threads that fill TensorFlow queues with a corpus's examples, in the order of a schedule."""

from __future__ import annotations

import threading
from contextlib import nullcontext, suppress
from typing import Any, Callable, Iterable, List, NamedTuple, Sequence

from wavenet.config.params import ModelParams
from wavenet.data.corpus import Corpus
from wavenet.data.example import DTYPES, Example, example_shapes
from wavenet.data.prefetcher import Prefetcher
from wavenet.data.schedule import Schedule
from wavenet.errors import WaveNetError
from wavenet.system.console import explained_if_slow
from wavenet.system.tf_compat import Tensor, tf

# From a step's examples and their positions to the pieces of each slot.
Cut = Callable[[List[Example], Sequence[int]], List[List[Example]]]
_UNBOUNDED = -1


class QueuedStep(NamedTuple):
    examples: list[Example]  # As they were read.
    pieces: list[list[Example]]  # As they wait in each slot's queue.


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
        self._prefetcher: Prefetcher[Sequence[int], QueuedStep] | None = None
        self._feeders: list[threading.Thread] = []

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
        self, sess: Any, steps: Iterable[Sequence[int]], cut: Cut, ahead: int | None = None
    ) -> None:
        """Begin on `steps`, each of which is a list of positions. Then call `start_threads`.

        With `ahead`, only that many steps are read before `next_step` takes them.
        Calling it again rewinds: whatever is still queued is dropped.
        """
        if self._prefetcher is not None:
            self._prefetcher.stop()
            for thread in self._feeders:
                thread.join()
            for size, drop_one in zip(sess.run(self._sizes), self._drop_one):
                for _ in range(size):  # One at a time, as memory has just run out.
                    sess.run(drop_one)
        self._prefetcher = self._new_prefetcher(sess, steps, cut, ahead)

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

        self._feeders = [threading.Thread(target=feed, daemon=True) for _ in range(count)]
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

    def _example_at(self, position: int) -> Example:
        """Read the chunk at a position of the schedule, padded by the receptive field."""
        example = self._corpus.example(self.schedule.chunk(position), self._context)
        if self._add_noise is None:
            return example
        return self._add_noise(example, [self.schedule.seed, *divmod(position, 2**32)])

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
            """If the card is full, try again until its tower has finished. A try takes seconds."""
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
