"""What "extends" means: one parameter file's keys over another's."""

from __future__ import annotations

from typing import Any, Mapping

from wavenet.spec.mel_formats import MEL_FORMATS, parameters_of_format
from wavenet.spec.params import FORMER_NAMES
from wavenet.spec.recipes import FAST, is_classic, without_the_recipes

_LENGTHS = {"num_steps", "time_budget"}  # Either one sets the length of a run.


def overlaid(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Whatever `own` says wins, however the base spells it."""
    replaced = {new for old, new in FORMER_NAMES.items() if old in own}
    replaced |= {old for old, new in FORMER_NAMES.items() if new in own}
    if str(own.get("mel_format")) in MEL_FORMATS:
        replaced |= parameters_of_format(own["mel_format"]).keys()
        settings = MEL_FORMATS[own["mel_format"]]
        if settings.highest >= settings.sample_rate / 2:
            replaced.add("fill_high_band")  # There is no band left to fill.
    keys = {**_without(base, replaced), **own}
    if isinstance(base.get("training"), Mapping) and isinstance(own.get("training"), Mapping):
        keys["training"] = _overlaid_flags(base["training"], own["training"])
    return keys


def _overlaid_flags(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A flag for all recipes also replaces what the base gives it under one of them."""
    if own.get("recipe") == FAST and is_classic(base):
        base = without_the_recipes(base)  # As --recipe does.
    replaced = set(own)
    if replaced & _LENGTHS:
        replaced |= _LENGTHS
    flags = {**_without(base, replaced), **own}
    for recipe, inherited in base.items():
        if isinstance(inherited, Mapping) and isinstance(own.get(recipe, {}), Mapping):
            flags[recipe] = {**_without(inherited, replaced), **own.get(recipe, {})}
    return flags


def _without(values: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
