"""Reading a model from a checkpoint or an exported file, with the parameters that go with it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from wavenet import exported
from wavenet.architecture import Architecture, fit_architecture
from wavenet.config import ChosenParams, choose_params
from wavenet.errors import InputError
from wavenet.run_directory import RunDirectory, find_checkpoint
from wavenet.speakers import Speakers


@dataclass(frozen=True)
class StoredModel:
    path: Path
    tensors: Mapping[str, np.ndarray]  # The weights, and any optimiser state and position.
    architecture: Architecture
    params_source: str
    speakers: Speakers | None

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: self.tensors[name] for name in self.architecture.shapes}


def read_model(
    given: str | os.PathLike, params: str | os.PathLike | Mapping[str, Any] | None = None
) -> StoredModel:
    path = Path(given)
    if path.suffix.lower() == exported.SUFFIX and not path.is_dir():
        model = exported.read_exported(path)
        chosen = choose_params(params, ChosenParams(model.params, "the exported file"))
        return _fitted(path, model.weights, chosen, model.speaker_ids)

    prefix = find_checkpoint(path)
    run = RunDirectory(prefix.parent)
    record = run.read_record()
    chosen = choose_params(params, run.stored_params(record), run.path)
    from wavenet.checkpoint import read_tensors  # Imports TensorFlow, so it comes last.

    ids = record.speakers.ids if record and record.speakers else {}
    return _fitted(prefix, read_tensors(prefix), chosen, ids)


def _fitted(
    path: Path, tensors: Mapping[str, np.ndarray], chosen: ChosenParams, ids: dict[str, int]
) -> StoredModel:
    try:
        architecture = fit_architecture(chosen.params, {k: np.shape(v) for k, v in tensors.items()})
    except ValueError as error:
        raise InputError(
            f"{path} does not fit the parameters from {chosen.source}: {error}. "
            "Give the file that it was trained with as --wavenet_params."
        ) from error
    rows, speakers = architecture.gc_cardinality, None
    if rows:
        # A run's record also lists the speakers who joined after this checkpoint.
        speakers = Speakers({label: row for label, row in ids.items() if row < rows}, rows)
    return StoredModel(path, tensors, architecture, chosen.source, speakers)
