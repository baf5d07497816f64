"""`wavenet generate`."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from wavenet.audio.decode import read_audio
from wavenet.cli.arguments import Parser
from wavenet.cli.model_flags import add_model_flags
from wavenet.cli.outputs import DEFAULT_SAMPLES, plan_outputs
from wavenet.errors import InputError
from wavenet.runtime.files import dated_folder
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.machine import usable_cores
from wavenet.sampling.output import write_audio
from wavenet.spec.values import boolean, non_negative, path, share, text_value, whole
from wavenet.storage.stored_model import read_model

if TYPE_CHECKING:
    from wavenet.sampling.sampler import Sampler

log = logging.getLogger(__name__)

_STREAMS_A_CORE = 4
_MOST_OUTPUTS = 512  # Each is an open file.


def build_parser() -> Parser:
    parser = Parser("generate", "Generate audio from a trained WaveNet.", "CHECKPOINT ")
    parser.add_argument(
        "checkpoint",
        metavar="CHECKPOINT",
        help="a run directory, RUN/best, a checkpoint, an exported .npz, or ljspeech",
    )
    parser.section("what to generate")
    parser.flag("--samples", whole(0), f"how many (default: {DEFAULT_SAMPLES})", classic=True)
    parser.flag("--seconds", non_negative, "the length in seconds instead")
    parser.flag("--condition", path, "for a vocoder: audio, .npy frames, or a folder of them")
    parser.flag("--speaker", text_value, "a label or an id; repeat it for several", action="append")
    parser.flag("--gc_id", whole(0), "a speaker's id", classic=True)
    parser.flag("--temperature", non_negative, "0 is greedy (default: 1)", True, default=1.0)
    parser.flag("--top_p", share, "draw from the likeliest codes with this share", default=1.0)
    parser.flag("--seed", whole(0), "for the same audio every time", default=None)
    parser.flag("--wav_seed", path, "continue from the end of this audio file", classic=True)
    parser.flag("--num_outputs", whole(1, _MOST_OUTPUTS), "files to make, taking speakers in turn")
    parser.section("output")
    parser.flag(
        "--wav_out_path",
        lambda text: text if text == "-" else path(text) + os.sep * text.endswith(("/", os.sep)),
        "a file, a folder for a folder of conditions, or - for stdout "
        "(default: generated.wav in the summary's folder)",
        classic=True,
        metavar="PATH",
    )
    parser.flag("--save_every", whole(0), "bring the file up to date at least this often", True)
    parser.flag(
        "--logdir",
        path,
        "the summary goes to PATH/generate/<date> (default: ./logdir)",
        classic=True,
        default="logdir",
    )
    add_model_flags(parser, generates=True)
    parser.flag("--gc_channels", whole(1), "optional: checked against the checkpoint", True)
    parser.flag("--gc_cardinality", whole(1), "optional: checked against the checkpoint", True)
    parser.flag(
        "--fast_generation",
        boolean,
        "false runs the whole graph for each sample (default: true)",
        classic=True,
        default=True,
    )
    return parser


def _load_sampler(given: dict[str, Any]) -> Sampler:
    model = read_model(given["checkpoint"], given.get("wavenet_params"), given["averaged"])
    log.info(model.describe())
    for name in ("gc_channels", "gc_cardinality"):
        actual = getattr(model.architecture, name)
        if given.get(name, actual) != actual:
            raise InputError(
                f"--{name} {given[name]} does not fit {model.path}, which has "
                f"{actual or 'no speakers'}. Leave the flag out."
            )
    if given["fast_generation"]:
        from wavenet.sampling.sampler import Sampler

        return Sampler.of(model, given["precision"])
    from wavenet.sampling.graph_sampler import GraphSampler

    return GraphSampler.of(model)


def _check_flags(given: dict[str, Any]) -> None:
    if "samples" in given and "seconds" in given:
        raise InputError("--samples and --seconds cannot be used together: give one length.")
    if "speaker" in given and "gc_id" in given:
        raise InputError("--speaker and --gc_id cannot be used together: give one speaker.")
    if given["precision"] == "fast" and not given["fast_generation"]:
        raise InputError(
            "--precision fast needs the compiled sampler. Leave out --fast_generation."
        )


def _generate(given: dict[str, Any], interrupts: Interrupts, stdout: BinaryIO | None) -> None:
    sampler = _load_sampler(given)
    with dated_folder(Path(given["logdir"]) / "generate", "Choose another --logdir.") as folder:
        _write_outputs(given, sampler, folder, interrupts, stdout)


def _write_outputs(
    given: dict[str, Any],
    sampler: Sampler,
    summary_folder: Path,
    interrupts: Interrupts,
    stdout: BinaryIO | None,
) -> None:
    rate = sampler.sample_rate
    prime = read_audio(Path(given["wav_seed"]), rate) if "wav_seed" in given else np.zeros(0)
    outputs = plan_outputs(given, sampler, summary_folder, len(prime), stdout)
    outputs.sort(key=lambda output: -output.samples)  # A batch takes as long as its longest.
    at_once = _STREAMS_A_CORE * usable_cores() if "condition" in given else _MOST_OUTPUTS
    for first in range(0, len(outputs), at_once):
        batch = outputs[first : first + at_once]
        lengths = [output.samples for output in batch]
        # Short enough to hear the start, and to answer Ctrl-C, at once.
        block_size = max(1024 // len(batch), 256) if given["fast_generation"] else 16
        blocks = sampler.stream_batch(
            None if "condition" in given else lengths[0],
            speakers=[output.speaker for output in batch],
            seeds=[output.seed for output in batch],
            conditions=[output.condition for output in batch],
            temperature=given["temperature"],
            top_p=given["top_p"],
            prime=prime,
            block_size=min(given.get("save_every") or block_size, block_size),
        )
        destinations, summary = [o.destination for o in batch], None if first else summary_folder
        write_audio(blocks, lengths, prime, rate, destinations, summary, interrupts)
        if interrupts.received:
            return


def main(given: dict[str, Any], interrupts: Interrupts) -> None:
    _check_flags(given)
    if given.get("wav_out_path") != "-":
        _generate(given, interrupts, None)
        return
    if sys.stdout.isatty():
        raise InputError("--wav_out_path - would write audio to the terminal. Pipe it to a player.")
    # Unbuffered, so that nothing is left to fail at exit if the reader has gone.
    with open(sys.stdout.fileno(), "wb", 0, closefd=False) as stdout, redirect_stdout(sys.stderr):
        _generate(given, interrupts, stdout)
