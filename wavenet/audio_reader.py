"""Threads that fill a TensorFlow queue with chunks, in the order of a schedule."""

from __future__ import annotations

import fnmatch
import itertools
import logging
import os
import threading
from collections import Counter
from typing import Any, Iterable, NamedTuple

import numpy as np

from wavenet.audio import silence
from wavenet.corpus import report
from wavenet.corpus.chunks import Chunk
from wavenet.corpus.dataset import DataOptions, load_dataset
from wavenet.corpus.scan import walk_files
from wavenet.corpus.schedule import Schedule
from wavenet.features.frames import Frames
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec.params import ModelParams
from wavenet.spec.speakers import Speakers

log = logging.getLogger(__name__)


def find_files(directory: str | os.PathLike, pattern: str = "*.wav") -> list[str]:
    """Paths of the files below `directory` whose names match `pattern` in any letter case."""
    paths = (file.path for file in walk_files(os.fspath(directory)))
    return [p for p in paths if fnmatch.fnmatch(os.path.basename(p).lower(), pattern.lower())]


def trim_silence(audio: np.ndarray, threshold: float, frame_length: int = 2048) -> np.ndarray:
    """Cut the leading and trailing frames whose RMS is under `threshold`."""
    if not len(audio):
        return audio
    hop = max(frame_length // 4, 1)
    energies = silence.hop_energies(np.ravel(audio), hop)
    rms = silence.frame_rms(energies, len(audio), frame_length, hop)
    start, stop = silence.span_above(rms, len(audio), threshold, hop)
    return audio[start:stop]


class Batch(NamedTuple):
    """Tensors from the queue, or their values."""

    audio: Tensor  # [n, time, 1]: context, targets, then padding up to the longest.
    lengths: Tensor  # [n]: real targets.
    speakers: Tensor  # [n]
    frames: Tensor  # [n, frames, channels]: `Frames.values`. Empty without local conditioning.
    offsets: Tensor  # [n]


class ChunkReader:
    """Feeds the schedule's chunks at these endless `positions`. A thread's error stops `coord`."""

    def __init__(
        self, schedule: Schedule, coord: Any, queue_size: int, positions: Iterable[int]
    ) -> None:
        self.coord = coord
        self.threads: list[threading.Thread] = []
        self._schedule = schedule
        self._unclaimed = enumerate(positions)
        self._next_to_enqueue = 0
        self._turn = threading.Condition()
        with tf.name_scope("reader") as self._scope, tf.device("/cpu:0"):
            dtypes = (tf.float32, tf.int32, tf.int32, tf.float32, tf.int32)
            shapes = ((None, 1), (), (), (None, schedule.params.frame_inputs), ())
            self.queue = tf.PaddingFIFOQueue(queue_size, dtypes, shapes)
            self._chunk = tuple(map(tf.placeholder, dtypes, shapes))
            self._enqueue = self.queue.enqueue(self._chunk)
            self._close = self.queue.close(cancel_pending_enqueues=True)
            self.fill = tf.cast(self.queue.size(), tf.float32) / queue_size

    def dequeue_batch(self, num_elements: int) -> Batch:
        with tf.name_scope(self._scope):
            return Batch(*self.queue.dequeue_many(num_elements))

    def chunks_of(self, values: Batch) -> list[Chunk]:
        """What was enqueued, without the queue's padding."""
        params, chunks = self._schedule.params, []
        for audio, length, speaker, rows, offset in zip(*values):
            end = self._schedule.context + int(length)
            frames = Frames(rows, int(offset), params.hop_length, params.lc_filter_width // 2)
            unpadded = frames.between(0, end) if params.has_frames else None
            chunks.append(Chunk(audio[:end, 0], int(length), int(speaker), unpadded))
        return chunks

    def start_threads(self, sess: Any, n_threads: int = 1) -> list[threading.Thread]:
        """Any number of threads gives the same order."""
        for target in [self._feed] * n_threads + [self._close_on_stop]:
            thread = threading.Thread(target=target, args=(sess,), daemon=True)
            thread.start()
            self.threads.append(thread)
        return self.threads

    def _feed(self, sess: Any) -> None:
        try:
            while self._feed_one(sess):
                pass
        except Exception as error:
            closed = isinstance(error, tf.errors.CancelledError) or sess._closed
            self.coord.request_stop(None if closed else error)

    def _feed_one(self, sess: Any) -> bool:
        with self._turn:
            turn, position = next(self._unclaimed)
        chunk = self._schedule.chunk(position)
        with self._turn:
            self._turn.wait_for(lambda: self._next_to_enqueue == turn or self.coord.should_stop())
        if self.coord.should_stop():
            return False
        absent = (np.zeros((0, self._schedule.params.frame_inputs)), 0)
        frames, offset = chunk.frames[:2] if chunk.frames else absent
        element = (chunk.audio[:, None], chunk.length, chunk.speaker, frames, offset)
        sess.run(self._enqueue, {self._chunk: element})
        with self._turn:
            self._next_to_enqueue += 1
            self._turn.notify_all()
        return True

    def _close_on_stop(self, sess: Any) -> None:
        """Wake whatever waits on the queue, so that neither a feeder nor its consumer hangs."""
        self.coord.wait_for_stop()
        with self._turn:
            self._turn.notify_all()
        try:
            sess.run(self._close)
        except (RuntimeError, tf.errors.CancelledError):
            return  # The session was closed first, which woke them too.


class AudioReader(ChunkReader):
    """Reads a folder of audio files, endlessly, for scripts that run their own session loop.

    A `silence_threshold` of None trims nothing. A `sample_size` of None gives whole files.
    """

    def __init__(
        self,
        audio_dir: str | os.PathLike,
        coord: Any,
        sample_rate: int,
        gc_enabled: bool,
        receptive_field: int,
        sample_size: int | None = None,
        silence_threshold: float | None = None,
        queue_size: int = 32,
        seed: int = 0,
    ) -> None:
        self.audio_dir = audio_dir
        self.sample_rate = sample_rate
        self.gc_enabled = gc_enabled
        self.receptive_field = receptive_field
        self.sample_size = sample_size
        self.silence_threshold = silence_threshold
        options = DataOptions(os.fspath(audio_dir), silence_threshold or 0.0)
        params = ModelParams(sample_rate=sample_rate)
        dataset = load_dataset(options, params, Speakers() if gc_enabled else None)
        for line in report.skipped_lines(dataset):
            log.warning(line)
        self.gc_category_cardinality = dataset.speakers.cardinality if dataset.speakers else None
        self._batches: dict[tuple[int, int], Batch] = {}
        self._calls: Counter[tuple[str, int]] = Counter()
        schedule = Schedule(dataset.training, receptive_field, sample_size, seed)
        super().__init__(schedule, coord, queue_size, itertools.count())

    def _part(self, part: str, num_elements: int) -> Tensor:
        """The k-th call for each part of a batch refers to the same, k-th, dequeue op."""
        key = (num_elements, self._calls[part, num_elements])
        self._calls[part, num_elements] += 1
        if key not in self._batches:
            self._batches[key] = self.dequeue_batch(num_elements)
        return getattr(self._batches[key], part)

    def dequeue(self, num_elements: int) -> Tensor:
        """Audio of [n, time, 1]. Each clip starts with a receptive field of context."""
        return self._part("audio", num_elements)

    def dequeue_gc(self, num_elements: int) -> Tensor:
        """The speaker ids of that same batch, when fetched in the same `run`."""
        return self._part("speakers", num_elements)

    def dequeue_lengths(self, num_elements: int) -> Tensor:
        """That batch's numbers of real targets, for `WaveNetModel.loss(lengths=...)`."""
        return self._part("lengths", num_elements)
