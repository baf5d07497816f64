"""`wavenet.evaluate`."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from wavenet.errors import InputError
from wavenet.evaluation.options import EvaluateOptions
from wavenet.evaluation.scores import Evaluation
from wavenet.runtime.console import log_printed
from wavenet.runtime.files import make_folder, write_text
from wavenet.runtime.tf_startup import set_up_tensorflow
from wavenet.spec.options import PathLike, checked_keywords, refusing_unknown_keywords
from wavenet.spec.params_file import GivenParams
from wavenet.storage.stored_model import read_model

log = logging.getLogger(__name__)


@refusing_unknown_keywords
def evaluate(
    *models: PathLike,
    data_dir: PathLike | None = None,
    silence_threshold: float | None = None,
    normalize_peak: bool | None = None,
    labels: PathLike | None = None,
    features_dir: PathLike | None = None,
    cache_dir: PathLike | None = None,
    wavenet_params: GivenParams | None = None,
    averaged: bool | None = None,
    precision: str | None = None,
    temperature: float | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    json: PathLike | None = None,
    report: PathLike | None = None,
    debug: bool | None = None,
) -> Evaluation:
    """Score models on the audio in `data_dir`. The keywords are the flags of `wavenet evaluate`.

    One that is None takes the flag's default. `json` and `report` name files to write.
    """
    keywords = {name: value for name, value in locals().items() if name != "models"}
    given = checked_keywords(EvaluateOptions, keywords)
    options = EvaluateOptions(**given)
    if not models:
        raise InputError("name at least one model to score.")
    if "data_dir" not in given:
        raise InputError(
            "give the audio to score as --data_dir, best some that was not trained on."
        )
    for name in ("json", "report"):
        if name in given:
            _require_writable(Path(given[name]), name)

    with log_printed():
        set_up_tensorflow(options.debug)
        from wavenet.evaluation.candidate import Candidate  # --help needs no numba.

        candidates = []
        for model_path in models:  # All are checked before any is scored.
            model = read_model(model_path, options.wavenet_params, options.averaged)
            log.info(model.describe())
            candidates.append(Candidate.prepare(os.fspath(model_path), model, given))
        runs = [candidate.score(options) for candidate in candidates]
        evaluation = Evaluation.of(runs)

        if options.json:
            write_text(Path(options.json), evaluation.as_json())
            log.info(f"Wrote {options.json}")
        if options.report:
            from wavenet.evaluation.report import report_page  # Imports matplotlib.

            write_text(Path(options.report), report_page(runs))
            log.info(f"Wrote {options.report}")
    return evaluation


def _require_writable(path: Path, option_name: str) -> None:
    make_folder(path.parent, f"Choose another --{option_name}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --{option_name} the name of a file.")
