"""Reading a model from a checkpoint or an exported file, with the parameters that go with it."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Mapping

import numpy as np

from wavenet.errors import InputError
from wavenet.runtime.files import read_json_object
from wavenet.spec.architecture import AVERAGE, Architecture, fit_architecture
from wavenet.spec.params_file import ChosenParams, GivenParams, choose_params
from wavenet.spec.speakers import Speakers
from wavenet.storage import exported
from wavenet.storage.history import History, history_of
from wavenet.storage.run_directory import RunDirectory, RunRecord, find_checkpoint
from wavenet.storage.weight_names import require_all_used, with_classic_names

_PACKAGED = Path(__file__).parents[1] / "pretrained"


@dataclass(frozen=True)
class StoredModel:
    path: Path
    tensors: Mapping[str, np.ndarray]  # The weights, and any optimiser state and position.
    architecture: Architecture
    params_source: str
    params_file: Path | None
    speakers: Speakers | None
    averaged: bool  # Whether `weights` are the moving average.
    record: RunRecord | None = None  # Of its run, if that has one.
    exported_history: History | None = None

    @property
    def weights(self) -> dict[str, np.ndarray]:
        if self.averaged:
            return self.architecture.unflatten(self.tensors[AVERAGE])
        return {name: self.tensors[name] for name in self.architecture.shapes}

    @property
    def run(self) -> RunDirectory | None:
        """The folder of a checkpoint. An exported model has none."""
        return None if _is_export(self.path) else RunDirectory(self.path.parent)

    def history(self) -> History:
        if self.run is not None:
            return history_of(self.run, self.record, self.path, self.averaged)
        if self.path.parent == _PACKAGED:
            return History.from_json(read_json_object(self.path.with_suffix(".json")))
        return self.exported_history or History()

    @property
    def files(self) -> list[Path]:
        """All that it was read from, and the rest of its run."""
        files = [self.path, self.params_file] if self.params_file else [self.path]
        if self.run is not None:
            files += self.run.files()
            for part in ("index", "data-*"):  # Its name may not be like a run's.
                files += self.run.path.glob(f"{glob.escape(self.path.name)}.{part}")
        return files

    def describe(self) -> str:
        average = " (the moving average)" if self.averaged else ""
        return f"Model {self.path}{average}, with parameters from {self.params_source}"


def _is_export(path: Path) -> bool:
    return path.suffix.lower() == exported.SUFFIX and not path.is_dir()


def packaged_model(name: str | os.PathLike) -> Path | None:
    """A run of that name goes first. A folder of recordings, which is likelier, does not."""
    path = _PACKAGED / f"{os.fspath(name)}{exported.SUFFIX}"
    is_packaged = path in _PACKAGED.glob("*") and os.fspath(name) == path.stem
    return path if is_packaged and not RunDirectory(Path(name)).steps(partial=True) else None


def read_model(
    given: str | os.PathLike,
    params: GivenParams | ChosenParams | None = None,
    averaged: bool = True,
) -> StoredModel:
    """With `averaged`, the weights are their moving average, if the checkpoint has one."""
    path = packaged_model(given) or Path(given)
    if _is_export(path):
        model = exported.read_exported(path)
        chosen = choose_params(params, ChosenParams(model.params, "the exported file"))
        stored = _fitted(path, model.weights, chosen, model.speakers, averaged=False)
        return replace(stored, exported_history=model.history)

    found = find_checkpoint(path)
    run = RunDirectory(found if found.is_dir() else found.parent)
    record = run.read_record()
    chosen = choose_params(params, run.stored_params(record), run.path)
    from wavenet.storage import checkpoint  # Imports TensorFlow, so it comes last.

    try:
        if found == run.path:
            prefix, tensors = checkpoint.read_newest(run)
        else:
            prefix = found
            tensors = checkpoint.read_tensors(found)
    except checkpoint.DamagedCheckpoint:
        if find_checkpoint(path) == found:
            raise
        return read_model(given, params, averaged)  # A live run has replaced its best.
    stored = _fitted(prefix, tensors, chosen, (record and record.speakers) or Speakers(), averaged)
    return replace(stored, record=record)


def _fitted(
    path: Path,
    tensors: Mapping[str, np.ndarray],
    chosen: ChosenParams,
    known: Speakers,
    averaged: bool,
) -> StoredModel:
    tensors = with_classic_names(tensors)
    try:
        architecture = fit_architecture(chosen.params, {k: np.shape(v) for k, v in tensors.items()})
    except ValueError as error:
        raise InputError(
            f"{path} does not fit the parameters from {chosen.source}: {error}. "
            "Give the file that it was trained with as --wavenet_params."
        ) from error
    if AVERAGE in tensors and np.shape(tensors[AVERAGE]) != (architecture.parameter_count,):
        raise InputError(f"{path} has an average that does not fit its weights. Use another.")
    require_all_used(path, tensors, architecture)
    rows = architecture.gc_cardinality
    speakers = None
    if rows:
        # A run's record also lists the speakers who joined after this checkpoint.
        ids = {label: row for label, row in known.ids.items() if row < rows}
        speakers = Speakers(ids, rows, min(known.classic_rows, rows))
    return StoredModel(
        path=path,
        tensors=tensors,
        architecture=architecture,
        params_source=chosen.source,
        params_file=chosen.file,
        speakers=speakers,
        averaged=averaged and AVERAGE in tensors,
    )
