"""Telling a run that has blown up from one that has had a bad step."""

from __future__ import annotations

import logging
import math

import numpy as np

from wavenet.data.audio_corpus import Chunk
from wavenet.data.corpus import Corpus
from wavenet.errors import WaveNetError
from wavenet.system.tf_compat import tf
from wavenet.tasks import task_of
from wavenet.training.trainer import StepResult, Trainer

log = logging.getLogger(__name__)

_MOST_BAD_STEPS_IN_A_ROW = 5
_TRIALS = 9
_TARGETS_OF_A_TRIAL = 16
_ADVICE = (
    "Resume with a lower --learning_rate (and --muon_learning_rate, for muon), or with "
    "--clip_norm 1 and --warmup_steps 500."
)


class Diverged(WaveNetError):
    """Unlike after other errors, the present weights are not worth saving."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"{sign}. No checkpoint holds these weights. {_ADVICE}")


class DivergenceWatch:
    def __init__(self, trainer: Trainer, corpus: Corpus) -> None:
        self._trainer = trainer
        self._corpus = corpus
        # Far above blind guessing, which costs the logarithm of the levels.
        self._limit = 2 * math.log(trainer.graph.model.params.output_levels) + 10
        self._has_seen_a_loss = False
        self._bad_steps = 0

    def observe(self, result: StepResult) -> None:
        """Raises `Diverged` after several bad steps in a row."""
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
        if self._bad_steps == _MOST_BAD_STEPS_IN_A_ROW:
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
        """A step's loss is from before its update, so this tries the weights themselves."""
        trainer = self._trainer
        values = trainer.sess.run(trainer.graph.variables).values()
        return all(np.isfinite(value).all() for value in values) and self._fits_most_audio()

    def _fits_most_audio(self) -> bool:
        """Whether the loss is under the limit on most of a few short stretches of the corpus."""
        corpus = self._corpus
        read = task_of(corpus.params).examples.read
        fitting = 0
        for trial in range(_TRIALS):
            recording, start, stop = self._trainer.graph.reader.schedule.chunk(trial)
            start += (stop - start) * trial // _TRIALS
            stretch = Chunk(recording, start, min(start + _TARGETS_OF_A_TRIAL, stop))
            try:
                score = self._trainer.lanes.score(
                    [read(corpus, stretch, corpus.params.receptive_field)]
                )
            except (WaveNetError, tf.errors.OpError):
                return True  # With no memory to tell, it is better to save.
            fitting += score.mean <= self._limit
            if fitting > trial + 1 - fitting:
                return True  # Sound weights usually pass the first, which keeps a save cheap.
        return False
