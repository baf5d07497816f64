"""A run's options: from the defaults, the parameter file, the stored run and the flags."""

from __future__ import annotations

import argparse
import logging
from dataclasses import asdict, dataclass, fields
from typing import Any, Callable, Mapping

from wavenet.corpus.dataset import DataOptions
from wavenet.errors import InputError, printable, suggestion
from wavenet.spec.values import (
    boolean,
    drops,
    duration,
    fraction,
    non_negative,
    one_of,
    path,
    positive,
    share,
    whole,
)
from wavenet.storage.stored_model import packaged_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainOptions(DataOptions):
    demo: bool = False
    restore_from: str | None = None
    num_steps: int = 100_000
    time_limit: float = 0.0
    batch_size: int = 1
    sample_size: int = 100_000
    seed: int = 0
    gc_channels: int | None = None
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    momentum: float = 0.9
    l2_regularization_strength: float = 0.0
    adam_beta2: float = 0.999
    adam_epsilon: float = 1e-4
    warmup_steps: int = 0
    lr_schedule: str = "constant"
    decay_steps: int = 0
    decay_rate: float = 0.5
    lr_drops: str = ""
    clip_norm: float = 0.0
    ema_decay: float = 0.0
    checkpoint_every: int = 50
    max_checkpoints: int = 5
    validation_samples: int = 1_000_000
    store_metadata: bool = False
    histograms: bool = False
    clip_seconds: float = 1.0
    device: str = "auto"
    num_towers: int = 1
    piece_size: int = 0
    cluster_timeout: float = 300.0


# How the text of each option's flag is checked.
KINDS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("data_dir", "labels", "features_dir", "validation_dir", "cache_dir"), path),
    **dict.fromkeys(("demo", "normalize_peak", "store_metadata", "histograms"), boolean),
    **dict.fromkeys(("sample_size", "seed", "warmup_steps", "decay_steps"), whole(0)),
    **dict.fromkeys(("max_checkpoints", "validation_samples", "piece_size"), whole(0)),
    **dict.fromkeys(("num_steps", "checkpoint_every"), whole(1)),
    **dict.fromkeys(("validation_split", "momentum", "adam_beta2", "ema_decay"), fraction),
    **dict.fromkeys(("silence_threshold", "learning_rate", "clip_seconds"), non_negative),
    **dict.fromkeys(("l2_regularization_strength", "clip_norm"), non_negative),
    **dict.fromkeys(("time_limit", "cluster_timeout"), duration),
    "restore_from": lambda text: text if packaged_model(text) else path(text),
    "batch_size": whole(1, 65_536),
    "gc_channels": whole(1, 16_384),
    "optimizer": one_of("adam", "sgd", "rmsprop"),
    "adam_epsilon": positive,
    "lr_schedule": one_of("constant", "cosine", "step"),
    "decay_rate": share,
    "lr_drops": drops,
    "device": one_of("auto", "cpu", "gpu"),
    "num_towers": whole(1, 256),
}
# A parameter file may come from anyone, so it does not choose what is read or written.
_NOT_IN_A_RECIPE = ("demo", "restore_from", *(name for name in KINDS if KINDS[name] is path))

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
# Giving one flag of a pair takes back the other's stored value.
_ALTERNATIVES = (("validation_dir", "validation_split"), ("data_dir", "demo"))


def checked_options(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Options from a JSON file, held to the rules of their flags."""
    checked: dict[str, Any] = {}
    for name, value in values.items():
        if name not in KINDS:
            hint = suggestion(name, KINDS)
            log.warning(f'{source}: ignoring the unknown option "{printable(name)}".{hint}')
        elif value is None and getattr(TrainOptions, name) is None:
            checked[name] = None
        else:
            try:
                checked[name] = KINDS[name](str(value))
            except argparse.ArgumentTypeError as error:
                raise InputError(f'{source}: "{name}" {error}.') from error
    return checked


def checked_recipe(values: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The "training" object of a parameter file."""
    for name in _NOT_IN_A_RECIPE:
        if name in values:
            raise InputError(f'{source}: "training" cannot set "{name}". Give it as --{name}.')
    return checked_options(values, source)


def merge_options(
    given: Mapping[str, Any], stored: Mapping[str, Any] | None, recipe: Mapping[str, Any]
) -> TrainOptions:
    """`given` holds only the flags that were typed. Each change to a stored option is printed."""
    defaults = asdict(TrainOptions())
    base = {**defaults, **recipe, **(_DEMO_DEFAULTS if given.get("demo") else {}), **(stored or {})}
    values = {field.name: given.get(field.name, base[field.name]) for field in fields(TrainOptions)}
    for pair in _ALTERNATIVES:
        for chosen, other in (pair, pair[::-1]):
            if given.get(chosen) and other not in given:
                values[other] = defaults[other]
    for name, value in values.items():
        if stored is not None and value != base[name]:
            log.info(f"Changing --{name} from {base[name]} to {value}")
    if values["lr_schedule"] == "step" and not values["decay_steps"]:
        raise InputError("--lr_schedule step needs --decay_steps, the steps between two decays.")
    return TrainOptions(**values)
