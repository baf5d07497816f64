"""How long a run will take, and after which steps it scores and saves itself."""

from __future__ import annotations

import bisect
import math
import statistics
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import Iterable, Iterator, NamedTuple, Sequence

from wavenet.runs.checkpoint import assign
from wavenet.training.cluster import Cluster
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import StepResult, Trainer, steps_with_short_context
from wavenet.training.validation import Validation

MOST_STEPS = 2**31 - 2
_FEWEST_TIMED_STEPS = 3
_MIN_STEPS_BETWEEN_CHECKPOINTS = 40
# Scoring a sample costs about a fifth of training on it, so this keeps it to about 7%.
_SAMPLES_PER_SCORED = 3
_SHARE_FOR_STEPS = 0.97  # The rest is for summaries, the plot and the clips.


class Pace(NamedTuple):
    """In seconds."""

    whole_step: float
    short_step: float  # One with a short context.
    checkpoint: float  # What each costs, with scoring the held-out audio.


class Timetable(NamedTuple):
    """What the steps and checkpoints of a run are, whatever its length."""

    options: TrainOptions
    steps_an_epoch: float
    steps_worth_scoring: float  # Steps that train on as many samples as are scored.

    @classmethod
    def of(cls, trainer: Trainer, validation: Validation | None) -> Timetable:
        scored = validation.samples if validation else 0
        return cls(trainer.options, trainer.steps_an_epoch, scored / trainer.samples_a_step)

    def checkpoints(self, num_steps: int) -> Sequence[int]:
        """The steps before the last that are scored and saved.

        By default they are about ten. A small corpus gets more at first, as it overfits early.
        """
        if self.options.checkpoint_every:
            return range(0, num_steps - 1, self.options.checkpoint_every)
        fewest = max(_MIN_STEPS_BETWEEN_CHECKPOINTS, _SAMPLES_PER_SCORED * self.steps_worth_scoring)
        steps = [-1]
        while True:
            gap = max(fewest, min(num_steps / 10, max(3 * self.steps_an_epoch, steps[-1] / 2)))
            if steps[-1] + 1.5 * gap >= num_steps:
                return steps[1:]
            steps.append(steps[-1] + math.ceil(gap))

    def count_checkpoints(self, first_step: int, num_steps: int) -> int:
        """From `first_step` on, with the last."""
        steps = self.checkpoints(num_steps)
        return len(steps) - bisect.bisect_left(steps, first_step) + 1

    def seconds(self, pace: Pace, first_step: int, num_steps: int) -> float:
        """From `first_step` to the end of a run of `num_steps`."""
        short = max(steps_with_short_context(self.options, num_steps) - first_step, 0)
        if self.options.whole_context_every:
            short -= short / self.options.whole_context_every
        training = short * pace.short_step + (num_steps - first_step - short) * pace.whole_step
        checkpoints = self.count_checkpoints(first_step, num_steps)
        return training / _SHARE_FOR_STEPS + checkpoints * pace.checkpoint

    def steps_within(self, seconds: float, pace: Pace, first_step: int) -> int:
        """The longest run that ends in that time from `first_step`, or else `first_step`."""
        fitting, too_many = first_step, MOST_STEPS
        while too_many - fitting > 1:
            steps = (fitting + too_many) // 2
            if self.seconds(pace, first_step, steps) <= seconds:
                fitting = steps
            else:
                too_many = steps
        return fitting


def measure_pace(
    run: PreparedRun,
    trainer: Trainer,
    validation: Validation | None,
    cluster: Cluster,
    seconds: float,
) -> Pace:
    """It takes about `seconds`, and leaves the trainer as it was."""
    options = run.options
    # There is no use in timing more steps than the run will make.
    most_steps = MOST_STEPS if run.needs_timing else options.num_steps

    def step_seconds(short_context_steps: int, seconds: float) -> float:
        trial = replace(
            options,
            num_steps=MOST_STEPS,
            short_context_steps=short_context_steps,
            whole_context_every=0,
        )
        with undone(trainer, trial):
            steps = _timed_steps(trainer, cluster, seconds, most_steps)
        return typical_seconds(steps, trainer)

    if options.short_context_steps:
        whole_step = step_seconds(0, seconds / 2)
        short_step = step_seconds(MOST_STEPS, seconds / 2)
    else:
        whole_step = short_step = step_seconds(0, seconds)
    return Pace(
        whole_step, short_step, validation.estimated_seconds(trainer) if validation else 0.0
    )


def typical_seconds(steps: Iterable[StepResult], trainer: Trainer) -> float:
    """The median, as XLA compiles in some steps. By the sample, as chunks differ in length."""
    return trainer.samples_a_step * statistics.median(step.seconds / step.samples for step in steps)


@contextmanager
def undone(trainer: Trainer, options: TrainOptions) -> Iterator[None]:
    """Steps inside use these options. Afterwards, the weights and the progress are as they were."""
    values = trainer.sess.run(trainer.graph.variables)
    progress = trainer.progress
    own_options = trainer.options
    trainer.options = options
    trainer.start_reader()
    yield
    assign(trainer.sess, trainer.graph.variables, values)
    trainer.progress = progress
    trainer.options = own_options
    trainer.start_reader()


def _timed_steps(
    trainer: Trainer, cluster: Cluster, seconds: float, most_steps: int
) -> list[StepResult]:
    trainer.step()  # It includes TensorFlow's set-up.
    deadline = time.monotonic() + seconds
    steps: list[StepResult] = []
    while len(steps) < _FEWEST_TIMED_STEPS or not cluster.any(time.monotonic() >= deadline):
        steps.append(trainer.step())
        if len(steps) >= max(most_steps, _FEWEST_TIMED_STEPS):
            break
    return steps
