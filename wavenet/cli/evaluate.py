"""`wavenet evaluate`."""

from __future__ import annotations

import json
import logging
import sys
from contextlib import redirect_stdout
from dataclasses import fields
from pathlib import Path
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.cli.data_flags import add_data_flags
from wavenet.cli.model_flags import add_model_flags
from wavenet.corpus.dataset import DataOptions
from wavenet.errors import InputError
from wavenet.evaluation.scores import RunScore, summarise
from wavenet.evaluation.tables import as_text
from wavenet.runtime.files import make_folder, write_text
from wavenet.runtime.interrupts import Interrupts
from wavenet.spec.values import non_negative, positive, whole
from wavenet.storage.stored_model import read_model

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    parser = Parser("evaluate", "Score models on a folder of audio, side by side.", "RUN... ")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="anything that generate takes")
    add_data_flags(parser, held_out=False)
    parser.section("vocoders")
    parser.flag("--seconds", positive, "how much of each file to copy (default: 30)", default=30.0)
    parser.flag("--temperature", non_negative, "as in generate (default: 1)", default=1.0)
    parser.flag("--seed", whole(0), "as in generate (default: 0)", default=0)
    add_model_flags(parser, generates=True)
    parser.section("output")
    parser.file_flag("--json", (".json",), "-", "the scores for scripts (default: to stdout)")
    parser.file_flag(
        "--report",
        (".html", ".htm"),
        "report.html",
        "one offline page with curves, spectrograms and audio",
    )
    return parser


def _score(given: dict[str, Any]) -> list[RunScore]:
    from wavenet.evaluation.evaluate import Candidate, Settings  # --help needs no numba.

    data_flags = {f.name: given[f.name] for f in fields(DataOptions) if f.name in given}
    candidates = []
    for name in given["runs"]:  # All are checked before any is scored.
        model = read_model(name, given.get("wavenet_params"), given["averaged"])
        log.info(model.describe())
        candidates.append(Candidate.prepare(name, model, data_flags))
    settings = Settings(
        given["seconds"], given["temperature"], given["seed"], given["precision"], "report" in given
    )
    return [candidate.score(settings) for candidate in candidates]


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    if "data_dir" not in given:
        raise InputError(
            "give the audio to score as --data_dir, best some that was not trained on."
        )
    paths = {flag: Path(given[flag]) for flag in ("json", "report") if given.get(flag, "-") != "-"}
    for flag, path in paths.items():
        make_folder(path.parent, f"Choose another --{flag}.")
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give --{flag} the name of a file.")
    stdout, prints_json = sys.stdout, given.get("json") == "-"
    with redirect_stdout(sys.stderr if prints_json else stdout):
        runs = _score(given)
        summary = summarise(runs)
        as_json = json.dumps(summary, indent=2) + "\n"
        if prints_json:
            stdout.write(as_json)
        else:
            log.info(as_text(summary))
        if "json" in paths:
            write_text(paths["json"], as_json)
        if "report" in paths:
            from wavenet.evaluation.report import report_page  # Imports matplotlib.

            write_text(paths["report"], report_page(runs))
        for path in paths.values():
            log.info(f"Wrote {path}")
