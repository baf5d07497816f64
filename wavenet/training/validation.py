"""Judging weights: their loss on held-out recordings, and whether they have blown up."""

from __future__ import annotations

import logging
import math
import time
from contextlib import ExitStack, closing
from typing import Mapping, Sequence

import numpy as np

from wavenet.data.corpus import Chunk, Corpus
from wavenet.data.reader import piece_placeholders
from wavenet.data.schedule import ScoredDraw
from wavenet.errors import WaveNetError
from wavenet.runs.stored_model import StoredModel
from wavenet.system.console import explained_if_slow, progress_bar
from wavenet.system.tf_compat import open_session, tensorflow_errors_explained, tf
from wavenet.training.devices import choose_devices
from wavenet.training.state import MergedModel, TrainingState
from wavenet.training.step import StepResult, Trainer
from wavenet.training.towers import Lanes, Tower

log = logging.getLogger(__name__)


_MIN_TIMED_CHUNKS = 4
_OF_THE_AVERAGE = 2**56  # Above any fingerprint of audio.

_MAX_BAD_STEPS_IN_A_ROW = 5
_TRIALS = 9
_TARGETS_PER_TRIAL = 16
_ADVICE = (
    "Resume with a lower --learning_rate (and --muon_learning_rate, for muon), or with "
    "--clip_norm 1 and --warmup_steps 500."
)


class Validation:
    """Scores the same held-out chunks every time, on the weights that `generate` would use."""

    def __init__(self, trainer: Trainer, corpus: Corpus) -> None:
        self._trainer = trainer
        self._corpus = corpus
        draw = ScoredDraw(corpus, trainer.options.validation_samples)
        self._chunks = draw.chunks
        self.samples = draw.samples
        if not draw.is_whole:
            log.info(
                f"Each checkpoint is scored on the same {draw.samples / corpus.samples:.1%} of the "
                "held-out audio. --validation_samples 0 scores all of it."
            )
        # Two losses compare only if this is the same.
        self.fingerprint = draw.fingerprint + (_OF_THE_AVERAGE if trainer.options.ema_decay else 0)
        variant = trainer.model.architecture.variant
        self.fingerprint += variant.loss_digest if variant else 0

    def loss(self) -> float:
        """Return the mean loss in nats. All workers share the scoring."""
        weights = self._trainer.weights_for_generation()
        with explained_if_slow("scoring the held-out audio"), self._trainer.using(weights):
            return self._trainer.score(self._corpus, self._chunks)

    def loss_on_this_worker(self, weights: Mapping[str, np.ndarray]) -> float:
        """Return the mean loss under these weights. A signal does not interrupt it."""
        with explained_if_slow("scoring the held-out audio"), self._trainer.using(weights):
            return self._trainer.lanes.score(self._corpus, self._chunks).mean

    def estimated_seconds(self) -> float:
        """Return how long `loss` takes, from a few of its chunks."""
        lanes = self._trainer.lanes
        first = self._chunks[0]
        lanes.score(self._corpus, [first._replace(stop=first.start + 1)])  # It includes set-up.
        started = time.perf_counter()
        few = self._chunks[: max(_MIN_TIMED_CHUNKS, lanes.plan.slots)]
        share = lanes.score(self._corpus, few).weight / self.samples
        return (time.perf_counter() - started) / share / self._trainer.cluster.size


def score_stored_model(
    stored: StoredModel, corpus: Corpus, chunks: Sequence[Chunk]
) -> dict[str, tuple[int, float]]:
    """Return, by each recording's name, its samples in `chunks` and their summed nats."""
    by_name: dict[str, list[Chunk]] = {}
    for chunk in chunks:
        by_name.setdefault(chunk.recording.name, []).append(chunk)
    devices = choose_devices("auto", towers=1)
    params = stored.params
    with tensorflow_errors_explained(), tf.Graph().as_default(), ExitStack() as cleanup:
        cleanup.enter_context(explained_if_slow("scoring"))
        sess = cleanup.enter_context(open_session(devices.session_config()))
        plan = devices.plan_pieces(sess, params, piece_size=0)
        model = MergedModel(stored.architecture)
        piece = piece_placeholders(params, streams=None if plan.batched else 1)
        tower = Tower(model, piece, devices.shortcuts(stored.architecture))
        TrainingState(sess, model, {}).write(stored.weights)
        threads = devices.threads_per_tower(params, plan.size)
        lanes = cleanup.enter_context(closing(Lanes(sess, [tower], params, plan, threads)))
        bar = progress_bar(iterable=by_name.items(), desc="Scoring", unit="file", leave=False)
        return {
            name: (sum(chunk.stop - chunk.start for chunk in own), lanes.score(corpus, own).nats)
            for name, own in bar
        }


class Diverged(WaveNetError):
    """Unlike after other errors, the present weights are not worth saving."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"{sign}. No checkpoint holds these weights. {_ADVICE}")


class DivergenceWatch:
    """Tells a run that has blown up from one that has had a bad step."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._corpus = trainer.dataset.training
        # Far above blind guessing, which costs the logarithm of the levels.
        self._limit = 2 * math.log(trainer.model.params.output_levels) + 10
        self._has_seen_a_loss = False
        self._bad_steps = 0

    def observe(self, result: StepResult) -> None:
        """Raise `Diverged` after several bad steps in a row."""
        if result.overflowed:
            log.info(
                f"Step {result.step} overflowed float16 and changed nothing. The loss scale is "
                f"now {result.loss_scale:g}."
            )
            return
        if result.is_skipped:
            log.warning(
                f"step {result.step} changed nothing, as its loss or gradient was not finite."
            )
        elif not self._has_seen_a_loss:  # Restored weights may be far off for new audio.
            self._limit = max(self._limit, 2 * result.loss)
            self._has_seen_a_loss = True
        is_bad = result.is_skipped or result.loss > self._limit
        self._bad_steps = self._bad_steps + 1 if is_bad else 0
        if self._bad_steps == _MAX_BAD_STEPS_IN_A_ROW:
            # Under a density, one rare value can cost any amount, however good the weights are.
            may_be_the_data = self._corpus.params.head.is_continuous and not result.is_skipped
            if may_be_the_data and self._fits_most_audio():
                self._bad_steps = 0
                return
            sign = f"has exploded: it was over {self._limit:.0f}"
            if result.is_skipped:
                sign = "or its gradient was not finite"
            raise Diverged(f"the loss {sign} for {self._bad_steps} steps in a row")

    def weights_are_sound(self) -> bool:
        """Try the weights themselves, as a step's loss is from before its update."""
        return bool(np.isfinite(self._trainer.state.snapshot()).all()) and self._fits_most_audio()

    def _fits_most_audio(self) -> bool:
        """Return whether the loss is under the limit on most of a few short stretches."""
        fitting = 0
        for trial in range(_TRIALS):
            recording, start, stop = self._trainer.reader.schedule.chunk(trial)
            start += (stop - start) * trial // _TRIALS
            stretch = Chunk(recording, start, min(start + _TARGETS_PER_TRIAL, stop))
            try:
                score = self._trainer.lanes.score(self._corpus, [stretch])
            except (WaveNetError, tf.errors.OpError):
                return True  # With no memory to tell, it is better to save.
            fitting += score.mean <= self._limit
            if fitting > trial + 1 - fitting:
                return True  # Sound weights usually pass the first, which keeps a save cheap.
        return False
