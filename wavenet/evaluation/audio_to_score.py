"""Which audio a model is scored on, and whether it was trained on any of it."""

from __future__ import annotations

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from wavenet.corpus.dataset import load_held_out, load_own_held_out, load_own_training_audio
from wavenet.corpus.demo import demo_corpus
from wavenet.corpus.options import CorpusOptions, DataOptions
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.spans import Spans, overlapping, spans_of
from wavenet.corpus.summary import CorpusSummary
from wavenet.errors import InputError, listing, printable
from wavenet.spec.options import options_of
from wavenet.storage.run_directory import RECORD_FILE
from wavenet.storage.stored_model import StoredModel
from wavenet.storage.trained_on import read_trained_on
from wavenet.training.option_sources import checked_options

log = logging.getLogger(__name__)


def holds_audio_out(model: StoredModel) -> bool:
    options = _stored_options(model)
    return bool(options.get("validation_dir") or options.get("validation_split"))


def first_with_held_out_audio(models: Sequence[StoredModel]) -> StoredModel:
    for model in models:
        if holds_audio_out(model):
            return model
    raise InputError(
        f"{models[0].path} has no held-out audio of its own: only a run with --validation_split or "
        "--validation_dir has. Give the audio to score as --data_dir, best some that was not "
        "trained on."
    )


def given_audio(model: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """`data_dir`, trimmed and scaled as in the model's training unless `given` says otherwise."""
    trained = _stored_options(model)
    inherited = ["silence_threshold", "normalize_peak"]
    if "labels" not in given:
        inherited.append("speaker_pattern")
    values = {key: trained[key] for key in inherited if key in trained}
    values.update({key: given[key] for key in options_of(CorpusOptions) if key in given})
    return load_held_out(CorpusOptions(**values), model.architecture.params, model.speakers)


def held_out_audio(model: StoredModel, owner: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """What the run of `owner` held out, read for `model`."""
    params = model.architecture.params
    options = _data_options(owner, given)
    if params.local_condition != owner.architecture.params.local_condition:
        options = replace(
            options, features_dir=given.get("features_dir"), mel_format=given.get("mel_format")
        )
    folder = options.validation_dir or options.data_dir
    if not os.path.exists(folder):
        raise InputError(
            f"{owner.path} held out audio from {folder}, which is not there any more. Give the "
            "audio to score as --data_dir."
        )
    corpus = load_own_held_out(options, params, model.speakers)
    record = owner.record
    if record is not None and record.new_rows:
        owners = corpus
        if model is not owner:  # Its rows may be other speakers'.
            owners = load_own_held_out(options, owner.architecture.params, owner.speakers)
        names = {each.name for each in owners.of_speakers(record.new_rows).recordings}
        corpus = replace(
            corpus,
            recordings=[r for r in corpus.recordings if r.name in names] or corpus.recordings,
        )
    log.info(f"Held-out audio of {owner.path.parent}: {corpus.describe()}")

    stored = record.held_out_data if record and model is owner else None
    if stored is not None and stored.digest != CorpusSummary.of(corpus).digest:
        log.warning(
            f"the held-out audio of {owner.path.parent} is not what it was in training, when it "
            f"was {stored.describe()}. The loss will differ from the run's own."
        )
    return corpus


def warn_if_trained_on(name: str, model: StoredModel, corpus: Corpus) -> list[str]:
    """Returns the names of those recordings."""
    heard = [each.name for each in overlapping(corpus, _trained_on(model, corpus))]
    if heard:
        advice = "Score other audio"
        if holds_audio_out(model):
            advice = "Leave out --data_dir to score what the run held out"
        log.warning(
            f"{printable(name)} was trained on {len(heard):,} of these {len(corpus.recordings):,} "
            f"recordings ({listing([printable(each) for each in heard], most=3)}), so its scores "
            f"will look better than they are. {advice}."
        )
    return heard


def _trained_on(model: StoredModel, scored: Corpus) -> Spans:
    stored = read_trained_on(model.run) if model.run else None
    if stored is not None or not _stored_options(model).get("data_dir"):
        return stored or {}
    # An earlier release kept no list. Its corpus may be huge, and is read only if it is in play.
    options = _data_options(model, {"cache_dir": scored.cache.folder.parent})
    root = Path(os.path.realpath(options.data_dir))
    paths = (Path(each.path) for each in scored.recordings)
    if any(path == root or root in path.parents for path in paths):
        with suppress(InputError):
            return spans_of(load_own_training_audio(options, model.architecture.params))
    return {}


def _stored_options(model: StoredModel) -> dict[str, Any]:
    record = model.record
    return checked_options(record.options, str(model.path.parent / RECORD_FILE)) if record else {}


def _data_options(model: StoredModel, given: Mapping[str, Any]) -> DataOptions:
    stored = _stored_options(model)
    if "labels" in given or "speaker_pattern" in given:
        stored.update(labels=None, label_columns=None, speaker_pattern=None)
    values = {**stored, **given}
    options = DataOptions(
        **{name: values[name] for name in options_of(DataOptions) if name in values}
    )
    return (
        replace(options, data_dir=demo_corpus(options.cache_path))
        if stored.get("demo")
        else options
    )
