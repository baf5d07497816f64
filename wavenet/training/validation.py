"""The loss on held-out recordings."""

from __future__ import annotations

import logging
import time
from typing import Callable, Mapping

import numpy as np

from wavenet.data.corpus import Corpus
from wavenet.data.example import Example
from wavenet.data.schedule import ScoredDraw
from wavenet.system.console import explained_if_slow
from wavenet.tasks import task_of
from wavenet.training.cluster import Cluster
from wavenet.training.lanes import Score
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import Trainer

log = logging.getLogger(__name__)

_CHUNKS_AT_ONCE = 32
_FEWEST_TIMED_CHUNKS = 4
_OF_THE_AVERAGE = 2**56  # Above any fingerprint of audio.


class Validation:
    """Scores the same chunks every time, on the weights that `generate` would use."""

    def __init__(self, corpus: Corpus, options: TrainOptions, cluster: Cluster) -> None:
        self._corpus = corpus
        self._cluster = cluster
        draw = ScoredDraw(corpus, options.validation_samples)
        self._chunks = draw.chunks
        self.samples = draw.samples
        if not draw.is_whole:
            log.info(
                f"Scoring a fixed {draw.samples / corpus.samples:.1%} of the held-out audio "
                "(see --validation_samples)"
            )
        # Two losses compare only if this is the same.
        self.fingerprint = draw.fingerprint + (_OF_THE_AVERAGE if options.ema_decay else 0)

    def loss(self, trainer: Trainer) -> float:
        """Nats a sample. All workers share the scoring."""
        with trainer.using(trainer.weights_for_generation()):
            return self._mean(trainer.score, self._cluster)

    def loss_on_this_worker(self, trainer: Trainer, weights: Mapping[str, np.ndarray]) -> float:
        """Nats a sample, under these weights. A signal does not interrupt it."""
        with trainer.using(weights):
            return self._mean(trainer.lanes.score, Cluster())

    def estimated_seconds(self, trainer: Trainer) -> float:
        """How long `loss` takes, from a few of its chunks."""
        corpus = self._corpus
        read = task_of(corpus.params).examples.read
        few = self._chunks[: max(_FEWEST_TIMED_CHUNKS, trainer.lanes.plan.slots)]
        timed = [read(corpus, chunk, corpus.params.receptive_field) for chunk in few]
        trainer.lanes.score(trainer.last_examples[:1])  # The first call includes set-up.
        started = time.perf_counter()
        timed_samples = trainer.lanes.score(timed).weight
        return (time.perf_counter() - started) * self.samples / self._cluster.size / timed_samples

    def _mean(self, score: Callable[[list[Example]], Score], cluster: Cluster) -> float:
        corpus = self._corpus
        task = task_of(corpus.params)
        context = corpus.params.receptive_field
        at_once = _CHUNKS_AT_ONCE * cluster.size
        total = Score(nats=0.0, weight=0.0)
        with explained_if_slow("scoring the held-out audio"):
            for start in range(0, len(self._chunks), at_once):
                chunks = self._chunks[start + cluster.rank : start + at_once : cluster.size]
                part = score([task.examples.read(corpus, chunk, context) for chunk in chunks])
                total = Score(total.nats + part.nats, total.weight + part.weight)
        return total.mean


def validation_of(run: PreparedRun, cluster: Cluster) -> Validation | None:
    if run.dataset.validation is None:
        return None
    return Validation(run.dataset.validation, run.options, cluster)
