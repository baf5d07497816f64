"""The commands: their operands and options, and what each does with them.

The other commands import their code late, so that the first sound of `generate` comes sooner.
"""

from __future__ import annotations

import json
import logging
import os
import signal
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

from wavenet.cli.arguments import Parser
from wavenet.config import checks
from wavenet.config.options import (
    STDIN,
    STDOUT,
    EvaluateOptions,
    ExportOptions,
    GenerateOptions,
    InspectOptions,
    PrintOptions,
    TrainKeywords,
    check_flags,
)
from wavenet.errors import InputError
from wavenet.generation.export import export_model
from wavenet.generation.loading import load_sampler, with_lexicon
from wavenet.generation.outputs import Request, choose_speakers
from wavenet.generation.variants import with_network
from wavenet.runs.output_gate import is_behind
from wavenet.runs.stored_model import read_model
from wavenet.system.files import read_text
from wavenet.system.signals import Interrupts
from wavenet.tasks import task_for

log = logging.getLogger(__name__)

_ANY_MODEL = (
    "a run's folder, a checkpoint, an exported .npz, or a packaged model: kathleen, bdl, "
    "anyvoice or ljspeech"
)


def _train(flags: dict[str, Any], interrupts: Interrupts) -> None:
    from wavenet.training.launch import train
    from wavenet.training.result import Outcome

    if train(**flags).outcome is Outcome.STOPPED and not interrupts.has_received():
        interrupts.received = signal.SIGTERM  # Another worker got a signal: exit as if we had.


def _generate(flags: dict[str, Any], interrupts: Interrupts) -> None:
    checkpoint = flags.pop("CHECKPOINT")
    options = GenerateOptions(**check_flags(GenerateOptions, flags))
    if options.precision == "fast" and not options.fast_generation:
        raise InputError(
            "--precision fast needs the compiled sampler. Leave out --fast_generation."
        )
    with ExitStack() as cleanup:
        stdout = None
        target = options.wav_out_path
        if target == STDOUT or (target and is_behind(sys.stdout, target)):
            if sys.stdout.isatty():
                raise InputError(
                    f"--wav_out_path {target} would write audio to the terminal. Pipe it to a "
                    "player."
                )
            if target == STDOUT:
                # Unbuffered, so that nothing is left to fail at exit if the reader has gone.
                stdout = cleanup.enter_context(open(sys.stdout.fileno(), "wb", 0, closefd=False))
            cleanup.enter_context(redirect_stdout(sys.stderr))
        text, is_piped = options.text, False
        if options.text_file:
            # A file that is sent in with < is all there, and its lines may break inside sentences.
            is_piped = options.text_file == STDIN and not sys.stdin.seekable()
            file = None if options.text_file == STDIN else Path(options.text_file)
            text = "" if is_piped else read_text(file)
        model = read_model(checkpoint, options.wavenet_params, options.averaged)
        for name in ("gc_channels", "gc_cardinality"):
            given, actual = getattr(options, name), getattr(model.architecture, name)
            if given not in (None, actual):
                raise InputError(
                    f"--{name} {given} does not fit {model.path}, which has "
                    f"{actual or 'no speakers'}. Leave the flag out."
                )
        model = with_lexicon(with_network(model, options.network), options.lexicon)
        sampler = load_sampler(model, options.precision, options.vocoder, options.fast_generation)
        speakers = choose_speakers(model, options)
        is_live = is_piped and len(speakers) == 1
        if is_piped and not is_live:  # Each output needs all of the text.
            text = read_text(None)
        request = Request(model, sampler, speakers, options, interrupts, stdout, text, is_live)
        task_for(model.params).write_outputs(request)


def _runs(flags: dict[str, Any], _interrupts: Interrupts) -> None:
    from wavenet.evaluation.ranking import rank_runs, ranking_json, ranking_text

    groups = rank_runs(flags.pop("DIR", None) or ["logdir"])
    as_json = check_flags(PrintOptions, flags).get("json")
    log.info(json.dumps(ranking_json(groups), indent=2) if as_json else ranking_text(groups))


def _evaluate(flags: dict[str, Any], _interrupts: Interrupts) -> None:
    from wavenet.evaluation.evaluate import evaluate

    evaluate(*flags.pop("RUN"), **flags)


def _export(flags: dict[str, Any], _interrupts: Interrupts) -> None:
    checkpoint = flags.pop("CHECKPOINT")
    output = Path(checks.absolute_path(flags.pop("FILE"), "FILE"))
    export_model(checkpoint, output, ExportOptions(**check_flags(ExportOptions, flags)))


def _inspect(flags: dict[str, Any], _interrupts: Interrupts) -> None:
    from wavenet.cli.inspect import inspect_subject

    name = checks.text.optional(flags.pop("DIR|MODEL", None), "DIR|MODEL")
    inspect_subject(os.path.expanduser(name or ""), check_flags(InspectOptions, flags))


class Command(NamedTuple):
    run: Callable[[dict[str, Any], Interrupts], None]
    options_class: Any
    purpose: str
    operands: Sequence[tuple[str, Any, str]] = ()  # Each one's name, argparse's `nargs`, and help.


COMMANDS = {
    "train": Command(_train, TrainKeywords, "train a model, or resume a run with --logdir alone"),
    "generate": Command(
        _generate,
        GenerateOptions,
        "make audio from a trained model",
        [("CHECKPOINT", None, _ANY_MODEL)],
    ),
    "runs": Command(
        _runs,
        PrintOptions,
        "rank runs by their held-out loss",
        [("DIR", "*", "a run, or any folder above runs (default: ./logdir)")],
    ),
    "evaluate": Command(
        _evaluate,
        EvaluateOptions,
        "score models side by side, and say which is best",
        [("RUN", "+", _ANY_MODEL)],
    ),
    "export": Command(
        _export,
        ExportOptions,
        "write a model to a file that plays without TensorFlow, or a voice for Piper",
        [
            ("CHECKPOINT", None, _ANY_MODEL),
            ("FILE", None, "NAME.npz for this tool, or NAME.onnx for Piper and sherpa-onnx"),
        ],
    ),
    "inspect": Command(
        _inspect,
        InspectOptions,
        "report what training would see in a corpus, or what a model or a preset holds",
        [("DIR|MODEL", "?", "recordings, any model, a preset or a parameter file")],
    ),
}


def usage() -> str:
    commands = "".join(f"  {name:<10}{each.purpose}\n" for name, each in COMMANDS.items())
    return f"usage: wavenet COMMAND [flags]\n\n{commands}\nEach command has its own --help."


def build_parser(name: str) -> Parser:
    return Parser(name, *COMMANDS[name][1:])
