"""`--time_budget`: choosing how many steps the run can make."""

from __future__ import annotations

import logging
from typing import Callable

from wavenet.parallel.cluster import Cluster
from wavenet.training.options import TrainOptions
from wavenet.training.pace import MOST_STEPS, Pace
from wavenet.training.preparation import PreparedRun

log = logging.getLogger(__name__)

_SHARE_FOR_TIMING = 0.03
_MOST_TIMING_SECONDS = 30


def timing_seconds(options: TrainOptions) -> float:
    return min(_SHARE_FOR_TIMING * float(options.time_budget), _MOST_TIMING_SECONDS)


def fit_to_budget(run: PreparedRun, pace: Pace, cluster: Cluster, spent: float) -> PreparedRun:
    """The run with the `num_steps` that end it on time, after `spent` seconds of start-up.

    On a resume the budget is the total, and the earlier steps count at today's speed.
    """
    left = float(run.options.time_budget) - spent
    affordable = _most_steps_within(left, lambda steps: pace.seconds(run.options, 0, steps))
    affordable = cluster.gather(affordable)[0]  # The chief's clock decides.
    if affordable <= run.first_step:
        log.warning("--time_budget is already spent, so there will be one step. Give a longer one.")
    run = run.with_options(num_steps=max(affordable, run.first_step + 1))
    log.info(
        f"A whole step takes {pace.whole_step:.3f} s, so --time_budget gives --num_steps "
        f"{run.options.num_steps}"
    )
    return run


def _most_steps_within(seconds: float, run_seconds: Callable[[int], float]) -> int:
    fitting = 0
    too_many = MOST_STEPS
    while too_many - fitting > 1:
        steps = (fitting + too_many) // 2
        if run_seconds(steps) <= seconds:
            fitting = steps
        else:
            too_many = steps
    return fitting
