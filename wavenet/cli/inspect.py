"""`wavenet inspect`."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import redirect_stdout
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.cli.printing import PrintOptions, print_json
from wavenet.config.architecture import Architecture
from wavenet.config.params import parse_params
from wavenet.config.params_file import given_keys, preset_names
from wavenet.config.values import path, text_value
from wavenet.data.inspection import InspectOptions, inspect_corpus
from wavenet.data.options import refuse_contradictory_data
from wavenet.errors import InputError, printable, suggestion
from wavenet.runs.description import (
    describe_model,
    description_text,
    params_to_start_from,
    shape_facts,
)
from wavenet.runs.subject import Subject, subject_of
from wavenet.system.console import aligned
from wavenet.system.signals import Interrupts

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    purpose = "Report what training would see in a corpus, or what a model or a preset holds."
    parser = Parser("inspect", purpose, "DIR|MODEL ")
    parser.add_argument(
        "subject",
        nargs="?",
        default=None,
        type=text_value,
        metavar="DIR|MODEL",
        help="recordings, anything that generate takes, a preset or a parameter file",
    )
    parser.add_options("output", PrintOptions)
    parser.add_options("data", InspectOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    refuse_contradictory_data(given)
    name = os.path.expanduser(given.pop("subject") or "")
    as_json = given.pop("json", False)
    subject = subject_of(name) if name else Subject.CORPUS
    has_data_flags = bool(given.keys() - {"wavenet_params", "sample_rate"})
    if subject is Subject.CORPUS or (has_data_flags and os.path.isdir(name)):
        _inspect_corpus(name, given, as_json)
    elif subject is Subject.MODEL:
        _refuse_other_flags(name, given, taken="wavenet_params")
        _inspect_model(name, given, as_json)
    else:
        _refuse_other_flags(name, given, taken="sample_rate")
        _inspect_parameters(name, given)


def _inspect_corpus(name: str, given: dict[str, Any], as_json: bool) -> None:
    if name and given.setdefault("data_dir", path(name)) != path(name):
        raise InputError("DIR and --data_dir name different folders. Give one.")
    if name and not os.path.exists(name):
        raise InputError(
            f"there is no folder {printable(name)}, nor a model or a preset of that name."
            f"{suggestion(name, [*preset_names(), 'ljspeech']) or ' Check the path.'}"
        )
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        inspection = inspect_corpus(InspectOptions(**given))
    if as_json:
        print_json(inspection.as_dict())
    else:
        log.info("\n".join(inspection.lines()))


def _inspect_model(name: str, given: dict[str, Any], as_json: bool) -> None:
    with redirect_stdout(sys.stderr):
        model = describe_model(name, given.get("wavenet_params"))
    if as_json:
        print_json(model.as_dict())
    else:
        log.info(description_text(model))


def _inspect_parameters(name: str, given: dict[str, Any]) -> None:
    """Only the JSON goes to stdout, so that it can be saved."""
    keys = {**given_keys(name), **given}
    params = parse_params(keys, name)
    facts = shape_facts(Architecture(params))
    with redirect_stdout(sys.stderr):
        log.info("\n".join([f"Parameters {printable(name)}", *aligned(list(facts.items()))]))
    log.info(params_to_start_from(params, keys))


def _refuse_other_flags(name: str, given: dict[str, Any], taken: str) -> None:
    for flag in given:
        if flag != taken:
            raise InputError(
                f"--{flag} is for recordings, and {printable(name)} is none. Leave it out."
            )
