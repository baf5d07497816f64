"""`wavenet generate`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import Any

from wavenet.cli.arguments import Parser
from wavenet.errors import InputError
from wavenet.generation.generate import generate_files
from wavenet.generation.options import STDOUT, ContentOptions, GenerateOptions, OutputOptions
from wavenet.system.signals import Interrupts


def build_parser() -> Parser:
    parser = Parser("generate", "Generate audio from a trained WaveNet.", "CHECKPOINT ")
    parser.add_argument(
        "checkpoint",
        metavar="CHECKPOINT",
        help="a run directory, RUN/best, a checkpoint, an exported .npz, anyvoice or ljspeech",
    )
    parser.add_options("what to generate", ContentOptions)
    parser.add_options("output", OutputOptions)
    parser.add_options("model", GenerateOptions)
    return parser


def main(given: dict[str, Any], interrupts: Interrupts) -> None:
    checkpoint = given.pop("checkpoint")
    options = GenerateOptions(**given)
    if options.wav_out_path != STDOUT:
        generate_files(checkpoint, options, interrupts, stdout=None)
        return
    if sys.stdout.isatty():
        raise InputError("--wav_out_path - would write audio to the terminal. Pipe it to a player.")
    # Unbuffered, so that nothing is left to fail at exit if the reader has gone.
    with open(sys.stdout.fileno(), "wb", 0, closefd=False) as stdout, redirect_stdout(sys.stderr):
        generate_files(checkpoint, options, interrupts, stdout)
