"""`wavenet.evaluate`."""

from __future__ import annotations

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from wavenet.config import checks
from wavenet.config.params_file import GivenParams
from wavenet.config.settings import PathLike, checked_keywords, refusing_unknown_keywords
from wavenet.data.dataset import warn_of_files
from wavenet.data.frame_files import refuse_doubtful_frames
from wavenet.data.options import refuse_contradictory_data
from wavenet.errors import InputError
from wavenet.evaluation.held_out import (
    first_with_held_out_audio,
    given_audio,
    held_out_audio,
    holds_audio_out,
    samples_that_the_runs_scored,
    warn_if_trained_on,
)
from wavenet.evaluation.options import STDOUT, EvaluateOptions
from wavenet.evaluation.scores import Evaluation
from wavenet.evaluation.tables import scores_text, verdict_on
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.runs.stored_model import read_model
from wavenet.system import machine
from wavenet.system.console import explained_if_slow, log_printed
from wavenet.system.tf_startup import require_tensorflow, set_up_tensorflow

if TYPE_CHECKING:
    from wavenet.evaluation.candidate import Candidate

log = logging.getLogger(__name__)


@refusing_unknown_keywords
def evaluate(
    *models: PathLike,
    data_dir: PathLike | None = None,
    silence_threshold: float | None = None,
    normalize_peak: bool | None = None,
    remove_offset: bool | None = None,
    labels: PathLike | None = None,
    label_columns: str | None = None,
    listed_only: bool | None = None,
    speaker_pattern: str | None = None,
    features_dir: PathLike | None = None,
    mel_format: str | None = None,
    cache_dir: PathLike | None = None,
    wavenet_params: GivenParams | None = None,
    averaged: bool | None = None,
    refine: int | None = None,
    precision: str | None = None,
    temperature: float | None = None,
    validation_samples: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    json: PathLike | bool | None = None,
    report: PathLike | bool | None = None,
    debug: bool | None = None,
) -> Evaluation:
    """Score models on the audio in `data_dir`, or without it on what their runs held out.

    The keywords are the flags of `wavenet evaluate`. One that is None takes the flag's default.
    `json` and `report` name files to write, and True is the flag without a file.
    """
    keywords = {name: value for name, value in locals().items() if name != "models"}
    given = checked_keywords(EvaluateOptions, keywords)
    options = EvaluateOptions(**given)
    if not models:
        raise InputError("name at least one model to score.")
    refuse_contradictory_data(given)
    require_tensorflow()

    stdout = sys.stdout
    with log_printed(), redirect_stdout(sys.stderr if options.json == STDOUT else stdout):
        machine.reuse_freed_memory()
        set_up_tensorflow(options.debug)
        candidates = _candidates(models, options, given)
        _admit_outputs(options, candidates)
        runs = [candidate.score(options) for candidate in candidates]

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
                from wavenet.evaluation.report import report_page  # Imports matplotlib.

                _write(Path(options.report), report_page(runs, evaluation))
    return evaluation


def _candidates(
    models: Sequence[PathLike], options: EvaluateOptions, given: Mapping[str, Any]
) -> list[Candidate]:
    """All are checked before any is scored."""
    from wavenet.evaluation.candidate import Candidate  # --help needs no numba.

    names = [checks.path(model, "each model") for model in models]
    stored = [read_model(name, options.wavenet_params, options.averaged) for name in names]
    kinds = [model.architecture.params.local_condition for model in stored]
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
            corpus = held_out_audio(model, model if holds_audio_out(model) else lender, own)
        refuse_doubtful_frames(corpus)
        warn_of_files(corpus)
        heard = warn_if_trained_on(name, model, corpus)
        candidates.append(Candidate(name, model, corpus, heard, most_samples))
    return candidates


def _admit_outputs(options: EvaluateOptions, candidates: Sequence[Candidate]) -> None:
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
