"""From a path to a `Sampler`."""

from __future__ import annotations

import os
from typing import Any, Mapping

from wavenet.errors import InputError
from wavenet.sampling.sampler import Sampler


def load(
    checkpoint: str | os.PathLike,
    params: str | os.PathLike | Mapping[str, Any] | None = None,
    precision: str = "float32",
) -> Sampler:
    """Load a run directory, a checkpoint's prefix, or one of its files.

    `params` is a parameter file, a preset's name or a mapping. Only a classic checkpoint with
    no `wavenet_params.json` beside it needs one.
    """
    from wavenet.checkpoint import read_model

    if precision != "float32":
        raise InputError(f"precision must be 'float32', not {precision!r}.")
    model = read_model(checkpoint, params)
    return Sampler(model.architecture, model.weights, model.speakers)
