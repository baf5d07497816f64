"""`wavenet inspect`."""

from __future__ import annotations

import logging
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.corpus.inspection import InspectOptions, inspect_corpus
from wavenet.corpus.options import refuse_contradictory_data
from wavenet.errors import InputError
from wavenet.runtime.interrupts import Interrupts
from wavenet.spec.values import path

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    parser = Parser("inspect", "Report what training would see in a corpus.", "DIR ")
    parser.add_argument("folder", nargs="?", default=None, type=path, metavar="DIR")
    parser.add_options("data", InspectOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    refuse_contradictory_data(given)
    folder = given.pop("folder")
    if folder and given.setdefault("data_dir", folder) != folder:
        raise InputError("DIR and --data_dir name different folders. Give one.")
    for line in inspect_corpus(InspectOptions(**given)):
        log.info(line)
