"""From a path to a `Sampler`."""

from __future__ import annotations

from typing import Mapping

from wavenet.config import checks
from wavenet.config.params_file import GivenParams
from wavenet.config.settings import PathLike
from wavenet.errors import InputError, WaveNetError
from wavenet.generation.sampler import Sampler
from wavenet.runs.stored_model import read_model
from wavenet.tasks import sampler_of


def load(
    checkpoint: PathLike,
    params: GivenParams | None = None,
    precision: str = "float32",
    averaged: bool = True,
) -> Sampler:
    """Load a run directory, a checkpoint's prefix or file, or an exported or packaged model.

    `params` is a parameter file, a preset's name or a mapping. Only a classic checkpoint with
    no `wavenet_params.json` beside it needs one. `precision` is "float32" or "fast".
    With `averaged`, the moving average of the weights is used if the run kept one.
    """
    checkpoint = checks.path(checkpoint, "checkpoint")
    if params is not None and not isinstance(params, Mapping):
        params = checks.path(params, "params")
    averaged = checks.boolean(averaged, "averaged")
    try:
        return sampler_of(read_model(checkpoint, params, averaged), precision)
    except WaveNetError as error:
        error.argument_names = {"wavenet_params": "params"}
        raise
    except OSError as error:
        raise InputError(f"cannot read {checkpoint}: {error.strerror}. Check the path.") from error
