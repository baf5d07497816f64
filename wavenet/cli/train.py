"""`wavenet train`."""

from __future__ import annotations

import signal
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.data.options import DataOptions
from wavenet.system.signals import Interrupts
from wavenet.training import options
from wavenet.training.launch import train
from wavenet.training.result import Outcome


def build_parser() -> Parser:
    parser = Parser("train", "Train a WaveNet, or resume with --logdir RUN alone.")
    parser.add_options("the run and its model", options.LaunchOptions)
    parser.add_options("data", DataOptions)
    parser.add_options("steps and checkpoints", options.RunOptions)
    parser.add_options("optimiser", options.OptimizerOptions)
    parser.add_options("learning rate", options.LearningRateOptions)
    parser.add_options("devices", options.DeviceOptions)
    parser.add_options("TensorBoard", options.ReportingOptions)
    return parser


def main(given: dict[str, Any], interrupts: Interrupts) -> None:
    result = train(**given)
    if result.outcome is Outcome.STOPPED and not interrupts.has_received():
        interrupts.received = signal.SIGTERM  # Another worker got a signal: exit as if we had.
