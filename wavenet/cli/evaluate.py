"""`wavenet evaluate`."""

from __future__ import annotations

from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.evaluation.evaluate import evaluate
from wavenet.evaluation.options import EvaluateOptions, ScoredAudioOptions
from wavenet.generation.sampler_options import SamplerOptions
from wavenet.system.signals import Interrupts


def build_parser() -> Parser:
    parser = Parser("evaluate", "Score models side by side, and say which is best.", "RUN... ")
    parser.add_argument("runs", nargs="+", metavar="RUN", help="anything that generate takes")
    parser.add_options("data", ScoredAudioOptions)
    parser.add_options("model", SamplerOptions)
    parser.add_options("scores", EvaluateOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    evaluate(*given.pop("runs"), **given)
