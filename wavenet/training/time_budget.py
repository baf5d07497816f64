"""`--time_budget`: timing a few steps, to choose how many the run can make."""

from __future__ import annotations

import logging
import statistics
import time

from wavenet.parallel.cluster import Cluster
from wavenet.storage.checkpoint import assign
from wavenet.training.preparation import PreparedRun
from wavenet.training.trainer import StepResult, Trainer
from wavenet.training.validation import Validation

log = logging.getLogger(__name__)

_FEWEST_TIMED_STEPS = 3
_SHARE_FOR_TIMING = 0.03
_MOST_TIMING_SECONDS = 30
_SHARE_FOR_STEPS = 0.97  # The rest is for summaries, checkpoints, the plot and the clips.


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
    steps = _trial_steps(trainer, cluster, min(_SHARE_FOR_TIMING * budget, _MOST_TIMING_SECONDS))
    # The median, as XLA compiles in some steps. By the sample, as chunks differ in length.
    seconds_a_sample = statistics.median(step.seconds / step.samples for step in steps)
    mean_chunk = run.dataset.training.samples / trainer.graph.reader.schedule.epoch_length
    chunks = options.batch_size * options.num_towers * cluster.size
    seconds_a_step = seconds_a_sample * mean_chunk * chunks

    scoring = validation.estimated_seconds(trainer) if validation else 0.0
    # The first step is scored too, and the last.
    available = budget - (time.monotonic() - started) - 1.5 * scoring
    with_scoring = seconds_a_step / _SHARE_FOR_STEPS + scoring / options.checkpoint_every
    affordable = cluster.gather(int(available / with_scoring))[0]  # The chief's clock decides.
    if affordable <= run.first_step:
        log.warning("--time_budget is already spent, so there will be one step. Give a longer one.")
    run = run.with_options(num_steps=max(affordable, run.first_step + 1))
    log.info(
        f"A step takes {seconds_a_step:.3f} s, so --time_budget gives --num_steps "
        f"{run.options.num_steps}"
    )
    trainer.options = run.options
    trainer.start_reader()
    return run


def _trial_steps(trainer: Trainer, cluster: Cluster, seconds: float) -> list[StepResult]:
    """Steps for about this long, after which the weights and the progress are as they were."""
    values = trainer.sess.run(trainer.graph.variables)
    progress = trainer.progress
    trainer.step()  # It includes TensorFlow's set-up.
    deadline = time.monotonic() + seconds
    steps: list[StepResult] = []
    while len(steps) < _FEWEST_TIMED_STEPS or not cluster.any(time.monotonic() >= deadline):
        steps.append(trainer.step())
    assign(trainer.sess, trainer.graph.variables, values)
    trainer.progress = progress
    return steps
