"""`wavenet generate`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wavenet.audio.decode import read_audio
from wavenet.audio.wav import MOST_SAMPLES
from wavenet.cli.arguments import (
    Parser,
    boolean,
    non_negative,
    path,
    text_value,
    whole,
)
from wavenet.errors import InputError
from wavenet.files import dated_folder
from wavenet.interrupts import Interrupts
from wavenet.run_directory import find_checkpoint

if TYPE_CHECKING:
    from wavenet.sampling.sampler import Sampler

log = logging.getLogger(__name__)

_DEFAULT_SAMPLES = 16_000


def build_parser() -> Parser:
    parser = Parser("generate", "Generate audio from a trained WaveNet.", "CHECKPOINT ")
    parser.add_argument(
        "checkpoint",
        metavar="CHECKPOINT",
        help="a run directory, RUN/best, a checkpoint's prefix, or one of its files",
    )
    parser.section("what to generate")
    parser.flag("--samples", whole(0), f"how many (default: {_DEFAULT_SAMPLES})", classic=True)
    parser.flag("--seconds", non_negative, "the length in seconds instead")
    parser.flag("--speaker", text_value, "a speaker's label or id")
    parser.flag("--gc_id", whole(0), "a speaker's id", classic=True)
    parser.flag("--temperature", non_negative, "0 is greedy (default: 1)", True, default=1.0)
    parser.flag("--seed", whole(0), "for the same audio every time", default=None)
    parser.flag("--wav_seed", path, "continue from the end of this audio file", classic=True)
    parser.section("output")
    parser.flag("--wav_out_path", path, "default: generated.wav in the summary's folder", True)
    parser.flag("--save_every", whole(0), "bring the file up to date at least this often", True)
    parser.flag(
        "--logdir",
        path,
        "the summary goes to PATH/generate/<date> (default: ./logdir)",
        classic=True,
        default="logdir",
    )
    parser.section("model")
    parser.flag("--wavenet_params", text_value, "for a checkpoint that has none beside it", True)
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
    prefix = find_checkpoint(given["checkpoint"])
    from wavenet.checkpoint import read_model
    from wavenet.sampling.sampler import Sampler

    model = read_model(prefix, given.get("wavenet_params"))
    log.info(f"Model {model.prefix}, with parameters from {model.params_source}")
    for name in ("gc_channels", "gc_cardinality"):
        actual = getattr(model.architecture, name)
        if given.get(name, actual) != actual:
            raise InputError(
                f"--{name} {given[name]} does not fit {model.prefix}, which has "
                f"{actual or 'no speakers'}. Leave the flag out."
            )
    if given["fast_generation"]:
        return Sampler(model.architecture, model.weights, model.speakers)
    from wavenet.sampling.graph_sampler import GraphSampler

    return GraphSampler(model.architecture, model.weights, model.speakers)


def main(given: dict[str, Any], interrupts: Interrupts) -> None:
    if "samples" in given and "seconds" in given:
        raise InputError("--samples and --seconds cannot be used together: give one length.")
    if "speaker" in given and "gc_id" in given:
        raise InputError("--speaker and --gc_id cannot be used together: give one speaker.")
    sampler = _load_sampler(given)
    rate = sampler.sample_rate
    samples = given.get("samples", _DEFAULT_SAMPLES)
    if "seconds" in given:
        samples = round(min(given["seconds"] * rate, 2**62))
    prime = read_audio(Path(given["wav_seed"]), rate) if "wav_seed" in given else np.zeros(0)
    if len(prime) + samples > MOST_SAMPLES:
        raise InputError(f"a WAV file holds at most {MOST_SAMPLES:,} samples. Ask for fewer.")
    block_size = 1024 if given["fast_generation"] else 16
    blocks = sampler.stream(
        samples,
        speaker=given.get("speaker", given.get("gc_id")),
        temperature=given["temperature"],
        seed=given["seed"],
        prime=prime,
        block_size=min(given.get("save_every") or block_size, block_size),
    )

    from wavenet.sampling.output import write_audio

    summary_folder = dated_folder(Path(given["logdir"]) / "generate")
    output = Path(given.get("wav_out_path", summary_folder / "generated.wav"))
    write_audio(blocks, samples, prime, rate, output, summary_folder, interrupts)
