"""Which audio a model is scored on, and whether it was trained on any of it."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from typing import Any, Mapping, Sequence

from wavenet.config.options import CorpusOptions, DataOptions
from wavenet.config.settings import declared_in
from wavenet.data.corpus import Corpus
from wavenet.data.dataset import label_held_out, load_corpus, load_dataset, why_nothing_is_held_out
from wavenet.data.identity import CorpusSummary, overlapping
from wavenet.data.splitting import same_part, unheard_part
from wavenet.errors import InputError, listing, printable
from wavenet.runs.exported import READING_OPTIONS
from wavenet.runs.stored_model import StoredModel
from wavenet.tasks import task_for

log = logging.getLogger(__name__)


def first_with_held_out_audio(models: Sequence[StoredModel]) -> StoredModel:
    for model in models:
        if model.holds_audio_out:
            return model
    raise InputError(
        f"{models[0].path} has no held-out audio of its own. Give the audio to score as "
        "--data_dir, best some that was not trained on."
    )


def samples_that_the_runs_scored(models: Sequence[StoredModel]) -> int:
    """Their `validation_samples`, so that each gets its own figure. 0, for all, if they differ."""
    records = [model.record for model in models if model.record and model.holds_audio_out]
    values = {record.options.get("validation_samples") for record in records}
    most = values.pop() if len(values) == 1 else 0
    return most if isinstance(most, int) else 0


def given_audio(model: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """Load `data_dir`, trimmed and scaled as in the model's training unless `given` differs."""
    trained = model.data_options(given)
    values = {key: getattr(trained, key) for key in (*READING_OPTIONS, "speaker_pattern")}
    values.update({key: given[key] for key in declared_in(CorpusOptions) if key in given})
    return _load_for(model, model.with_label_columns(DataOptions(**values)))


def held_out_audio(model: StoredModel, owner: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """Load what the run of `owner` held out, as `model` reads it."""
    own_flags = {key: value for key, value in given.items() if model is owner or key == "cache_dir"}
    options = owner.data_options(own_flags)
    folder = options.validation_dir or options.data_dir
    if not os.path.exists(folder):
        raise InputError(
            f"{owner.path} held out audio from {folder}, which is not there any more. Give the "
            "audio to score as --data_dir."
        )
    corpus = _own_held_out(owner, owner.with_label_columns(options))
    if model is not owner:
        options = owner.with_label_columns(owner.data_options(given))
        if model.params.local_condition != owner.params.local_condition:
            frames: dict[str, Any] = {key: given.get(key) for key in ("features_dir", "mel_format")}
            options = replace(options, **frames)
        corpus = _load_for(model, options, like=corpus)
    log.info(f"Held-out audio of {owner.path.parent}: {corpus.describe()}")

    stored = owner.record.held_out_data if owner.record and model is owner else None
    if stored is not None and stored.digest != CorpusSummary.of(corpus).digest:
        log.warning(
            f"the held-out audio of {owner.path.parent} is not what it was in training, when it "
            f"was {stored.describe()}. The loss will differ from the run's own."
        )
    return corpus


def _load_for(model: StoredModel, options: DataOptions, like: Corpus | None = None) -> Corpus:
    """Load and label `validation_dir` or `data_dir`, or the part of it that is `like` another."""
    corpus_type = task_for(model.params).corpus_type
    corpus = load_corpus(corpus_type, options, model.params, options.validation_dir)
    if like is not None:
        corpus = same_part(corpus, like)
    if not corpus.recordings:
        raise InputError(
            f"this model can read nothing of what was held out of {corpus.root}. Give the audio "
            "to score as --data_dir."
        )
    return label_held_out(corpus, options, model.speakers)


def _own_held_out(owner: StoredModel, options: DataOptions) -> Corpus:
    heard = owner.trained_on() or {}
    if options.validation_dir:  # The training audio may be huge, or gone.
        corpus = unheard_part(_load_for(owner, options), heard)
    else:
        corpus_type = task_for(owner.params).corpus_type
        dataset = load_dataset(corpus_type, options, owner.params, owner.speakers, heard=heard)
        corpus = dataset.validation
    if corpus is None:
        raise InputError(
            f"{owner.path} has no held-out audio: {why_nothing_is_held_out(options, bool(heard))}"
        )
    of_new_speakers = corpus.of_speakers(owner.record.new_rows if owner.record else ())
    return of_new_speakers if of_new_speakers.recordings else corpus


def warn_if_trained_on(name: str, model: StoredModel, corpus: Corpus) -> list[str]:
    """Returns the names of those recordings."""
    heard = [each.name for each in overlapping(corpus, model.trained_on() or {})]
    if heard:
        advice = "Score other audio"
        if model.holds_audio_out:
            advice = "Leave out --data_dir to score what the run held out"
        log.warning(
            f"{printable(name)} was trained on {len(heard):,} of these {len(corpus.recordings):,} "
            f"recordings ({listing([printable(each) for each in heard], most=3)}), so its scores "
            f"look better than they are, and are not ranked. {advice}."
        )
    return heard
