"""A run's options: the defaults, what the run stored, and what the command line gave."""

from __future__ import annotations

import logging
from dataclasses import asdict, dataclass, fields
from typing import Any, Mapping

from wavenet.corpus.dataset import DataOptions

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


def merge_options(given: Mapping[str, Any], stored: Mapping[str, Any] | None) -> TrainOptions:
    """`given` holds only the flags that were typed. Each change to a stored option is printed."""
    defaults = asdict(TrainOptions())
    base = {**defaults, **(_DEMO_DEFAULTS if given.get("demo") else {}), **(stored or {})}
    values = {field.name: given.get(field.name, base[field.name]) for field in fields(TrainOptions)}
    for pair in _ALTERNATIVES:
        for chosen, other in (pair, pair[::-1]):
            if given.get(chosen) and other not in given:
                values[other] = defaults[other]
    for name, value in values.items():
        if stored is not None and value != base[name]:
            log.info(f"Changing --{name} from {base[name]} to {value}")
    return TrainOptions(**values)
