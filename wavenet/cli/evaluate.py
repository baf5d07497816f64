"""`wavenet evaluate`."""

from __future__ import annotations

import logging
import sys
from contextlib import redirect_stdout
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.corpus.options import CorpusOptions
from wavenet.evaluation.evaluate import evaluate
from wavenet.evaluation.options import STDOUT, EvaluateOptions
from wavenet.evaluation.tables import as_text
from wavenet.runtime.interrupts import Interrupts
from wavenet.sampling.options import SamplerOptions

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    parser = Parser("evaluate", "Score models on a folder of audio, side by side.", "RUN... ")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="anything that generate takes")
    parser.add_options("data", CorpusOptions)
    parser.add_options("model", SamplerOptions)
    parser.add_options("scores", EvaluateOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    models = given.pop("runs")
    if given.get("json") != STDOUT:
        log.info(as_text(evaluate(*models, **given).as_dict()))
        return
    del given["json"]
    with redirect_stdout(sys.stderr):
        evaluation = evaluate(*models, **given)
    sys.stdout.write(evaluation.as_json())
