"""The loss on held-out recordings."""

from __future__ import annotations

import logging
import time
from typing import Callable

from wavenet.corpus.example import Example
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
from wavenet.parallel.cluster import Cluster
from wavenet.parallel.lanes import Score
from wavenet.runtime.arithmetic import ceil_div
from wavenet.runtime.progress import explained_if_slow
from wavenet.tasks import task_of
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import Trainer

log = logging.getLogger(__name__)

_CHUNK_SIZE = 30_720
_CHUNKS_AT_ONCE = 32
_FEWEST_TIMED_CHUNKS = 4


class Validation:
    """Scores the same chunks every time: all, or a fixed draw of about `most_samples`."""

    def __init__(self, corpus: Corpus, most_samples: int, cluster: Cluster) -> None:
        self._corpus = corpus
        self._cluster = cluster
        self._schedule = Schedule(corpus, _CHUNK_SIZE, seed=0)
        self._chunks = self._schedule.epoch_length
        if 0 < most_samples < corpus.samples:
            self._chunks = ceil_div(self._chunks * most_samples, corpus.samples)
            log.info(
                f"Scoring a fixed {self._chunks / self._schedule.epoch_length:.1%} of the "
                "held-out audio (see --validation_samples)"
            )
        # Two losses compare only if this is the same.
        self.fingerprint = self._schedule.fingerprint() + self._chunks

    def loss(self, trainer: Trainer) -> float:
        """Nats a sample, under the trainer's present weights. All workers share the scoring."""
        return self._mean(trainer.score, self._cluster)

    def loss_on_this_worker(self, trainer: Trainer) -> float:
        return self._mean(trainer.lanes.score, Cluster())

    def estimated_seconds(self, trainer: Trainer) -> float:
        """How long `loss` takes, from a few of its chunks."""
        corpus = self._corpus
        read = task_of(corpus.params).examples.read
        chunks = [self._schedule.chunk(position) for position in range(self._chunks)]
        few = chunks[: max(_FEWEST_TIMED_CHUNKS, trainer.lanes.plan.slots)]
        timed = [read(corpus, chunk, corpus.params.receptive_field) for chunk in few]
        trainer.lanes.score(trainer.last_examples[:1])  # The first call includes set-up.
        started = time.perf_counter()
        timed_samples = trainer.lanes.score(timed).weight
        own_samples = sum(chunk.stop - chunk.start for chunk in chunks) / self._cluster.size
        return (time.perf_counter() - started) * own_samples / timed_samples

    def _mean(self, score: Callable[[list[Example]], Score], cluster: Cluster) -> float:
        corpus = self._corpus
        task = task_of(corpus.params)
        context = corpus.params.receptive_field
        at_once = _CHUNKS_AT_ONCE * cluster.size
        total = Score(nats=0.0, weight=0.0)
        with explained_if_slow("scoring the held-out audio"):
            for start in range(0, self._chunks, at_once):
                stop = min(start + at_once, self._chunks)
                chunks = map(self._schedule.chunk, range(start + cluster.rank, stop, cluster.size))
                part = score([task.examples.read(corpus, chunk, context) for chunk in chunks])
                total = Score(total.nats + part.nats, total.weight + part.weight)
        return total.mean


def validation_of(run: PreparedRun, cluster: Cluster) -> Validation | None:
    if run.dataset.validation is None:
        return None
    return Validation(run.dataset.validation, run.options.validation_samples, cluster)
