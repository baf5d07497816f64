"""A run's time: its pace, its timetable of checkpoints, its end, and its limit or budget."""

from __future__ import annotations

import bisect
import logging
import math
import statistics
import time
from collections import deque
from contextlib import contextmanager
from typing import Iterable, Iterator, NamedTuple, Sequence

from wavenet.config.options import MAX_STEPS, TrainOptions
from wavenet.system.console import explained_if_slow, format_duration
from wavenet.training.preparation import PreparedRun
from wavenet.training.step import StepResult, Trainer, has_short_context, steps_with_short_context
from wavenet.training.validation import Validation

log = logging.getLogger(__name__)


_MIN_TIMED_STEPS = 3
_MIN_STEPS_BETWEEN_CHECKPOINTS = 40
# Scoring a sample costs about a fifth of training on it, so this keeps it to about 7%.
_SAMPLES_PER_SCORED = 3
_SHARE_FOR_STEPS = 0.97  # The rest is for summaries, the plot and the clips.

_SHARE_FOR_TIMING = 0.03
_MAX_TIMING_SECONDS = 30
_ENDING_SECONDS = 2.0  # For the last plot, and for closing down.
_STEPS_IN_THE_PACE = 100
_ANNOUNCE_BY_SECONDS = 45
_SLOW_STEP_SECONDS = 15
_WORTH_CORRECTING = 0.1  # Of the time that is left.
_SCORING_COST = 0.2  # Of a sample, beside training on it.
_SHORT_RUN_SECONDS = 300  # In a longer run, the last clips take too little time to mention.
_DAY = 86_400


class Pace(NamedTuple):
    """In seconds."""

    whole_step: float
    short_step: float  # One with a short context.
    checkpoint: float  # What each costs, with scoring the held-out audio.


class Timetable(NamedTuple):
    """What the steps and checkpoints of a run are, whatever its length."""

    options: TrainOptions
    steps_per_epoch: float
    steps_worth_scoring: float  # Steps that train on as many samples as are scored.

    @classmethod
    def of(cls, trainer: Trainer, validation: Validation | None) -> Timetable:
        scored = validation.samples if validation else 0
        return cls(trainer.options, trainer.steps_per_epoch, scored / trainer.samples_per_step)

    def checkpoints(self, num_steps: int) -> Sequence[int]:
        """Return the steps before the last that are scored and saved.

        By default they are about ten. A small corpus gets more at first, as it overfits early.
        """
        if self.options.checkpoint_every:
            return range(0, num_steps - 1, self.options.checkpoint_every)
        fewest = max(_MIN_STEPS_BETWEEN_CHECKPOINTS, _SAMPLES_PER_SCORED * self.steps_worth_scoring)
        steps = [-1]
        while True:
            gap = max(fewest, min(num_steps / 10, max(3 * self.steps_per_epoch, steps[-1] / 2)))
            if steps[-1] + 1.5 * gap >= num_steps:
                return steps[1:]
            steps.append(steps[-1] + math.ceil(gap))

    def count_checkpoints(self, first_step: int, num_steps: int) -> int:
        """Count the checkpoints from `first_step` on, with the last."""
        steps = self.checkpoints(num_steps)
        return len(steps) - bisect.bisect_left(steps, first_step) + 1

    def seconds(self, pace: Pace, first_step: int, num_steps: int) -> float:
        """Estimate the time from `first_step` to the end of a run of `num_steps`."""
        short = max(steps_with_short_context(self.options, num_steps) - first_step, 0)
        if self.options.whole_context_every:
            short -= short / self.options.whole_context_every
        training = short * pace.short_step + (num_steps - first_step - short) * pace.whole_step
        checkpoints = self.count_checkpoints(first_step, num_steps)
        return training / _SHARE_FOR_STEPS + checkpoints * pace.checkpoint

    def budget_left(self, pace: Pace, first_step: int) -> float:
        """Return the budget less the earlier steps, which count at today's pace."""
        earlier = self.seconds(pace, 0, first_step) if first_step else 0
        return float(self.options.time_budget) - earlier

    def steps_within(
        self, seconds: float, pace: Pace, first_step: int, max_steps: int = MAX_STEPS
    ) -> int:
        """Return the longest run that ends in that time, or else `first_step`."""
        fitting, too_many = first_step, max_steps + 1
        while too_many - fitting > 1:
            steps = (fitting + too_many) // 2
            if self.seconds(pace, first_step, steps) <= seconds:
                fitting = steps
            else:
                too_many = steps
        return fitting


def measure_pace(
    run: PreparedRun, trainer: Trainer, validation: Validation | None, seconds: float
) -> Pace:
    """Time steps for about `seconds`, and leave the trainer as it was."""
    options = trainer.options
    # There is no use in timing more steps than the run will make, or is worth.
    max_steps = int(_SHARE_FOR_TIMING * run.max_steps) if run.needs_timing else options.num_steps

    def step_seconds(short_context_steps: int, seconds: float) -> float:
        endless = {"num_steps": MAX_STEPS, "whole_context_every": 0}
        with trainer.rehearsal(
            trainer.progress, short_context_steps=short_context_steps, **endless
        ):
            steps = _timed_steps(trainer, seconds, max_steps)
        return typical_seconds(steps, trainer)

    if options.short_context_steps:
        whole_step = step_seconds(0, seconds / 2)
        short_step = step_seconds(MAX_STEPS, seconds / 2)
    else:
        whole_step = short_step = step_seconds(0, seconds)
    return Pace(whole_step, short_step, validation.estimated_seconds() if validation else 0.0)


def typical_seconds(steps: Iterable[StepResult], trainer: Trainer) -> float:
    """Return a step's time, from the median per sample, as XLA compiles in some steps."""
    return trainer.samples_per_step * statistics.median(
        step.seconds / step.samples for step in steps
    )


def _timed_steps(trainer: Trainer, seconds: float, max_steps: int) -> list[StepResult]:
    trainer.step()  # It includes TensorFlow's set-up.
    deadline = time.monotonic() + seconds
    steps: list[StepResult] = []
    while len(steps) < _MIN_TIMED_STEPS or not trainer.cluster.any(time.monotonic() >= deadline):
        steps.append(trainer.step())
        if len(steps) >= max(max_steps, _MIN_TIMED_STEPS):
            break
    return steps


class Clock:
    """In a cluster, every worker must call the same methods in the same order."""

    def __init__(
        self, run: PreparedRun, trainer: Trainer, validation: Validation | None, started: float
    ) -> None:
        """`started` is the `time.monotonic()` of the command's start."""
        self.timetable = Timetable.of(trainer, validation)
        self.limit = started + (float(run.options.time_limit) or math.inf)
        self.end_of_budget = math.inf
        self._trainer = trainer
        self._cluster = trainer.cluster
        self._started = started
        self._first_step = run.first_step
        self._max_steps = run.max_steps
        self._makes_clips_last = run.options.clip_seconds > 0 and not run.needs_timing
        self._whole_steps: deque[StepResult] = deque(maxlen=_STEPS_IN_THE_PACE)
        self._short_steps: deque[StepResult] = deque(maxlen=_STEPS_IN_THE_PACE)
        self._checkpoint_seconds: float | None = None
        self._announced_end: float | None = None
        self._is_announced_for_good = False
        self._next_plan = math.inf
        self._timed: Pace | None = None
        if run.needs_timing:
            seconds = min(_SHARE_FOR_TIMING * float(run.options.time_budget), _MAX_TIMING_SECONDS)
            with explained_if_slow("timing a few steps for --time_budget"):
                self._timed = measure_pace(run, trainer, validation, seconds)
            self.end_of_budget = started + self.timetable.budget_left(self._timed, run.first_step)
            self._plan(self._timed, _ENDING_SECONDS)
            announce_budget(self._timed, trainer.options.num_steps, run.first_step)

    def after_step(self, result: StepResult, ending_seconds: float) -> None:
        """Under a budget, this may change `num_steps`. The last clips take `ending_seconds`."""
        trainer = self._trainer
        steps = trainer.progress.steps
        is_first = result.step == self._first_step  # It includes TensorFlow's set-up.
        if not is_first or result.seconds > _SLOW_STEP_SECONDS:
            is_short = has_short_context(trainer.options, result.step)
            (self._short_steps if is_short else self._whole_steps).append(result)
        if self._timed is not None and steps < trainer.options.num_steps:
            if self._cluster.any(time.monotonic() >= self.end_of_budget):
                trainer.end_at(steps)
            elif steps >= self._next_plan:
                self._plan(self._pace(), _ENDING_SECONDS + ending_seconds)

        enough = min(_STEPS_IN_THE_PACE, (trainer.options.num_steps - self._first_step) // 10)
        timed = len(self._whole_steps) + len(self._short_steps)
        is_late = time.monotonic() - self._started >= _ANNOUNCE_BY_SECONDS
        if timed >= max(enough, 1) and not self._is_announced_for_good:
            self._is_announced_for_good = True
            self._announce_the_end()
        elif timed and is_late and self._announced_end is None:
            self._announce_the_end()

    @contextmanager
    def timing_a_checkpoint(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._checkpoint_seconds = time.monotonic() - started

    def is_out_of_time(self) -> bool:
        return self._cluster.any(time.monotonic() >= self.limit)

    def _pace(self) -> Pace:
        """Return the pace of the latest steps, and guess what has not been timed yet."""
        whole, short = (
            typical_seconds(steps, self._trainer) if steps else None
            for steps in (self._whole_steps, self._short_steps)
        )
        step = short or whole or 0.0
        scoring = _SCORING_COST * self.timetable.steps_worth_scoring * step
        guess = self._timed or Pace(step, step, scoring)
        checkpoint = self._checkpoint_seconds or guess.checkpoint
        return Pace(whole or guess.whole_step, short or guess.short_step, checkpoint)

    def _plan(self, pace: Pace, ending_seconds: float) -> None:
        """Choose the `num_steps` that use up the budget. The chief's clock decides."""
        trainer = self._trainer
        steps = trainer.progress.steps
        left = self.end_of_budget - time.monotonic() - ending_seconds
        affordable = self.timetable.steps_within(left, pace, steps, self._max_steps)
        affordable = self._cluster.gather(affordable)[0]
        num_steps = max(affordable, self._first_step + 1)
        trainer.end_at(num_steps)
        # Often while the pace is new, and again as the end nears.
        self._next_plan = steps + max(min(steps - self._first_step, (num_steps - steps) // 3), 2)

    def _announce_the_end(self) -> None:
        """Say when the run will end, a second time only if the first guess was well off."""
        steps = self._trainer.progress.steps
        seconds = self.timetable.seconds(self._pace(), steps, self._trainer.options.num_steps)
        until_the_limit = max(self.limit - time.monotonic(), 0)
        left = min(seconds, until_the_limit)
        end = time.monotonic() + left
        if self._announced_end and abs(end - self._announced_end) <= _WORTH_CORRECTING * left:
            return
        self._announced_end = end
        if until_the_limit < seconds:
            log.info(
                f"This run ends {_when(until_the_limit)}, by --time_limit. All its steps would "
                f"take {format_duration(seconds)}."
            )
        elif self._makes_clips_last and seconds < _SHORT_RUN_SECONDS:
            log.info(
                f"The steps end {_when(seconds)}. Making clips then takes about 5s more, or 20s "
                "the first time after an install. --clip_seconds 0 skips the clips."
            )
        else:
            log.info(f"This run ends {_when(seconds)}. Ctrl-C saves it and stops sooner.")


def announce_budget(pace: Pace, num_steps: int, first_step: int) -> None:
    if num_steps == first_step + 1:
        log.warning("--time_budget is already spent, so there will be one step. Give a longer one.")
    log.info(
        f"The number of steps will follow the pace. At {pace.whole_step:.3f} s a step, "
        f"--time_budget gives about --num_steps {num_steps}"
    )


def _when(seconds: float) -> str:
    if seconds < 2:
        return "in a moment"
    if seconds > 365 * _DAY:
        return "in over a year"
    form = "%H:%M" if seconds < _DAY / 2 else "%H:%M on %Y-%m-%d"
    clock = time.strftime(form, time.localtime(time.time() + seconds))
    duration = f"{seconds:.0f}s" if seconds < 59 else format_duration(seconds)
    return f"in about {duration}, at {clock}"
