"""A run's options come from the defaults, the parameter file, the stored run and the flags."""

from __future__ import annotations

import logging
from dataclasses import asdict
from typing import Any, Mapping

from wavenet.errors import InputError, printable, suggestion
from wavenet.spec.options import converted, options_of
from wavenet.spec.values import path
from wavenet.training.options import TrainOptions

log = logging.getLogger(__name__)

DEMO_PRESET = "demo"
_DEMO_DEFAULTS = {
    "num_steps": 1_500,
    "batch_size": 6,
    "sample_size": 1_000,
    "gc_channels": 8,
    "learning_rate": 3e-3,
    "checkpoint_every": 250,
    "validation_split": 0.1,
}
# Giving a flag takes back the stored value of its alternatives.
_ALTERNATIVES_OF = {
    "validation_dir": ["validation_split"],
    "validation_split": ["validation_dir"],
    "data_dir": ["demo"],
    "demo": ["data_dir"],
    "labels": ["speaker_pattern"],
    "speaker_pattern": ["labels", "label_columns"],
}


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


def checked_file_defaults(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The "training" object of a parameter file."""
    for name, declaration in options_of(TrainOptions).items():
        # Such a file may come from anyone, so it does not choose what is read or written.
        names_a_path = declaration.convert is path or name in ("demo", "restore_from")
        if names_a_path and name in values:
            raise InputError(f'{source}: "training" cannot set "{name}". Give it as --{name}.')
    return checked_options(values, source)


def merge_options(
    given: Mapping[str, Any], stored: Mapping[str, Any] | None, file_defaults: Mapping[str, Any]
) -> TrainOptions:
    """`given` holds only the flags that were typed. Each change to a stored option is printed."""
    defaults = asdict(TrainOptions())
    demo_defaults = _DEMO_DEFAULTS if given.get("demo") else {}
    before = {**defaults, **file_defaults, **demo_defaults, **(stored or {})}
    values = {**before, **given}
    for name, alternatives in _ALTERNATIVES_OF.items():
        if given.get(name):
            values.update({other: defaults[other] for other in alternatives if other not in given})
    if stored is not None:
        for name, value in values.items():
            if value != before[name]:
                log.info(f"Changing --{name} from {before[name]} to {value}")
    if values["lr_schedule"] == "step" and not values["decay_steps"]:
        raise InputError("--lr_schedule step needs --decay_steps, the steps between two decays.")
    return TrainOptions(**values)
