"""`wavenet export`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.cli.model_flags import add_model_flags
from wavenet.errors import InputError
from wavenet.runtime.interrupts import Interrupts
from wavenet.spec.values import path
from wavenet.storage.exported import SUFFIX, Exported, write_exported
from wavenet.storage.stored_model import read_model

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    purpose = "Write weights, parameters and labels to one file that generates without TensorFlow."
    parser = Parser("export", purpose, "CHECKPOINT MODEL.npz ")
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="anything that generate takes")
    parser.add_argument("output", metavar="MODEL.npz", type=path, help="the file to write")
    add_model_flags(parser)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    output = Path(given["output"])
    if output.suffix.lower() != SUFFIX or output.is_dir():
        raise InputError(f"{output} must name a file that ends in {SUFFIX}, such as model{SUFFIX}.")
    model = read_model(given["checkpoint"], given.get("wavenet_params"), given["averaged"])
    log.info(model.describe())
    ids = model.speakers.ids if model.speakers else {}
    write_exported(output, Exported(model.architecture.params, ids, model.weights))
    log.info(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")
