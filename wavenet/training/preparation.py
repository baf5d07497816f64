"""Everything that is settled before a graph is built, so that bad input fails quickly."""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Mapping

from wavenet.corpus.dataset import Dataset, load_dataset
from wavenet.corpus.demo import demo_corpus
from wavenet.corpus.statistics import some_frames
from wavenet.errors import InputError
from wavenet.features.checks import warn_if_unusual
from wavenet.spec.architecture import Architecture
from wavenet.spec.params_file import ChosenParams, choose_params
from wavenet.spec.speakers import Speakers
from wavenet.storage.run_directory import RECORD_FILE, RunDirectory, RunRecord, step_of
from wavenet.storage.stored_model import StoredModel, read_model
from wavenet.training.options import (
    DEMO_PRESET,
    TrainOptions,
    checked_options,
    checked_recipe,
    merge_options,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedRun:
    directory: RunDirectory
    record: RunRecord
    options: TrainOptions
    architecture: Architecture
    params_source: str
    dataset: Dataset
    first_step: int
    start_from: StoredModel | None  # Resumed, if `first_step` is past 0; else only its weights.


def prepare_run(
    directory: RunDirectory, given: Mapping[str, Any], params: str | None
) -> PreparedRun | None:
    """Returns None if the run has already finished. Writes nothing to `directory`."""
    stored, steps = directory.read_record(), directory.steps(partial=True)
    earlier = checked_options(stored.options, str(directory.path / RECORD_FILE)) if stored else None
    wanted = {**(earlier or {}), **given}
    source = directory.path if steps else wanted.get("restore_from")
    start_from = (
        None
        if source is None
        else _read_model(source, params, wanted.get("gc_channels"), not steps)
    )
    first_step = step_of(start_from.path) + 1 if steps and start_from else 0
    if start_from is not None:
        chosen = ChosenParams(start_from.architecture.params, start_from.params_source)
    else:
        # Until its first checkpoint, a run may still change its mind.
        before = directory.stored_params(stored) if params is None else None
        preset = DEMO_PRESET if wanted.get("demo") and before is None else None
        chosen = choose_params(params or preset, before, directory.path)
    recipe = checked_recipe(chosen.params.training, chosen.source)
    changed_mind = stored is not None and not steps and stored.params != chosen.params
    options = merge_options(
        given, {**(earlier or {}), **recipe} if changed_mind else earlier, recipe
    )
    if first_step >= options.num_steps:
        log.info(
            f"The run in {directory.path} has already finished {first_step:,} steps. "
            "Raise --num_steps to train on."
        )
        return None
    if start_from is not None:
        options = replace(options, gc_channels=start_from.architecture.gc_channels)
        known = start_from.speakers
    else:
        known = Speakers() if options.gc_channels else None
    if options.labels and known is None:
        raise InputError("--labels needs a model with speakers. Add --gc_channels, such as 16.")
    Architecture(chosen.params, options.gc_channels).require_sane_size()

    data_dir = demo_corpus(options.cache_path) if options.demo else options.data_dir
    dataset = load_dataset(replace(options, data_dir=str(data_dir)), chosen.params, known)
    if start_from is not None and chosen.params.has_frames:
        frames = some_frames(dataset.training)
        warn_if_unusual(frames, chosen.params, start_from.weights, str(data_dir))
    rows = dataset.speakers.cardinality if dataset.speakers else None
    architecture = Architecture(chosen.params, options.gc_channels, rows)
    architecture.require_sane_size()

    options = replace(options, data_dir=os.path.abspath(data_dir))
    record = RunRecord(chosen.params, asdict(options), dataset.speakers)
    if first_step:
        record = _carried_over(record, stored, first_step - 1, directory)
    return PreparedRun(
        directory, record, options, architecture, chosen.source, dataset, first_step, start_from
    )


def _carried_over(
    record: RunRecord, stored: RunRecord | None, resumed_step: int, directory: RunDirectory
) -> RunRecord:
    """With what still holds of the `stored` record. Without one, the checkpoints are classic."""
    if stored is None:
        return replace(record, inherited_until=resumed_step)
    sound = [step for step in directory.steps() if step <= resumed_step]
    same_pieces = all(
        stored.options.get(name) == record.options[name] for name in ("piece_size", "num_towers")
    )
    return replace(
        record,
        pieces=stored.pieces if same_pieces else None,
        best=stored.best if stored.best and stored.best.step in sound else None,
        inherited_until=min(stored.inherited_until, resumed_step),
    )


def _read_model(
    source: str | Path, params: str | None, gc_channels: int | None, averaged: bool
) -> StoredModel:
    model = read_model(source, params, averaged)
    channels = model.architecture.gc_channels
    if gc_channels not in (None, channels):
        trained = f"with {channels}" if channels else "without speakers"
        raise InputError(
            f"--gc_channels {gc_channels} would change the shape of {model.path}, which was "
            f"trained {trained}. Leave it out, or start afresh."
        )
    if channels and model.speakers is None:
        raise InputError(
            f"{model.path} is conditioned on dense vectors, which a corpus does not supply. "
            "Train it from Python, with WaveNetModel.loss."
        )
    return model
