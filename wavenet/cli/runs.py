"""`wavenet runs`."""

from __future__ import annotations

import logging
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.cli.printing import PrintOptions, print_json
from wavenet.runs.ranking import rank_runs, ranking_json, ranking_text
from wavenet.system.signals import Interrupts

log = logging.getLogger(__name__)


def build_parser() -> Parser:
    parser = Parser("runs", "Rank runs by their held-out loss.", "DIR... ")
    parser.add_argument(
        "folders",
        nargs="*",
        default=["logdir"],
        metavar="DIR",
        help="a run, or any folder above runs (default: ./logdir)",
    )
    parser.add_options("output", PrintOptions)
    return parser


def main(given: dict[str, Any], _interrupts: Interrupts) -> None:
    groups = rank_runs(given["folders"])
    if given.get("json"):
        print_json(ranking_json(groups))
    else:
        log.info(ranking_text(groups))
