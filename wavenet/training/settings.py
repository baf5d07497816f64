"""A run's parameters and options as one flat set of values, by which runs are compared."""

from __future__ import annotations

import itertools
from dataclasses import asdict
from typing import Any, Mapping, Sequence

from wavenet.spec.params import ModelParams
from wavenet.training.options import TrainOptions

_DEFAULTS = asdict(TrainOptions())


def settings_of(params: ModelParams, options: Mapping[str, Any]) -> dict[str, Any]:
    """An option that is newer than the run has its default. Without any, there are none."""
    settings = {name: value for name, value in vars(params).items() if name != "training"}
    settings["dilations"] = describe_dilations(params.dilations)
    if options:
        settings.update({name: options.get(name, default) for name, default in _DEFAULTS.items()})
        settings["mel_format"] = options.get("mel_format") or params.mel_format  # Both have one.
    return settings


def describe_dilations(dilations: Sequence[int]) -> str:
    """The likes of "5 x 1..512", in which each is twice the last."""
    stacks: list[list[int]] = []
    for dilation in dilations:
        if stacks and dilation == 2 * stacks[-1][-1]:
            stacks[-1].append(dilation)
        else:
            stacks.append([dilation])
    phrases = []
    for stack, same in itertools.groupby(stacks):
        repeats = len(list(same))
        span = f"{stack[0]}..{stack[-1]}" if len(stack) > 1 else str(stack[0])
        phrases.append(f"{repeats} x {span}" if repeats > 1 else span)
    return ", ".join(phrases)
