"""From a path to a `Sampler`."""

from __future__ import annotations

import os
from typing import Any, Mapping

from wavenet.sampling.sampler import Sampler
from wavenet.storage.stored_model import read_model


def load(
    checkpoint: str | os.PathLike,
    params: str | os.PathLike | Mapping[str, Any] | None = None,
    precision: str = "float32",
    averaged: bool = True,
) -> Sampler:
    """Load a run directory, a checkpoint's prefix or file, or an exported or packaged model.

    `params` is a parameter file, a preset's name or a mapping. Only a classic checkpoint with
    no `wavenet_params.json` beside it needs one. `precision` is "float32" or "fast".
    With `averaged`, the moving average of the weights is used if the run kept one.
    """
    return Sampler.of(read_model(checkpoint, params, averaged), precision)
