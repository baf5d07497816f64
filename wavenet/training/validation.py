"""The loss on held-out recordings."""

from __future__ import annotations

import logging

from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.towers import Towers

log = logging.getLogger(__name__)

_CHUNK_SIZE = 30_720
_CHUNKS_AT_ONCE = 32


class Validation:
    """Scores the same chunks every time: all, or a fixed draw of about `most_samples`."""

    def __init__(self, corpus: Corpus, context: int, most_samples: int) -> None:
        self._schedule = Schedule(corpus, context, _CHUNK_SIZE, seed=0)
        self._chunks = self._schedule.epoch_length
        if 0 < most_samples < corpus.samples:
            self._chunks = -(-self._chunks * most_samples // corpus.samples)
            log.info(
                f"Scoring a fixed {self._chunks / self._schedule.epoch_length:.1%} of the "
                "held-out audio (see --validation_samples)"
            )
        self.fingerprint = self._schedule.fingerprint() + self._chunks

    def loss(self, towers: Towers, cluster: Cluster) -> float:
        nats, samples = 0.0, 0
        at_once = _CHUNKS_AT_ONCE * cluster.size
        for start in range(0, self._chunks, at_once):
            positions = range(
                start + cluster.rank, min(start + at_once, self._chunks), cluster.size
            )
            totals = towers.losses([self._schedule.chunk(position) for position in positions])
            nats, samples = nats + totals.loss, samples + totals.samples
        return nats / samples
