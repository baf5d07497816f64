"""How long a run will take, from a few steps that are timed and then undone."""

from __future__ import annotations

import statistics
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator, NamedTuple

from wavenet.parallel.cluster import Cluster
from wavenet.runtime.arithmetic import ceil_div
from wavenet.storage.checkpoint import assign
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import StepResult, Trainer, steps_with_short_context
from wavenet.training.validation import Validation

MOST_STEPS = 2**31 - 2
_FEWEST_TIMED_STEPS = 3
_SHARE_FOR_STEPS = 0.97  # The rest is for summaries, the plot and the clips.


class Pace(NamedTuple):
    """In seconds."""

    whole_step: float
    short_step: float  # One of `short_context_steps`.
    checkpoint: float  # What each costs, with scoring the held-out audio.

    def seconds(self, options: TrainOptions, first_step: int, num_steps: int) -> float:
        """From `first_step` to the end of a run of `num_steps`."""
        steps = num_steps - first_step
        short_steps = max(steps_with_short_context(options, num_steps) - first_step, 0)
        training = short_steps * self.short_step + (steps - short_steps) * self.whole_step
        checkpoints = scheduled_checkpoints(options, first_step, num_steps)
        return training / _SHARE_FOR_STEPS + checkpoints * self.checkpoint


def scheduled_checkpoints(options: TrainOptions, first_step: int, num_steps: int) -> int:
    every = options.checkpoint_every
    before_the_last = ceil_div(num_steps - 1, every) - ceil_div(first_step, every)
    return before_the_last + 1


def measure_pace(
    run: PreparedRun,
    trainer: Trainer,
    validation: Validation | None,
    cluster: Cluster,
    seconds: float,
) -> Pace:
    """It takes about `seconds`, and leaves the trainer as it was."""
    options = run.options
    samples = run.dataset.training.samples / trainer.steps_an_epoch
    # There is no use in timing more steps than the run will make.
    most_steps = MOST_STEPS if run.needs_timing else options.num_steps

    def step_seconds(short_context_steps: int, seconds: float) -> float:
        trial = replace(options, num_steps=MOST_STEPS, short_context_steps=short_context_steps)
        with undone(trainer, trial):
            steps = _timed_steps(trainer, cluster, seconds, most_steps)
        # The median, as XLA compiles in some steps. By the sample, as chunks differ in length.
        return samples * statistics.median(step.seconds / step.samples for step in steps)

    if options.short_context_steps:
        whole_step = step_seconds(0, seconds / 2)
        short_step = step_seconds(MOST_STEPS, seconds / 2)
    else:
        whole_step = short_step = step_seconds(0, seconds)
    return Pace(
        whole_step, short_step, validation.estimated_seconds(trainer) if validation else 0.0
    )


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
