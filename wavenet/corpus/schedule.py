"""The order of the data, as a pure function of the seed and one integer, the position."""

from __future__ import annotations

import hashlib
import os

import numpy as np

from wavenet.corpus.chunks import Chunk, read_chunk
from wavenet.corpus.recordings import Corpus


class Schedule:
    """An epoch is a shuffle of all chunks of all recordings, so each sample is a target once."""

    def __init__(self, corpus: Corpus, context: int, sample_size: int | None, seed: int) -> None:
        self._corpus, self.context, self._seed = corpus, context, seed
        self.params = corpus.params
        lengths = np.array([recording.length for recording in corpus.recordings], np.int64)
        self._counts = -(-lengths // sample_size) if sample_size else np.ones_like(lengths)
        self._ends = np.cumsum(self._counts)
        self._order = (-1, np.zeros(0, np.int64))
        self.epoch_length = int(self._ends[-1])
        self.longest_chunk = int((-(-lengths // self._counts)).max())

    def fingerprint(self) -> int:
        """Equal for two schedules in which each position is the same chunk."""
        digest = hashlib.sha256(np.append(self._counts, self._seed).astype("<i8").tobytes())
        for r in self._corpus.recordings:
            frames = r.frame_file and r.frame_file.checksum
            text = f"{r.name} {r.start} {r.length} {r.speaker} {r.gain:.3g} {frames}"
            digest.update(os.fsencode(text) + r.digest)
        return int.from_bytes(digest.digest()[:7], "big")

    def chunk(self, position: int) -> Chunk:
        epoch, offset = divmod(position, self.epoch_length)
        order = self._order  # One read, as other threads may be in another epoch.
        if order[0] != epoch:
            # RandomState, unlike Generator, is the same in every NumPy release.
            shuffled = np.random.RandomState([self._seed, epoch]).permutation(self.epoch_length)
            order = self._order = (epoch, shuffled)
        number = int(order[1][offset])
        index = int(np.searchsorted(self._ends, number, side="right"))
        recording, parts = self._corpus.recordings[index], int(self._counts[index])
        part = number - int(self._ends[index]) + parts
        # Equal parts: a tiny tail would get an optimiser step to itself.
        start, stop = (recording.length * k // parts for k in (part, part + 1))
        return read_chunk(self._corpus, recording, start, stop, self.context)
