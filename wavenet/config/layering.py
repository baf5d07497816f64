"""Where each option of a run comes from. Each of these layers beats those before it:

the defaults, the recipe, the preset or parameter file, --demo, the stored run, the flags
"""

from __future__ import annotations

import itertools
import logging
from dataclasses import asdict
from functools import partial
from typing import Any, Mapping, Sequence

from wavenet.config.options import PATH_OPTIONS, TrainOptions
from wavenet.config.params_file import ChosenParams
from wavenet.config.recipes import (
    CLASSIC,
    FAST,
    FINE_TUNING_WARMUP_STEPS,
    RECIPES,
    fast_recipe,
    without_recipe_options,
)
from wavenet.config.settings import check_options, declared_in, refuse_typos
from wavenet.errors import InputError, listing

log = logging.getLogger(__name__)

DEMO_PRESET = "demo"
_DEMO_OPTIONS = {"gc_channels": 8, "validation_split": 0.1, "num_steps": 2_000}
# Giving a flag takes back the stored value of its alternatives.
_ALTERNATIVES = {
    "validation_dir": ["validation_split"],
    "validation_split": ["validation_dir"],
    "data_dir": ["demo"],
    "demo": ["data_dir"],
    "labels": ["speaker_pattern"],
    "speaker_pattern": ["labels", "label_columns"],
    "num_steps": ["time_budget"],
}
_FINE_TUNING = "fine_tuning"  # Its flags go over those of the fast recipe, with --restore_from.
_SECTIONS = (*RECIPES, _FINE_TUNING)  # Of "training".


class OptionLayers:
    """A "preset" here may be any parameter file.

    `flags` holds only what was typed, and `stored` is empty for a new run. Both are checked.

    `has_new_params` says that a run with no checkpoint yet has been given other parameters.
    """

    def __init__(
        self,
        chosen: ChosenParams,
        stored: Mapping[str, Any],
        flags: Mapping[str, Any],
        has_classic_weights: bool = False,
        has_new_params: bool = False,
    ) -> None:
        self._params = chosen.params
        common, by_recipe = _file_options(chosen)
        self.recipe, self.why_this_recipe = _choose_recipe(flags, common, has_classic_weights)
        if stored and "recipe" not in flags and not has_new_params:
            self.recipe, self.why_this_recipe = stored["recipe"], "as the run has stored"
        self._preset_common = _fit_for_recipe(common, self.recipe, is_told=not stored)
        self._preset = {**self._preset_common, **by_recipe[self.recipe]}
        if self.recipe == FAST and _is_fine_tuning({**stored, **flags}):
            self._preset.update(by_recipe[_FINE_TUNING])
        self._before = dict(stored)
        if has_new_params:  # They bring their own options. A budget was timed on the old model.
            is_fast = FAST in (self.recipe, stored["recipe"])
            stored = without_recipe_options(stored) if is_fast else stored
            stored = {k: v for k, v in stored.items() if k not in (*self._preset, "time_budget")}
            stored = {**stored, "recipe": self.recipe}
        self.stored = dict(stored)
        self._stored_run = _still_valid(stored, flags, self.recipe)
        self._flags = {**flags, "recipe": self.recipe}
        for name, alternatives in _ALTERNATIVES.items():
            for other in alternatives if flags.get(name) else ():
                self._flags.setdefault(other, getattr(TrainOptions, other))
        if flags.get("demo") and stored.get("demo"):  # Its folder tells the corpus's version.
            del self._flags["data_dir"]

    def resolve(self, on_gpu: bool = False) -> TrainOptions:
        """Lay each layer over the last. The recipe's values depend on the kind of device."""
        defaults = asdict(TrainOptions())
        recipe = fast_recipe(self._params, on_gpu)._asdict() if self.recipe == FAST else {}
        if recipe and _is_fine_tuning({**self._stored_run, **self._flags}):
            recipe["warmup_steps"] = FINE_TUNING_WARMUP_STEPS
        demo = _DEMO_OPTIONS if self._flags.get("demo") else {}
        layers = [defaults, recipe, self._preset, demo, self._stored_run, self._flags]

        values: dict[str, Any] = {}
        for layer in layers:
            values.update(layer)
        if values["optimizer"] == "muon":
            values["muon_learning_rate"] = _muon_rate({**defaults, **recipe}, layers[2:])
        if values["lr_schedule"] == "step" and not values["decay_steps"]:
            raise InputError(
                "--lr_schedule step needs --decay_steps, the steps between two decays."
            )
        return TrainOptions(**values)

    def is_chosen(self, name: str) -> bool:
        """Return whether a layer above the recipe sets this option."""
        return name in self._preset or name in self.chosen_names

    @property
    def chosen_names(self) -> set[str]:
        """The options that were chosen for this run, and so do not follow its batch.

        Those in a preset's "fast" are not among them: they stand in for the recipe's.
        """
        demo = _DEMO_OPTIONS if self._flags.get("demo") else {}
        names = {*self._preset_common, *demo, *self._stored_run, *self._flags}
        return names | {"muon_learning_rate"} if "learning_rate" in names else names

    def tuned_step(self, on_gpu: bool = False) -> tuple[int, int]:
        """Return the `batch_size` and `sample_size` that the other defaults are tuned for."""
        tuned = {**fast_recipe(self._params, on_gpu)._asdict(), **self._preset}
        return tuned["batch_size"], tuned["sample_size"]

    def has_new_budget(self, options: TrainOptions) -> bool:
        planned = self.stored.get("time_budget") if "num_steps" in self.stored else None
        return options.time_budget not in (0, planned)

    def print_changes(self, options: TrainOptions) -> None:
        for name, value in asdict(options).items():
            before = self._before.get(name, getattr(TrainOptions, name))
            if self._before and before != value:
                log.info(f"Changing --{name} from {before} to {value}")


def _is_fine_tuning(options: Mapping[str, Any]) -> bool:
    return bool(options.get("restore_from")) and not options.get("new_speakers_only")


def _file_options(chosen: ChosenParams) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Return the options in "training": those for all recipes, and those of each recipe alone."""
    common = dict(chosen.params.training)
    by_recipe = {recipe: common.pop(recipe, {}) for recipe in _SECTIONS}
    for recipe, options in by_recipe.items():
        if not isinstance(options, Mapping):
            raise InputError(
                f'{chosen.source}: "{recipe}" in "training" must be an object of flags.'
            )
    for name in (*PATH_OPTIONS, "demo"):
        # Such a file may come from anyone, so it does not choose what is read or written.
        if any(name in options for options in (common, *by_recipe.values())):
            raise InputError(
                f'{chosen.source}: "training" cannot set "{name}". Give it as --{name}.'
            )
    check = partial(check_options, TrainOptions, source=chosen.source)
    return check(common), {recipe: check(options) for recipe, options in by_recipe.items()}


def _choose_recipe(
    flags: Mapping[str, Any], file: Mapping[str, Any], has_classic_weights: bool
) -> tuple[str, str]:
    """Return a new run's recipe, and the reason for it."""
    if "recipe" in flags:
        return flags["recipe"], "as --recipe asks"
    if "recipe" in file:
        return file["recipe"], "as the model's parameters say"
    if has_classic_weights:
        return CLASSIC, "as the weights come from a classic checkpoint"
    return FAST, "the default"


def _fit_for_recipe(file: dict[str, Any], recipe: str, is_told: bool) -> dict[str, Any]:
    """Drop a file's values that were chosen for the classic optimiser, if the run is fast."""
    kept = without_recipe_options(file) if (file.get("recipe"), recipe) == (CLASSIC, FAST) else file
    if kept != file and is_told:
        log.info(
            f"The fast recipe replaces the parameters' {listing(sorted(file.keys() - kept))}, "
            'which were chosen for the classic one. To keep them, put "recipe": "fast" beside them.'
        )
    return kept


def _still_valid(stored: Mapping[str, Any], flags: Mapping[str, Any], recipe: str) -> dict:
    """Drop the stored options that another recipe or another split leaves behind."""
    kept = dict(stored)
    if stored and recipe != stored["recipe"]:
        kept = without_recipe_options(kept)
        if "num_steps" in stored:
            kept["num_steps"] = stored["num_steps"]  # The recipe's may have passed already.
    if flags.get("validation_split", kept.get("validation_split")) != kept.get("validation_split"):
        kept.pop("splits_by_name", None)
    return kept


def _muon_rate(base: Mapping[str, Any], layers: Sequence[Mapping[str, Any]]) -> float:
    """Return Muon's peak rate. A layer that sets `learning_rate` alone scales this with it."""
    rate, muon_rate = base["learning_rate"], base["muon_learning_rate"]
    for layer in layers:
        below = (rate, muon_rate) if rate else (base["learning_rate"], base["muon_learning_rate"])
        factor = layer.get("learning_rate", below[0]) / below[0]
        if factor != 1:
            muon_rate = float(f"{factor * below[1]:.6g}")
        rate = layer.get("learning_rate", rate)
        muon_rate = layer.get("muon_learning_rate", muon_rate)
    return muon_rate


def refuse_mistyped_options(chosen: ChosenParams) -> None:
    training = chosen.params.training
    nested = [training[recipe] for recipe in _SECTIONS if isinstance(training.get(recipe), Mapping)]
    known = (*declared_in(TrainOptions), *_SECTIONS)
    refuse_typos(itertools.chain(training, *nested), known, chosen.source)
