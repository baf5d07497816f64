"""A run's progress, and what follows it: the learning rates and float16's loss scale."""

from __future__ import annotations

import math
from typing import NamedTuple

from wavenet.config.options import TrainOptions, parse_drops

_SMOOTHING = 0.02  # The smoothed loss is about the mean of the last 50 steps.
_ANYTIME_STEPS = 800  # After three times as many, the "anytime" rate has halved.
_COOLDOWN = 0.5  # The last share of the run, in which it falls to 0.

_MIN_LOSS_SCALE = 2.0**-10
_MAX_LOSS_SCALE = 2.0**24
_STEPS_BEFORE_DOUBLING = 500


class LossTrend(NamedTuple):
    smoothed: float = math.inf
    lowest: float = math.inf  # Of the smoothed loss, so that a drop is never taken back.

    def after(self, loss: float) -> LossTrend:
        if math.isinf(self.smoothed):
            return LossTrend(smoothed=loss, lowest=loss)
        smoothed = self.smoothed + _SMOOTHING * (loss - self.smoothed)
        return LossTrend(smoothed, min(smoothed, self.lowest))


def scheduled_rate(peak: float, options: TrainOptions, step: int, trend: LossTrend) -> float:
    """Return the learning rate at a step, given its `peak` and how low the loss has been."""
    rate = peak * min((step + 1) / max(options.warmup_steps, 1), 1)
    progress = min(step / (options.decay_steps or options.num_steps), 1)
    if options.lr_schedule == "cosine":
        rate *= (1 + math.cos(math.pi * progress)) / 2
    elif options.lr_schedule == "linear":
        rate *= 1 - progress
    elif options.lr_schedule == "anytime":
        # Until the cooldown, the run's length does not matter, so it can be changed.
        rate *= min((1 - progress) / _COOLDOWN, 1) / math.sqrt(1 + step / _ANYTIME_STEPS)
    elif options.lr_schedule == "step":
        rate *= options.decay_rate ** (step // options.decay_steps)
    for loss, factor in parse_drops(options.lr_drops):
        if trend.lowest < loss:
            rate *= factor
    return rate


class LossScale(NamedTuple):
    """A dynamic factor that keeps small gradients within float16's range."""

    factor: float = 2.0**15  # Of a piece's mean loss, for the backward pass.
    good_steps: float = 0  # Since the factor last changed.

    @property
    def can_fall(self) -> bool:
        return self.factor > _MIN_LOSS_SCALE

    def after(self, overflowed: bool) -> LossScale:
        if overflowed:
            return LossScale(max(self.factor / 2, _MIN_LOSS_SCALE))
        if self.good_steps + 1 >= _STEPS_BEFORE_DOUBLING:
            return LossScale(min(self.factor * 2, _MAX_LOSS_SCALE))
        return LossScale(self.factor, self.good_steps + 1)


class Progress(NamedTuple):
    """All of a run's state that is not in the graph."""

    steps: int = 0  # Made so far, which is also the number of the next.
    position: int = 0  # In the schedule: how many chunks those steps have taken.
    trend: LossTrend = LossTrend()
    loss_scale: LossScale | None = None  # With float16.
