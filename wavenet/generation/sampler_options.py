"""The options of whatever generates from a trained model."""

from __future__ import annotations

from dataclasses import dataclass

from wavenet.config.settings import option
from wavenet.config.values import non_negative, one_of
from wavenet.runs.options import ModelOptions

PRECISIONS = ("float32", "fast")


@dataclass(frozen=True)
class SamplerOptions(ModelOptions):
    precision: str = option(
        "float32", one_of(*PRECISIONS), "float32, or fast for 8-bit weights", metavar="NAME"
    )
    temperature: float = option(
        1.0, non_negative, "under 1 is quieter, down to silence; 0 is greedy", classic=True
    )
