"""The order of the data, as a pure function of the seed and one integer, the position."""

from __future__ import annotations

import hashlib
import os
from functools import lru_cache
from typing import Iterator

import numpy as np

from wavenet.data.corpus import Chunk, Corpus
from wavenet.system.arrays import ceil_div

_SCORED_CHUNK_SIZE = 30_720
_MIN_SCORED_CHUNKS = 8


class Schedule:
    """An epoch is a shuffle of all chunks of all recordings, so each sample is a target once.

    Without a `sample_size`, each recording is one chunk.
    """

    def __init__(self, corpus: Corpus, sample_size: int | None, seed: int) -> None:
        self._recordings = corpus.recordings
        self._texts_digest = corpus.texts_digest
        self.seed = seed
        lengths = np.array([recording.length for recording in corpus.recordings], np.int64)
        self._chunk_counts = ceil_div(lengths, sample_size or int(lengths.max()))
        self._chunks_up_to = np.cumsum(self._chunk_counts)
        self.epoch_length = int(self._chunks_up_to[-1])
        self.samples = corpus.samples
        self.longest_chunk = int(ceil_div(lengths, self._chunk_counts).max())

    def fingerprint(self) -> int:
        """Return a number that is equal for two schedules with the same chunks in order."""
        digest = hashlib.sha256(np.append(self._chunk_counts, self.seed).astype("<i8").tobytes())
        for recording in self._recordings:
            frames = recording.frame_file.checksum if recording.frame_file else None
            span = f"{recording.name} {recording.start} {recording.length}"
            text = f"{span} {recording.speaker} {recording.gain:.3g} {frames}"
            digest.update(os.fsencode(text) + recording.digest)
        digest.update(self._texts_digest().encode())
        return int.from_bytes(digest.digest()[:7], "big")

    def chunk(self, position: int) -> Chunk:
        epoch, offset = divmod(position, self.epoch_length)
        number = int(_shuffled(self.epoch_length, self.seed, epoch)[offset])
        index = int(np.searchsorted(self._chunks_up_to, number, side="right"))
        recording = self._recordings[index]
        parts = int(self._chunk_counts[index])
        part = number - (int(self._chunks_up_to[index]) - parts)
        # Equal parts: a tiny tail would get an optimiser step to itself.
        start = recording.length * part // parts
        stop = recording.length * (part + 1) // parts
        return Chunk(recording, start, stop)


class ScoredDraw:
    """The held-out chunks that are scored: all, or a fixed draw of about `max_samples`."""

    def __init__(self, corpus: Corpus, max_samples: int) -> None:
        self.is_whole = not 0 < max_samples < corpus.samples
        size = _SCORED_CHUNK_SIZE
        if not self.is_whole:
            size = min(size, ceil_div(max_samples, _MIN_SCORED_CHUNKS))
        schedule = Schedule(corpus, size, seed=0)
        count = schedule.epoch_length
        if not self.is_whole:
            count = ceil_div(count * max_samples, corpus.samples)
        self.chunks = [schedule.chunk(position) for position in range(count)]
        self.samples = sum(chunk.stop - chunk.start for chunk in self.chunks)
        self.fingerprint = schedule.fingerprint() + count


def draw_chunks(corpus: Corpus, length: int, most: int) -> Iterator[Chunk]:
    """Yield up to `most` chunks of about that length from all over the corpus, always the same."""
    schedule = Schedule(corpus, max(length, 1), seed=0)
    return map(schedule.chunk, range(min(schedule.epoch_length, most)))


@lru_cache(maxsize=4)
def _shuffled(chunks: int, seed: int, epoch: int) -> np.ndarray:
    # RandomState, unlike Generator, is the same in every NumPy release.
    return np.random.RandomState([seed, epoch]).permutation(chunks)
