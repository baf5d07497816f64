"""A run's parameters and options as one flat set of settings, and those in which runs differ."""

from __future__ import annotations

import itertools
import json
import os
from collections import Counter
from dataclasses import asdict
from typing import Any, Mapping, Sequence

from wavenet.config.options import TrainOptions
from wavenet.config.params import ModelParams
from wavenet.errors import printable

_DEFAULTS = asdict(TrainOptions())


def flat_settings(params: ModelParams, options: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten parameters and options. An option that is newer than the run has its default."""
    settings = {name: value for name, value in vars(params).items() if name != "training"}
    settings["dilations"] = describe_dilations(params.dilations)
    if options:
        settings.update({name: options.get(name, default) for name, default in _DEFAULTS.items()})
        settings["mel_format"] = options.get("mel_format") or params.mel_format  # Both have one.
    return settings


def describe_dilations(dilations: Sequence[int]) -> str:
    """Return the likes of "5 x 1..512", in which each dilation is twice the last."""
    cycles: list[list[int]] = []
    for dilation in dilations:
        if cycles and dilation == 2 * cycles[-1][-1]:
            cycles[-1].append(dilation)
        else:
            cycles.append([dilation])
    phrases = []
    for cycle, same in itertools.groupby(cycles):
        repeats = len(list(same))
        span = f"{cycle[0]}..{cycle[-1]}" if len(cycle) > 1 else str(cycle[0])
        phrases.append(f"{repeats} x {span}" if repeats > 1 else span)
    return ", ".join(phrases)


def differing_names(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """Name the settings that differ. One that a model does not record is no difference."""
    values: dict[str, list[Any]] = {}
    for own in settings:
        for name, value in own.items():
            values.setdefault(name, []).append(value)
    return [name for name, each in values.items() if any(value != each[0] for value in each)]


def majority_values(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the settings on which over half agree."""
    counts = Counter((name, json.dumps(value)) for own in settings for name, value in own.items())
    return {
        name: json.loads(text)
        for (name, text), runs in counts.items()
        if 2 * runs > max(len(settings), 2)
    }


def format_settings(settings: Mapping[str, Any]) -> str:
    return "  ".join(f"{name}={format_setting(value)}" for name, value in settings.items())


def format_setting(value: Any) -> str:
    if isinstance(value, str):
        return printable(_shortened(value) or '""')
    if isinstance(value, float):
        return f"{value:.12g}"
    return "none" if value is None else json.dumps(value)


def _shortened(text: str) -> str:
    """Return a path below the working directory, from there."""
    here = os.path.join(os.getcwd(), "")
    return text[len(here) :] if text.startswith(here) else text
