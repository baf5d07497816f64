"""A run's options come from these, each over the last.

The defaults, the recipe, the parameter file, the demo, the stored run, and the flags.
"""

from __future__ import annotations

import logging
from dataclasses import asdict
from typing import Any, Mapping, NamedTuple

from wavenet.errors import InputError, printable, suggestion
from wavenet.spec.options import converted, options_of
from wavenet.spec.values import path
from wavenet.training.options import TrainOptions
from wavenet.training.recipes import CLASSIC, FAST, RECIPES, FastRecipe

log = logging.getLogger(__name__)

DEMO_PRESET = "demo"
_DEMO_DEFAULTS = {"gc_channels": 8, "validation_split": 0.1}
_DEMO_DEFAULTS_BY_RECIPE: dict[str, dict[str, Any]] = {
    CLASSIC: {
        "num_steps": 1_500,
        "batch_size": 6,
        "sample_size": 1_000,
        "learning_rate": 3e-3,
        "checkpoint_every": 250,
    },
    FAST: {"num_steps": 500},
}
# Giving a flag takes back the stored value of its alternatives.
_ALTERNATIVES_OF = {
    "validation_dir": ["validation_split"],
    "validation_split": ["validation_dir"],
    "data_dir": ["demo"],
    "demo": ["data_dir"],
    "labels": ["speaker_pattern"],
    "speaker_pattern": ["labels", "label_columns"],
    "num_steps": ["time_budget"],
}


class FileDefaults(NamedTuple):
    """The "training" object of a parameter file."""

    common: dict[str, Any]
    by_recipe: dict[str, dict[str, Any]]  # From its objects "classic" and "fast".

    @property
    def recipe(self) -> str:
        return self.common.get("recipe", CLASSIC)

    def under(self, recipe: str) -> dict[str, Any]:
        common = self.common
        if recipe == FAST and self.recipe != FAST:  # These were chosen for another optimiser.
            common = _without_the_recipes(common)
        return {**common, **self.by_recipe.get(recipe, {})}


class MergedOptions(NamedTuple):
    options: TrainOptions
    # Nothing has set these. The fast recipe will, once the kind of device is known.
    left_to_the_recipe: frozenset[str]
    needs_timing: bool  # There is a `time_budget` that has not chosen `num_steps` yet.


def checked_options(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Options from a JSON file, held to the rules of their flags."""
    declarations = options_of(TrainOptions)
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in declarations:
            hint = suggestion(name, declarations)
            log.warning(f'{source}: ignoring the unknown option "{printable(name)}".{hint}')
        elif value is None and declarations[name].default is None:
            checked[name] = None
        else:
            checked[name] = converted(value, declarations[name], f'{source}: "{name}"')
    return checked


def checked_file_defaults(values: Mapping[str, Any], source: str) -> FileDefaults:
    by_recipe = {}
    for recipe in RECIPES:
        own = values.get(recipe, {})
        if not isinstance(own, Mapping):
            raise InputError(f'{source}: "{recipe}" in "training" must be an object of flags.')
        by_recipe[recipe] = _checked_defaults(own, source)
    common = {name: value for name, value in values.items() if name not in RECIPES}
    return FileDefaults(_checked_defaults(common, source), by_recipe)


def _checked_defaults(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    for name, declaration in options_of(TrainOptions).items():
        # Such a file may come from anyone, so it does not choose what is read or written.
        names_a_path = declaration.convert is path or name in ("demo", "restore_from")
        if names_a_path and name in values:
            raise InputError(f'{source}: "training" cannot set "{name}". Give it as --{name}.')
    return checked_options(values, source)


def _without_the_recipes(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in FastRecipe._fields}


def for_new_params(
    stored: Mapping[str, Any], given: Mapping[str, Any], file: FileDefaults
) -> dict[str, Any]:
    """The stored options of a run with no checkpoint yet, whose new parameters bring their own."""
    recipe = given.get("recipe", file.recipe)
    if FAST in (recipe, stored.get("recipe")):
        stored = _without_the_recipes(stored)
    # A budget's steps were timed on the old model.
    return {**stored, "time_budget": 0.0, **file.under(recipe), "recipe": recipe}


def merge_options(
    given: Mapping[str, Any], stored: Mapping[str, Any] | None, file: FileDefaults
) -> MergedOptions:
    """`given` holds only the flags that were typed. Each change to a stored option is printed."""
    defaults = asdict(TrainOptions())
    # A run from before there were recipes is classic, whatever its preset says today.
    earlier_recipe = file.recipe if stored is None else stored.get("recipe", CLASSIC)
    recipe = given.get("recipe", earlier_recipe)
    kept = dict(stored or {})
    if recipe != earlier_recipe:
        kept = _without_the_recipes(kept)
        if stored and "num_steps" in stored:
            kept["num_steps"] = stored["num_steps"]  # The recipe's may have passed already.
    demo = {}
    if given.get("demo"):
        demo = {**_DEMO_DEFAULTS, **_DEMO_DEFAULTS_BY_RECIPE[recipe]}

    chosen = {**file.under(recipe), **demo, **kept, **given, "recipe": recipe}
    for name, alternatives in _ALTERNATIVES_OF.items():
        if given.get(name):
            chosen.update({other: defaults[other] for other in alternatives if other not in given})
    left_open = frozenset(FastRecipe._fields if recipe == FAST else ()).difference(chosen)
    options = TrainOptions(**chosen)
    if options.lr_schedule == "step" and not options.decay_steps:
        raise InputError("--lr_schedule step needs --decay_steps, the steps between two decays.")

    before = {**defaults, **(stored or {})}
    if stored:
        for name, value in asdict(options).items():
            if value != before[name] and name not in left_open:
                log.info(f"Changing --{name} from {before[name]} to {value}")
    needs_timing = options.time_budget not in (0, before["time_budget"])
    return MergedOptions(options, left_open, needs_timing)
