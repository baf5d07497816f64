"""`wavenet inspect`: what training would see in a folder."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.cli.data_flags import add_data_flags, check_data_flags
from wavenet.corpus import report
from wavenet.corpus.dataset import DataOptions, load_dataset
from wavenet.corpus.statistics import code_entropy
from wavenet.errors import InputError, count
from wavenet.runtime.interrupts import Interrupts
from wavenet.spec.params_file import choose_params
from wavenet.spec.speakers import Speakers
from wavenet.spec.values import path, text_value

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    parser = Parser("inspect", "Report what training would see in a corpus.", "DIR ")
    parser.add_argument("folder", nargs="?", default=None, type=path, metavar="DIR")
    parser.flag(
        "--wavenet_params", text_value, "a parameter file or preset, for its rate and frames"
    )
    add_data_flags(parser)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    check_data_flags(given)
    folder = given.pop("folder")
    if folder and given.setdefault("data_dir", folder) != folder:
        raise InputError("DIR and --data_dir name different folders. Give one.")
    chosen = choose_params(given.pop("wavenet_params", None))
    options = DataOptions(**given)
    dataset = load_dataset(replace(options, validation_dir=None), chosen.params, Speakers())
    speakers = report.speaker_lines(dataset)
    if options.validation_dir:  # Unlabelled: only a model with speakers needs to know them.
        dataset = load_dataset(options, chosen.params, None)
    lines = [f"Parameters from {chosen.source}", *report.summary_lines(dataset)]
    lines += [f"{count(len(speakers), 'speaker')}:", *(f"  {line}" for line in speakers)]
    for name, corpus in (("training", dataset.training), ("held-out", dataset.validation)):
        if corpus is not None:
            entropy = code_entropy(corpus, chosen.params.quantization_channels)
            lines.append(f"Entropy of the {name} codes: {entropy:.3f} nats")
    for line in lines + report.skipped_lines(dataset):
        log.info(line)
