"""`wavenet export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.config.values import path
from wavenet.runs.exporting import export_model
from wavenet.runs.options import ModelOptions
from wavenet.system.signals import Interrupts


def build_parser() -> Parser:
    purpose = "Write weights, parameters and labels to one file that generates without TensorFlow."
    parser = Parser("export", purpose, "CHECKPOINT MODEL.npz ")
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="anything that generate takes")
    parser.add_argument("output", metavar="MODEL.npz", type=path, help="the file to write")
    parser.add_options("model", ModelOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    checkpoint = given.pop("checkpoint")
    output = Path(given.pop("output"))
    export_model(checkpoint, output, ModelOptions(**given))
