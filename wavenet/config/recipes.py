"""Recipes: sets of defaults for the other options. docs/performance.md has the evidence."""

from __future__ import annotations

import math
from typing import Any, Mapping, NamedTuple

from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.system.arrays import round_up

CLASSIC = "classic"
FAST = "fast"
RECIPES = (CLASSIC, FAST)

# A fresh optimiser's first steps at the full rate would undo much of a trained model.
FINE_TUNING_WARMUP_STEPS = 50

_TUNED_PARAMETERS = 240_000  # The rates were tuned on the `small` preset.


class FastRecipe(NamedTuple):
    """The options that it sets, under their own names."""

    num_steps: int
    sample_size: int
    short_context_steps: int
    learning_rate: float
    muon_learning_rate: float
    clip_norm: float
    validation_samples: int
    # Neighbouring samples teach much the same thing, so several short chunks beat a long one.
    batch_size: int = 6
    optimizer: str = "muon"
    momentum: float = 0.85
    muon_weight_decay: float = 0.05
    adam_beta2: float = 0.98
    adam_epsilon: float = 1e-8
    smooth_codes: bool = True
    whole_context_every: int = 10
    ema_decay: float = 0.999
    warmup_steps: int = 0
    lr_schedule: str = "anytime"
    checkpoint_every: int = 0
    stop_overfitting: bool = True


def without_recipe_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the fast recipe has no value for."""
    return {name: value for name, value in options.items() if name not in FastRecipe._fields}


def fast_recipe(params: ModelParams, on_gpu: bool) -> FastRecipe:
    """Return the recipe for a model at its tuned batch. `width.py` fits that to a machine."""
    # Without the speakers, whose number says nothing of the network.
    parameters = Architecture(params).parameter_count
    context = params.receptive_field
    if on_gpu:
        # A card can afford the whole context, and a far longer run.
        sample_size = max(context, 2_048)
        steps = round_up(int(120 * math.sqrt(parameters)), 1_000)
    else:
        sample_size = max(int(12 * math.sqrt(context)), 384)
        steps = round_up(int(2.6 * math.sqrt(parameters)), 100)
    # A step of the same size in each weight moves a wider layer's output further.
    rate_factor = min((_TUNED_PARAMETERS / parameters) ** 0.25, 1)
    return FastRecipe(
        num_steps=steps,
        sample_size=round_up(sample_size, 128),
        short_context_steps=0 if on_gpu or params.has_frames or params.predicts_mels else steps,
        learning_rate=round(0.008 * rate_factor, 4),
        muon_learning_rate=round(0.02 * rate_factor, 4),
        # A softmax bounds the gradient of a surprising sample, and a density does not.
        clip_norm=1.0 if params.head.is_continuous else 0.0,
        validation_samples=1_000_000 if on_gpu else 100_000,
    )
