"""The audio of a stored run: how it was read, and which of it the run has heard."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, Mapping

from wavenet.config.settings import converted, options_of
from wavenet.data.dataset import load_dataset
from wavenet.data.demo import demo_corpus
from wavenet.data.identity import Spans, spans_from_json, spans_of
from wavenet.data.options import DataOptions
from wavenet.errors import InputError
from wavenet.runs.directory import RECORD_FILE, TRAINED_ON_FILE, RunDirectory, RunRecord
from wavenet.system.files import read_json_object

_MOST_MEBIBYTES = 1024


def read_trained_on(run: RunDirectory, record: RunRecord) -> Spans | None:
    """For a checkpoint from before version 3: from its run's list, or else from its corpus."""
    with suppress(InputError, TypeError, ValueError):
        return spans_from_json(read_json_object(run.path / TRAINED_ON_FILE, _MOST_MEBIBYTES))
    with suppress(InputError):
        # It trained on all of --data_dir, even where that held --validation_dir.
        options = replace(data_options_of(run, record, {}), validation_dir=None)
        return spans_of(load_dataset(options, record.params, None).training)
    return None


def data_options_of(run: RunDirectory, record: RunRecord, given: Mapping[str, Any]) -> DataOptions:
    """How the run reads its audio, but for the options that are `given`."""
    declarations = options_of(DataOptions)
    values = {
        name: converted(value, declarations[name], f'{run.path / RECORD_FILE}: "{name}"')
        for name, value in record.options.items()
        if name in declarations and value is not None
    }
    if "labels" in given or "speaker_pattern" in given:
        values.update(labels=None, label_columns=None, speaker_pattern=None)
    options = DataOptions(**{**values, **{k: v for k, v in given.items() if k in declarations}})
    if record.options.get("demo") and "data_dir" not in given:
        return replace(options, data_dir=demo_corpus(options.cache_path))
    return options
