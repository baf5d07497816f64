"""`--time_budget`: timing a few steps, to choose how many the run can make."""

from __future__ import annotations

import logging
import statistics
import time
from dataclasses import replace
from typing import Callable

from wavenet.parallel.cluster import Cluster
from wavenet.runtime.arithmetic import ceil_div
from wavenet.storage.checkpoint import assign
from wavenet.training.options import TrainOptions
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import StepResult, Trainer, steps_with_short_context
from wavenet.training.validation import Validation

log = logging.getLogger(__name__)

_FEWEST_TIMED_STEPS = 3
_SHARE_FOR_TIMING = 0.03
_MOST_TIMING_SECONDS = 30
_SHARE_FOR_STEPS = 0.97  # The rest is for summaries, checkpoints, the plot and the clips.
_MOST_STEPS = 2**31 - 2


def fit_to_budget(
    run: PreparedRun,
    trainer: Trainer,
    validation: Validation | None,
    cluster: Cluster,
    started: float,
) -> PreparedRun:
    """The run with the `num_steps` that end it on time, counted from `started`.

    The timed steps are undone, so the run is the one that `--num_steps` would give. On a resume
    the budget is the total, and the earlier steps count at today's speed.
    """
    options = run.options
    budget = float(options.time_budget)
    timing = min(_SHARE_FOR_TIMING * budget, _MOST_TIMING_SECONDS)
    mean_chunk = run.dataset.training.samples / trainer.graph.reader.schedule.epoch_length
    samples = mean_chunk * options.batch_size * options.num_towers * cluster.size

    def step_seconds(short_context_steps: int, seconds: float) -> float:
        trial = replace(options, num_steps=_MOST_STEPS, short_context_steps=short_context_steps)
        steps = _trial_steps(trainer, trial, cluster, seconds)
        # The median, as XLA compiles in some steps. By the sample, as chunks differ in length.
        return samples * statistics.median(step.seconds / step.samples for step in steps)

    if options.short_context_steps:
        whole_step = step_seconds(0, timing / 2)
        short_step = step_seconds(_MOST_STEPS, timing / 2)
    else:
        whole_step = short_step = step_seconds(0, timing)
    scoring = validation.estimated_seconds(trainer) if validation else 0.0

    def run_seconds(steps: int) -> float:
        short_steps = steps_with_short_context(options, steps)
        training = short_steps * short_step + (steps - short_steps) * whole_step
        scorings = ceil_div(steps, options.checkpoint_every) + 1
        return training / _SHARE_FOR_STEPS + scorings * scoring

    affordable = _most_steps_within(budget - (time.monotonic() - started), run_seconds)
    affordable = cluster.gather(affordable)[0]  # The chief's clock decides.
    if affordable <= run.first_step:
        log.warning("--time_budget is already spent, so there will be one step. Give a longer one.")
    run = run.with_options(num_steps=max(affordable, run.first_step + 1))
    log.info(
        f"A whole step takes {whole_step:.3f} s, so --time_budget gives --num_steps "
        f"{run.options.num_steps}"
    )
    trainer.options = run.options
    trainer.start_reader()
    return run


def _most_steps_within(seconds: float, run_seconds: Callable[[int], float]) -> int:
    fitting = 0
    too_many = _MOST_STEPS
    while too_many - fitting > 1:
        steps = (fitting + too_many) // 2
        if run_seconds(steps) <= seconds:
            fitting = steps
        else:
            too_many = steps
    return fitting


def _trial_steps(
    trainer: Trainer, options: TrainOptions, cluster: Cluster, seconds: float
) -> list[StepResult]:
    """Steps for about this long, after which the weights and the progress are as they were."""
    values = trainer.sess.run(trainer.graph.variables)
    progress = trainer.progress
    trainer.options = options
    trainer.start_reader()
    trainer.step()  # It includes TensorFlow's set-up.
    deadline = time.monotonic() + seconds
    steps: list[StepResult] = []
    while len(steps) < _FEWEST_TIMED_STEPS or not cluster.any(time.monotonic() >= deadline):
        steps.append(trainer.step())
    assign(trainer.sess, trainer.graph.variables, values)
    trainer.progress = progress
    return steps
