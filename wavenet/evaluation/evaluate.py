"""`wavenet.evaluate`: finding the audio that each model is scored on, and scoring it."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from wavenet.config import checks
from wavenet.config.architecture import constant_channels
from wavenet.config.options import STDOUT, CorpusOptions, DataOptions, EvaluateOptions, check_flags
from wavenet.config.settings import PathLike, declared_in, lists_keywords_of
from wavenet.data.corpus import Corpus
from wavenet.data.dataset import (
    Dataset,
    Learning,
    Loader,
    Start,
    label_held_out,
    load_corpus,
    load_dataset,
    warn_of_files,
    why_nothing_is_held_out,
)
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.identity import CorpusSummary, digest_files, overlapping
from wavenet.data.labels import derive_labels
from wavenet.data.schedule import ScoredDraw
from wavenet.data.splitting import same_part, unseen_part
from wavenet.errors import InputError, listing, printable
from wavenet.evaluation.scores import Evaluation, FileScore, RunScore
from wavenet.evaluation.tables import scores_text, verdict_on
from wavenet.generation.loading import load_sampler
from wavenet.generation.variants import with_network
from wavenet.runs.exported import READING_OPTIONS
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.system import machine
from wavenet.system.console import explained_if_slow, log_printed
from wavenet.system.tf_startup import require_tensorflow, set_up_tensorflow
from wavenet.tasks import task_for
from wavenet.tasks.task import Trial

log = logging.getLogger(__name__)


class _Candidate(NamedTuple):
    name: str
    model: StoredModel
    corpus: Corpus
    trained_on: list[str]  # The names of those recordings that the model was trained on.
    draw: int  # The loss is of about this many samples, or of all if it is 0.


@lists_keywords_of(EvaluateOptions)
def evaluate(*models: PathLike, **keywords: Any) -> Evaluation:
    """Score models on the audio in `data_dir`, or without it on what their runs held out.

    The keywords are the flags of `wavenet evaluate`. One that is None takes the flag's default.
    `json` and `report` name files to write, and True is the flag without a file.
    """
    given = check_flags(EvaluateOptions, keywords)
    options = EvaluateOptions(**given)
    if not models:
        raise InputError("name at least one model to score.")
    require_tensorflow()

    stdout = sys.stdout
    with log_printed(), redirect_stdout(sys.stderr if options.json == STDOUT else stdout):
        machine.reuse_freed_memory()
        set_up_tensorflow(options.debug)
        candidates = _candidates(models, options, given)
        _admit_outputs(options, candidates)
        runs = [_score(candidate, options) for candidate in candidates]

        # The scores come out first, so that no failure to write a file can lose them.
        evaluation = Evaluation.of(runs)
        if options.json == STDOUT:
            stdout.write(evaluation.as_json())
        else:
            log.info(scores_text(evaluation))
            if len(runs) > 1:
                verdict = verdict_on(evaluation)
                log.info(" ".join([f"\n{verdict.headline}.", *verdict.reasons]))
            if options.json:
                _write(Path(options.json), evaluation.as_json())
        if options.report:
            with explained_if_slow("drawing the report"):
                from wavenet.evaluation.report import report_page  # Imports Jinja.

                _write(Path(options.report), report_page(runs, evaluation))
    return evaluation


def _candidates(
    models: Sequence[PathLike], options: EvaluateOptions, given: Mapping[str, Any]
) -> list[_Candidate]:
    """Read every model and its audio, so that all are checked before any is scored."""
    names = [checks.path(model, "each model") for model in models]
    stored = [read_model(name, options.wavenet_params, options.averaged) for name in names]
    # Beside a model that needs --network, the others keep the network that they were trained with.
    needs = [model.architecture.variant is not None for model in stored]
    stored = [
        with_network(model, options.network if need or not any(needs) else None)
        for model, need in zip(stored, needs)
    ]
    if options.vocoder and not any(model.params.predicts_mels for model in stored):
        raise InputError('--vocoder needs a model with "target": "mel". Leave it out.')
    kinds = [model.params.local_condition for model in stored]
    # Frames that one model cannot do without are not another's mels.
    reads_frames = "npy" if "npy" in kinds else "mel"
    lender = None if "data_dir" in given else _first_with_held_out_audio(stored)
    max_samples = given.get("validation_samples")
    if max_samples is None:
        max_samples = _samples_that_the_runs_scored(stored) if lender else 0
    candidates = []
    for name, model, kind in zip(names, stored, kinds):
        log.info(model.describe())
        unused: tuple[str, ...] = () if kind == reads_frames else ("features_dir", "mel_format")
        unused += (
            () if model.params.says_text or "text" not in kinds else ("transcripts", "lexicon")
        )
        own = {key: value for key, value in given.items() if key not in unused}
        if model.architecture.gc_channels and model.speakers is None:
            raise InputError(
                f"{model.path} is conditioned on vectors, which a corpus does not supply."
            )
        if lender is None:
            corpus = _given_audio(model, own)
        else:
            corpus = _held_out_audio(model, model if model.holds_audio_out else lender, own)
        refuse_doubtful_frames(corpus)
        warn_of_files(corpus)
        seen = _warn_if_trained_on(name, model, corpus)
        candidates.append(_Candidate(name, model, corpus, seen, max_samples))
    return candidates if lender else _on_common_clips(candidates)


def _on_common_clips(candidates: list[_Candidate]) -> list[_Candidate]:
    """Each voice skips the texts that do not fit by its own aligner. Keep those that all have."""
    voices = [each.corpus for each in candidates if each.model.params.says_text]
    names = [{recording.name for recording in corpus.recordings} for corpus in voices]
    common = set.intersection(*names) if names else set()

    def narrowed(each: _Candidate) -> _Candidate:
        kept = [recording for recording in each.corpus.recordings if recording.name in common]
        return each._replace(corpus=replace(each.corpus, recordings=kept))

    return [narrowed(c) if common and c.model.params.says_text else c for c in candidates]


def _score(candidate: _Candidate, options: EvaluateOptions) -> RunScore:
    from wavenet.training.validation import score_stored_model  # Imports TensorFlow.

    name, model, corpus, trained_on, max_samples = candidate
    task = task_for(model.params)
    draw = ScoredDraw(corpus, max_samples)
    if not draw.is_whole:
        log.info(
            f"The loss is of a fixed {draw.samples / corpus.samples:.1%} of that audio, as in "
            "training. --validation_samples 0 scores all of it."
        )
    losses = score_stored_model(model, corpus, draw.chunks)
    # A model without labels gets those that training would derive.
    label_of = {row: label for label, row in model.speakers.ids.items()} if model.speakers else {}
    derived = derive_labels(corpus)[0].each
    labels = [label_of.get(each.speaker, own) for each, own in zip(corpus.recordings, derived)]
    vocoder = options.vocoder if model.params.predicts_mels else None
    sampler = load_sampler(model, options.precision, vocoder)
    measured, clips, sound = task.score(Trial(model, sampler, corpus, labels, options))
    files = [
        FileScore(recording.name, label, *losses.get(recording.name, (0, 0.0)), own)
        for recording, label, own in zip(corpus.recordings, labels, measured)
    ]
    constant = constant_channels(model.weights)
    measure = task.loss_measure(CorpusSummary.of(corpus), max_samples, constant)
    return RunScore(
        name, model, measure, files, trained_on, clips, task.loss_per, digest_files(corpus), sound
    )


def _admit_outputs(options: EvaluateOptions, candidates: Sequence[_Candidate]) -> None:
    gate = OutputGate()
    gate.protect("the --labels", [options.labels])
    for candidate in candidates:
        gate.protect("part of a model", candidate.model.files)
        gate.protect("in --data_dir", candidate.corpus.files)
    for flag, name in (("--json", options.json), ("--report", options.report)):
        if name and name != STDOUT:
            gate.admit(Path(name), flag)


def _write(path: Path, text: str) -> None:
    with drafted(path) as draft:
        draft.write_bytes(text.encode())
    log.info(f"Wrote {path}")


def _first_with_held_out_audio(models: Sequence[StoredModel]) -> StoredModel:
    for model in models:
        if model.holds_audio_out:
            return model
    raise InputError(
        f"{models[0].path} has no held-out audio of its own. Give the audio to score as "
        "--data_dir, best some that was not trained on."
    )


def _samples_that_the_runs_scored(models: Sequence[StoredModel]) -> int:
    """Return the runs' `validation_samples`, or 0, which scores all, if they differ."""
    records = [model.record for model in models if model.record and model.holds_audio_out]
    values = {record.options.get("validation_samples") for record in records}
    most = values.pop() if len(values) == 1 else 0
    return most if isinstance(most, int) else 0


def _given_audio(model: StoredModel, given: Mapping[str, Any]) -> Corpus:
    """Load `data_dir`, trimmed and scaled as in the model's training unless `given` differs."""
    trained = model.data_options(given)
    values = {key: getattr(trained, key) for key in (*READING_OPTIONS, "speaker_pattern")}
    values.update({key: given[key] for key in declared_in(CorpusOptions) if key in given})
    return _load_for(model, model.with_label_columns(DataOptions(**values)))


def _held_out_audio(model: StoredModel, owner: StoredModel, given: Mapping[str, Any]) -> Corpus:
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
    if stored is not None and not stored.is_same_as(CorpusSummary.of(corpus)):
        log.warning(
            f"the held-out audio of {owner.path.parent} is not what it was in training, when it "
            f"was {stored.describe()}. The loss will differ from the run's own."
        )
    return corpus


def _load_for(model: StoredModel, options: DataOptions, like: Corpus | None = None) -> Corpus:
    """Load and label `validation_dir` or `data_dir`, or the part of it that is `like` another."""
    loader = _loader(model)
    corpus = load_corpus(loader, options, model.params, options.validation_dir)
    if like is not None:
        corpus = same_part(corpus, like)
    if not corpus.recordings:
        raise InputError(
            f"this model can read nothing of what was held out of {corpus.root}. Give the audio "
            "to score as --data_dir."
        )
    corpus = label_held_out(corpus, options, model.speakers)
    return loader.finish(Dataset(corpus, None, model.speakers)).training


def _loader(model: StoredModel) -> Loader:
    start = Start(model.front_end, Learning.NOTHING, is_resumed=True, has_language=True)
    return task_for(model.params).loader(start)


def _own_held_out(owner: StoredModel, options: DataOptions) -> Corpus:
    seen = owner.trained_on() or {}
    if options.validation_dir:  # The training audio may be huge, or gone.
        corpus = unseen_part(_load_for(owner, options), seen)
    else:
        dataset = load_dataset(_loader(owner), options, owner.params, owner.speakers, seen=seen)
        corpus = dataset.validation
    if corpus is None:
        raise InputError(
            f"{owner.path} has no held-out audio: {why_nothing_is_held_out(options, bool(seen))}"
        )
    of_new_speakers = corpus.only_speakers(owner.record.new_rows if owner.record else ())
    return of_new_speakers if of_new_speakers.recordings else corpus


def _warn_if_trained_on(name: str, model: StoredModel, corpus: Corpus) -> list[str]:
    """Warn of the recordings that the model was trained on, and return their names."""
    seen = [each.name for each in overlapping(corpus, model.trained_on() or {})]
    if seen:
        advice = "Score other audio"
        if model.holds_audio_out:
            advice = "Leave out --data_dir to score what the run held out"
        log.warning(
            f"{printable(name)} was trained on {len(seen):,} of these {len(corpus.recordings):,} "
            f"recordings ({listing([printable(each) for each in seen], most=3)}), so its scores "
            f"look better than they are, and are not ranked. {advice}."
        )
    return seen
