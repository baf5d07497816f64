"""The options of whatever reads a trained model."""

from __future__ import annotations

from dataclasses import dataclass

from wavenet.config.params import MOST_REFINEMENTS
from wavenet.config.params_file import GivenParams
from wavenet.config.settings import option
from wavenet.config.values import boolean, text_value, whole


@dataclass(frozen=True)
class ModelOptions:
    wavenet_params: GivenParams | None = option(
        None, text_value, "for a checkpoint that has none beside it", classic=True
    )
    averaged: bool = option(
        True, boolean, "use the moving average of the weights, if the run kept one"
    )
    refine: int | None = option(
        None,
        whole(0, MOST_REFINEMENTS),
        "passes that match a vocoder's audio to its mels; 0 is off (default: the model's)",
        is_recent=True,
    )
