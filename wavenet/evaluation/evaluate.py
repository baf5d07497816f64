"""`wavenet.evaluate`."""

from __future__ import annotations

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from wavenet.config import checks
from wavenet.config.architecture import constant_channels
from wavenet.config.options import STDOUT, EvaluateOptions, check_flags
from wavenet.config.settings import PathLike, lists_keywords_of
from wavenet.data.corpus import Corpus
from wavenet.data.dataset import warn_of_files
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.identity import CorpusSummary, digest_files
from wavenet.data.labels import derive_labels
from wavenet.data.schedule import ScoredDraw
from wavenet.errors import InputError
from wavenet.evaluation.held_out import (
    first_with_held_out_audio,
    given_audio,
    held_out_audio,
    samples_that_the_runs_scored,
    warn_if_trained_on,
)
from wavenet.evaluation.scores import Evaluation, FileScore, RunScore
from wavenet.evaluation.tables import scores_text, verdict_on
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
    trained_on: list[str]  # The names of those recordings that the model has heard.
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
    """All are checked before any is scored."""
    names = [checks.path(model, "each model") for model in models]
    stored = [read_model(name, options.wavenet_params, options.averaged) for name in names]
    kinds = [model.params.local_condition for model in stored]
    # Frames that one model cannot do without are not another's mels.
    reads_frames = "npy" if "npy" in kinds else "mel"
    lender = None if "data_dir" in given else first_with_held_out_audio(stored)
    most_samples = given.get("validation_samples")
    if most_samples is None:
        most_samples = samples_that_the_runs_scored(stored) if lender else 0
    candidates = []
    for name, model, kind in zip(names, stored, kinds):
        log.info(model.describe())
        unused = () if kind == reads_frames else ("features_dir", "mel_format")
        own = {key: value for key, value in given.items() if key not in unused}
        if model.architecture.gc_channels and model.speakers is None:
            raise InputError(
                f"{model.path} is conditioned on vectors, which a corpus does not supply."
            )
        if lender is None:
            corpus = given_audio(model, own)
        else:
            corpus = held_out_audio(model, model if model.holds_audio_out else lender, own)
        refuse_doubtful_frames(corpus)
        warn_of_files(corpus)
        heard = warn_if_trained_on(name, model, corpus)
        candidates.append(_Candidate(name, model, corpus, heard, most_samples))
    return candidates


def _score(candidate: _Candidate, options: EvaluateOptions) -> RunScore:
    from wavenet.training.validation import score_stored_model  # Imports TensorFlow.

    name, model, corpus, trained_on, most_samples = candidate
    task = task_for(model.params)
    draw = ScoredDraw(corpus, most_samples)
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
    sampler = task.load_sampler(model, options.precision)
    measured, clips = task.score(Trial(model, sampler, corpus, labels, options))
    files = [
        FileScore(recording.name, label, *losses.get(recording.name, (0, 0.0)), own)
        for recording, label, own in zip(corpus.recordings, labels, measured)
    ]
    constant = constant_channels(model.weights)
    measure = task.loss_measure(CorpusSummary.of(corpus), most_samples, constant)
    return RunScore(
        name, model, measure, files, trained_on, clips, task.loss_per, digest_files(corpus)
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
