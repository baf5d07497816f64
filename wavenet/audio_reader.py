"""`AudioReader`: the classic class, as a facade over `Reader`, and the classic helpers."""

from __future__ import annotations

import fnmatch
import itertools
import math
import os
import threading
from collections import Counter
from typing import Any, Sequence

import numpy as np

from wavenet.audio import silence
from wavenet.config import checks
from wavenet.config.options import DataOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import Speakers
from wavenet.data.audio_corpus import AudioCorpus
from wavenet.data.dataset import Loader, load_dataset, warn_of_files
from wavenet.data.example import Example, stacked
from wavenet.data.reader import Reader
from wavenet.data.scan import walk_files
from wavenet.data.schedule import Schedule
from wavenet.errors import naming_arguments
from wavenet.system.tf_compat import Tensor, tf

_count = checks.whole(0, 2**32 - 1)
_level = checks.real(-math.inf, math.inf, "a number")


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


class AudioReader:
    """Reads a folder of audio files, endlessly. Any number of threads gives the same order.

    A `silence_threshold` of None trims nothing. A `sample_size` of None gives whole files.
    An error in one of the threads stops `coord`.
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
        self.coord = coord
        self.sample_rate = sample_rate
        self.gc_enabled = gc_enabled
        self.receptive_field = _count(receptive_field, "receptive_field")
        self.sample_size = _count.optional(sample_size, "sample_size")
        self.silence_threshold = _level.optional(silence_threshold, "silence_threshold")

        options = DataOptions(checks.path(audio_dir, "audio_dir"), self.silence_threshold or 0.0)
        params = ModelParams(sample_rate=sample_rate)
        known = Speakers() if gc_enabled else None
        with naming_arguments(data_dir="audio_dir", cache_dir="WAVENET_CACHE_DIR"):
            dataset = load_dataset(Loader(AudioCorpus), options, params, known)
        warn_of_files(dataset.training)
        self.gc_category_cardinality = dataset.speakers.cardinality if dataset.speakers else None

        schedule = Schedule(dataset.training, self.sample_size, _count(seed, "seed"))
        capacity = checks.whole(1, 2**31 - 1)(queue_size, "queue_size")
        self._reader = Reader(
            dataset.training, schedule, coord, self.receptive_field, capacity=capacity
        )
        self.threads = self._reader.threads
        self.queue = self._reader.queues[0]
        self._batches: dict[tuple[int, int], Example] = {}
        self._calls: Counter[tuple[str, int]] = Counter()

    def dequeue(self, num_elements: int) -> Tensor:
        """Return audio of [n, time, 1]. Each clip starts with a receptive field of context."""
        batch = self._shared_batch("audio", num_elements)
        with tf.name_scope(self._reader.scope):
            context = batch.inputs[:, : self.receptive_field]
            return tf.concat([context, batch.targets], axis=1)[:, :, None]

    def dequeue_gc(self, num_elements: int) -> Tensor:
        """Return the speaker ids of that same batch, when fetched in the same `run`."""
        return tf.cast(self._shared_batch("speakers", num_elements).speaker, tf.int32)

    def dequeue_lengths(self, num_elements: int) -> Tensor:
        """Return that batch's numbers of real targets, for `WaveNetModel.loss(lengths=...)`."""
        return tf.cast(self._shared_batch("lengths", num_elements).length, tf.int32)

    def start_threads(self, sess: Any, n_threads: int = 1) -> list[threading.Thread]:
        """Keep the queue filled with chunks."""

        def uncut(examples: list[Example], _positions: Sequence[int]) -> list[list[Example]]:
            return [[stacked(examples, examples[0].length)]]

        if not self.threads:
            self._reader.start_steps(sess, ([position] for position in itertools.count()), uncut)
        self._reader.start_threads(sess, n_threads)
        return self.threads

    def _shared_batch(self, part: str, num_elements: int) -> Example:
        """Return a batch. The k-th call for each of its parts refers to the k-th dequeue op."""
        key = (num_elements, self._calls[part, num_elements])
        self._calls[part, num_elements] += 1
        if key not in self._batches:
            self._batches[key] = self._reader.dequeue_piece(num_elements)
        return self._batches[key]
