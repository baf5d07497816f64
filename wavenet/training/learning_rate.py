"""The learning rate, as a function of the step and of how low the loss has been."""

from __future__ import annotations

import math
from typing import NamedTuple

from wavenet.config.values import parse_drops
from wavenet.training.options import TrainOptions

_SMOOTHING = 0.02  # The smoothed loss is about the mean of the last 50 steps.
_ANYTIME_STEPS = 800  # After three times as many, the "anytime" rate has halved.
_COOLDOWN = 0.5  # The last share of the run, in which it falls to 0.


class LossTrend(NamedTuple):
    smoothed: float = math.inf
    lowest: float = math.inf  # Of the smoothed loss, so that a drop is never taken back.

    def after(self, loss: float) -> LossTrend:
        if math.isinf(self.smoothed):
            return LossTrend(smoothed=loss, lowest=loss)
        smoothed = self.smoothed + _SMOOTHING * (loss - self.smoothed)
        return LossTrend(smoothed, min(smoothed, self.lowest))


def learning_rate(options: TrainOptions, step: int, trend: LossTrend) -> float:
    return _scheduled(options.learning_rate, options, step, trend)


def muon_learning_rate(options: TrainOptions, step: int, trend: LossTrend) -> float:
    return _scheduled(options.muon_learning_rate, options, step, trend)


def _scheduled(peak: float, options: TrainOptions, step: int, trend: LossTrend) -> float:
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
    for drop in parse_drops(options.lr_drops):
        if trend.lowest < drop.loss:
            rate *= drop.factor
    return rate
