"""A run's options come from these, each over the last.

The defaults, the recipe, the parameter file, the demo, the stored run, and the flags.
"""

from __future__ import annotations

import logging
from dataclasses import asdict
from typing import Any, Mapping, NamedTuple, Sequence

from wavenet.config.architecture import Architecture
from wavenet.config.params import FORMER_NAMES, PARAMETER_NAMES, ModelParams
from wavenet.config.params_file import ChosenParams
from wavenet.config.recipes import (
    CLASSIC,
    FAST,
    RECIPES,
    classic_choice,
    fast_recipe,
    is_classic,
    without_the_recipes,
)
from wavenet.config.settings import converted, options_of
from wavenet.config.values import path
from wavenet.errors import InputError, listing, printable, suggestion
from wavenet.training.options import TrainOptions

log = logging.getLogger(__name__)

DEMO_PRESET = "demo"
_NEAR_MISS = 0.8  # "sampling_rate" is this like "sample_rate", and a fork's "sample_size" is not.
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

    def shared(self, recipe: str) -> dict[str, Any]:
        """`common`, less any values that were chosen for another optimiser."""
        is_other = recipe == FAST and is_classic(self.common)
        return without_the_recipes(self.common) if is_other else self.common

    def under(self, recipe: str) -> dict[str, Any]:
        return {**self.shared(recipe), **self.by_recipe.get(recipe, {})}


class MergedOptions(NamedTuple):
    options: TrainOptions
    # Nothing has set these. The fast recipe will, once the kind of device is known.
    left_to_the_recipe: frozenset[str]
    needs_timing: bool  # There is a `time_budget` that has not chosen `num_steps` yet.
    why_this_recipe: str
    stored: Mapping[str, Any]  # Empty for a new run.
    splits_by_default: bool
    has_default_steps: bool  # Nobody chose `num_steps` with this corpus in mind.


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


def refuse_near_misses(chosen: ChosenParams) -> None:
    """A new run must not ignore a mistyped key. Any other unknown key may be a fork's."""
    for keys, known in (
        (chosen.keys, (*PARAMETER_NAMES, *FORMER_NAMES, "extends")),
        (_flags_in(chosen.params.training), (*options_of(TrainOptions), *RECIPES)),
    ):
        for key in keys:
            hint = "" if key in known else suggestion(key, known, _NEAR_MISS)
            if hint:
                raise InputError(
                    f'{chosen.source}: there is no key "{printable(key)}".{hint} Correct it, or '
                    "take it out."
                )


def _flags_in(training: Mapping[str, Any]) -> list[str]:
    nested = [training[recipe] for recipe in RECIPES if isinstance(training.get(recipe), Mapping)]
    return [name for flags in (training, *nested) for name in flags]


def choose_recipe(
    given: Mapping[str, Any], file: FileDefaults, has_classic_weights: bool = False
) -> tuple[str, str]:
    """A new run's recipe, and the reason for it."""
    if "recipe" in given:
        return given["recipe"], "as --recipe asks"
    if "recipe" in file.common:
        return file.common["recipe"], "as the parameters ask"
    if has_classic_weights:
        return CLASSIC, "as the weights come from a classic checkpoint"
    if classic_choice(given):
        return CLASSIC, f"as --{classic_choice(given)} is given"
    if classic_choice(file.common):
        return CLASSIC, f'as the parameters give "{classic_choice(file.common)}"'
    return FAST, "the default"


def for_new_params(
    stored: Mapping[str, Any], given: Mapping[str, Any], file: FileDefaults
) -> dict[str, Any]:
    """The stored options of a run with no checkpoint yet, whose new parameters bring their own."""
    recipe, _ = choose_recipe(given, file)
    if FAST in (recipe, stored["recipe"]):
        stored = without_the_recipes(stored)
    # A budget's steps were timed on the old model.
    return {**stored, "time_budget": 0.0, **file.under(recipe), "recipe": recipe}


def merge_options(
    given: Mapping[str, Any],
    stored: Mapping[str, Any],
    file: FileDefaults,
    params: ModelParams,
    has_classic_weights: bool = False,
) -> MergedOptions:
    """`given` holds only the flags that were typed. Each change to a stored option is printed."""
    defaults = asdict(TrainOptions())
    recipe, why = choose_recipe(given, file, has_classic_weights)
    kept = dict(stored)
    if stored and "recipe" not in given:
        recipe, why = stored["recipe"], "as the run has stored"
    elif stored and recipe != stored["recipe"]:
        kept = without_the_recipes(kept)
        if "num_steps" in stored:
            kept["num_steps"] = stored["num_steps"]  # The recipe's may have passed already.
    if given.get("validation_split", kept.get("validation_split")) != kept.get("validation_split"):
        kept.pop("balanced_split", None)  # The old split need not be kept any more.
    set_aside = sorted(file.common.keys() - file.shared(recipe).keys())
    if set_aside and not stored:
        log.info(
            f"The fast recipe replaces the parameters' {listing(set_aside)}, which were chosen "
            'for the classic one. To keep them, put "recipe": "fast" beside them.'
        )
    demo = {}
    if given.get("demo"):
        demo = {**_DEMO_DEFAULTS, **_DEMO_DEFAULTS_BY_RECIPE[recipe]}

    of_the_recipe = fast_recipe(Architecture(params), False)._asdict() if recipe == FAST else {}
    layers = [file.under(recipe), demo, kept, given, {"recipe": recipe}]
    chosen = _layered(layers, {**defaults, **of_the_recipe})
    for name, alternatives in _ALTERNATIVES_OF.items():
        if given.get(name):
            chosen.update({other: defaults[other] for other in alternatives if other not in given})
    left_open = frozenset(of_the_recipe).difference(chosen)
    options = TrainOptions(**chosen)
    if options.lr_schedule == "step" and not options.decay_steps:
        raise InputError("--lr_schedule step needs --decay_steps, the steps between two decays.")

    before = {**defaults, **stored} if stored else {}
    print_changes(before, {k: v for k, v in asdict(options).items() if k not in left_open})
    return MergedOptions(
        options=options,
        left_to_the_recipe=left_open,
        needs_timing=options.time_budget not in (0, before.get("time_budget")),
        why_this_recipe=why,
        stored=before,
        splits_by_default=recipe == FAST and not stored and "validation_split" not in chosen,
        has_default_steps=recipe == FAST
        and "num_steps" not in {**file.shared(recipe), **kept, **given},
    )


def print_changes(stored: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if stored.get(name, value) != value:
            log.info(f"Changing --{name} from {stored[name]} to {value}")


def _layered(layers: Sequence[Mapping[str, Any]], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Each over the last. One that sets `learning_rate` alone scales Muon's rate with it."""
    optimizer = [layer["optimizer"] for layer in (defaults, *layers) if "optimizer" in layer][-1]
    chosen: dict[str, Any] = {}
    for layer in layers:
        below = {**defaults, **chosen}
        if not below["learning_rate"]:
            below = dict(defaults)
        factor = layer.get("learning_rate", below["learning_rate"]) / below["learning_rate"]
        if optimizer == "muon" and factor != 1:
            chosen["muon_learning_rate"] = float(f"{factor * below['muon_learning_rate']:.6g}")
        chosen.update(layer)
    return chosen
