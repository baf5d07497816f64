"""Telling a run that has blown up from one that has had a bad step."""

from __future__ import annotations

import logging
import math

import numpy as np

from wavenet.corpus.example import part_of
from wavenet.errors import WaveNetError
from wavenet.runtime.tf_compat import tf
from wavenet.training.trainer import StepResult, Trainer

log = logging.getLogger(__name__)

_MOST_BAD_STEPS_IN_A_ROW = 5
_TARGETS_OF_A_QUICK_TRIAL = 1024
_ADVICE = (
    "Resume with a lower --learning_rate (and --muon_learning_rate, for muon), or with "
    "--clip_norm 1 and --warmup_steps 500."
)


class Diverged(WaveNetError):
    """Unlike after other errors, the present weights are not worth saving."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"{sign}. No checkpoint holds these weights. {_ADVICE}")


class DivergenceWatch:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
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
            sign = f"has exploded: it was over {self._limit:.0f}"
            if result.is_skipped:
                sign = "or its gradient was not finite"
            raise Diverged(f"the loss {sign} for {self._bad_steps} steps in a row")

    def weights_are_sound(self) -> bool:
        """A step's loss is from before its update, so this tries the weights themselves."""
        trainer = self._trainer
        values = trainer.sess.run(trainer.graph.variables).values()
        if not all(np.isfinite(value).all() for value in values):
            return False
        first = trainer.last_examples[0]
        targets = min(first.length, _TARGETS_OF_A_QUICK_TRIAL)
        quick_trial = [part_of(first, 0, targets, trainer.graph.model.params)]
        try:
            return (
                trainer.lanes.score(quick_trial).mean <= self._limit
                or trainer.lanes.score(trainer.last_examples).mean <= self._limit
            )
        except (WaveNetError, tf.errors.OpError):
            return True  # With no memory to tell, it is better to save.
