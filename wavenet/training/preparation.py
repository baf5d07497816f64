"""Everything that is settled before a graph is built, so that bad input fails quickly."""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Mapping

from wavenet.architecture import Architecture
from wavenet.config import ChosenParams, choose_params
from wavenet.corpus.dataset import Dataset, load_dataset
from wavenet.corpus.demo import demo_corpus
from wavenet.errors import InputError
from wavenet.run_directory import RunDirectory, RunRecord
from wavenet.speakers import Speakers
from wavenet.stored_model import StoredModel, read_model
from wavenet.training.options import DEMO_PRESET, TrainOptions, merge_options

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
    stored, steps = directory.read_record(), directory.steps()
    options = merge_options(given, stored.options if stored else None)
    first_step = steps[-1] + 1 if steps else 0
    source = directory.prefix(steps[-1]) if steps else options.restore_from
    if steps and stored and params is not None:
        choose_params(params, directory.stored_params(stored))  # Raises if they contradict.
    if steps and stored and options.gc_channels != stored.options.get("gc_channels"):
        raise InputError(
            _other_width(options.gc_channels, stored.options.get("gc_channels"), source)
        )
    if first_step >= options.num_steps:
        log.info(
            f"The run in {directory.path} has already finished {first_step:,} steps. "
            "Raise --num_steps to train on."
        )
        return None

    if source is not None:
        start_from = _read_model(source, params, options)
        chosen = ChosenParams(start_from.architecture.params, start_from.params_source)
        options = replace(options, gc_channels=start_from.architecture.gc_channels)
        known = start_from.speakers
    else:
        start_from = None
        # Until its first checkpoint, a run may still change its mind.
        earlier = directory.stored_params(stored) if params is None else None
        preset = DEMO_PRESET if options.demo and earlier is None else None
        chosen = choose_params(params or preset, earlier)
        known = Speakers() if options.gc_channels else None
    if options.labels and known is None:
        raise InputError("--labels needs a model with speakers. Add --gc_channels, such as 16.")
    Architecture(chosen.params, options.gc_channels).require_sane_size()

    data_dir = demo_corpus(options.cache_path) if options.demo else options.data_dir
    dataset = load_dataset(
        replace(options, data_dir=str(data_dir)), chosen.params.sample_rate, known
    )
    rows = dataset.speakers.cardinality if dataset.speakers else None
    architecture = Architecture(chosen.params, options.gc_channels, rows)
    architecture.require_sane_size()

    options = replace(options, data_dir=os.path.abspath(data_dir))
    record = RunRecord(chosen.params, asdict(options), dataset.speakers)
    if stored is None:
        record = replace(record, inherited_until=first_step - 1)
    elif steps:
        same_pieces = all(
            stored.options.get(name) == getattr(options, name)
            for name in ("piece_size", "num_towers")
        )
        record = replace(
            record,
            pieces=stored.pieces if same_pieces else None,
            best=stored.best if stored.best and stored.best.step in steps else None,
            inherited_until=stored.inherited_until,
        )
    return PreparedRun(
        directory, record, options, architecture, chosen.source, dataset, first_step, start_from
    )


def _read_model(source: str | Path, params: str | None, options: TrainOptions) -> StoredModel:
    model = read_model(source, params)
    channels = model.architecture.gc_channels
    if options.gc_channels not in (None, channels):
        raise InputError(_other_width(options.gc_channels, channels, model.path))
    if channels and model.speakers is None:
        raise InputError(
            f"{model.path} is conditioned on dense vectors, which a corpus does not supply. "
            "Train it from Python, with WaveNetModel.loss."
        )
    return model


def _other_width(given: int | None, stored: int | None, source: object) -> str:
    return (
        f"--gc_channels {given} would change the shape of {source}, which was trained "
        f"{f'with {stored}' if stored else 'without speakers'}. Leave it out, or start afresh."
    )
