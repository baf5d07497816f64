"""Which audio a model is scored on, and whether it was trained on any of it."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from typing import Any, Mapping, Sequence

from wavenet.config.settings import converted, options_of
from wavenet.data.corpus import Corpus
from wavenet.data.dataset import load_dataset, load_held_out, load_like, why_nothing_is_held_out
from wavenet.data.identity import CorpusSummary, overlapping
from wavenet.data.options import CorpusOptions, DataOptions
from wavenet.data.splitting import unheard_part
from wavenet.errors import InputError, listing, printable
from wavenet.runs.exported import READING_OPTIONS
from wavenet.runs.stored_model import StoredModel
from wavenet.runs.trained_on import data_options_of

log = logging.getLogger(__name__)


def holds_audio_out(model: StoredModel) -> bool:
    options = model.record.options if model.record else {}
    return bool(options.get("validation_dir") or options.get("validation_split"))


def first_with_held_out_audio(models: Sequence[StoredModel]) -> StoredModel:
    for model in models:
        if holds_audio_out(model):
            return model
    raise InputError(
        f"{models[0].path} has no held-out audio of its own. Give the audio to score as "
        "--data_dir, best some that was not trained on."
    )


def samples_that_the_runs_scored(models: Sequence[StoredModel]) -> int:
    """Their `validation_samples`, so that each gets its own figure. 0, for all, if they differ."""
    records = [model.record for model in models if model.record and holds_audio_out(model)]
    values = {record.options.get("validation_samples") for record in records}
    most = values.pop() if len(values) == 1 else 0
    return most if isinstance(most, int) else 0


def given_audio(model: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """`data_dir`, trimmed and scaled as in the model's training unless `given` says otherwise."""
    trained = _data_options(model, given)
    inherited = [*READING_OPTIONS, "speaker_pattern"]
    values = {key: getattr(trained, key) for key in inherited}
    values.update({key: given[key] for key in options_of(CorpusOptions) if key in given})
    return load_held_out(CorpusOptions(**values), model.architecture.params, model.speakers)


def held_out_audio(model: StoredModel, owner: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """What the run of `owner` held out, read for `model`."""
    record = owner.record
    assert record is not None
    options = _data_options(owner, given if model is owner else _only_the_cache(given))
    folder = options.validation_dir or options.data_dir
    if not os.path.exists(folder):
        raise InputError(
            f"{owner.path} held out audio from {folder}, which is not there any more. Give the "
            "audio to score as --data_dir."
        )
    corpus = _own_held_out(owner, options)
    if model is not owner:
        options = _data_options(owner, given)
        params = model.architecture.params
        if params.local_condition != owner.architecture.params.local_condition:
            options = replace(
                options, features_dir=given.get("features_dir"), mel_format=given.get("mel_format")
            )
        corpus = load_like(corpus, options, params, model.speakers)
    log.info(f"Held-out audio of {owner.path.parent}: {corpus.describe()}")

    stored = record.held_out_data if model is owner else None
    if stored is not None and stored.digest != CorpusSummary.of(corpus).digest:
        log.warning(
            f"the held-out audio of {owner.path.parent} is not what it was in training, when it "
            f"was {stored.describe()}. The loss will differ from the run's own."
        )
    return corpus


def _own_held_out(owner: StoredModel, options: DataOptions) -> Corpus:
    params = owner.architecture.params
    heard = owner.trained_on() or {}
    corpus: Corpus | None
    if options.validation_dir:  # The training audio may be huge, or gone.
        moved = replace(options, data_dir=options.validation_dir)
        corpus = load_held_out(moved, params, owner.speakers)
        corpus = unheard_part(corpus, heard)
    else:
        corpus = load_dataset(options, params, owner.speakers, heard=heard).validation
    if corpus is None:
        raise InputError(
            f"{owner.path} has no held-out audio: {why_nothing_is_held_out(options, bool(heard))}"
        )
    rows = owner.record.new_rows if owner.record else ()
    return corpus.of_speakers(rows) if corpus.of_speakers(rows).recordings else corpus


def warn_if_trained_on(name: str, model: StoredModel, corpus: Corpus) -> list[str]:
    """Returns the names of those recordings."""
    heard = [each.name for each in overlapping(corpus, model.trained_on() or {})]
    if heard:
        advice = "Score other audio"
        if holds_audio_out(model):
            advice = "Leave out --data_dir to score what the run held out"
        log.warning(
            f"{printable(name)} was trained on {len(heard):,} of these {len(corpus.recordings):,} "
            f"recordings ({listing([printable(each) for each in heard], most=3)}), so its scores "
            f"look better than they are, and are not ranked. {advice}."
        )
    return heard


def _only_the_cache(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key == "cache_dir"}


def _data_options(model: StoredModel, given: Mapping[str, Any]) -> DataOptions:
    if model.run is None or model.record is None:
        stored = model.history().options
        declared = options_of(DataOptions)
        return DataOptions(
            **{
                name: converted(stored[name], declared[name], f'{model.path}: "{name}"')
                for name in (*READING_OPTIONS, "speaker_pattern")
                if stored.get(name) is not None
            }
        )
    return data_options_of(model.run, model.record, given)
