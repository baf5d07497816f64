"""`wavenet generate` for a model that predicts frames: it writes `.npy` files."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wavenet.audio.encode import GENERATED_COMMENT
from wavenet.errors import InputError, count, printable
from wavenet.features.conditions import find_conditions
from wavenet.features.frame_arrays import read_targets
from wavenet.generation.options import GenerateOptions
from wavenet.generation.outputs import numbered, samples_to_make
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.runs.stored_model import StoredModel

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)

_DEFAULT_FRAMES = 1_000


class _Output(NamedTuple):
    path: Path
    condition: Path | None
    frames: int  # New ones, after any seed.
    speaker: Any


def generate_frame_files(
    model: StoredModel, sampler: Sampler, speakers: list[Any], options: GenerateOptions
) -> None:
    """A `--wav_seed` is an array of frames too, and begins each output."""
    prime = read_targets(options.wav_seed, sampler.params) if options.wav_seed else None
    outputs = _plan(sampler, speakers, options, primed=0 if prime is None else len(prime))

    gate = OutputGate()
    gate.protect("part of the model", model.files)
    gate.protect("the --wav_seed", [options.wav_seed])
    gate.protect("a --condition", [output.condition for output in outputs])
    for output in outputs:
        # Real frames go by the names of their conditions.
        if output.path != Path(options.wav_out_path or "") and output.path.exists():
            raise InputError(
                f"{printable(str(output.path))} is already there. Remove it, or choose another "
                "--wav_out_path."
            )
        gate.admit(output.path, "--wav_out_path")

    for index, output in enumerate(outputs):
        frames = sampler.generate(
            output.frames,
            speaker=output.speaker,
            temperature=options.temperature,
            top_p=options.top_p,
            seed=None if options.seed is None else options.seed + index,
            prime=prime,
            condition=output.condition,
            refine=options.refine,
            mel_format=options.mel_format,
        )
        frames = frames if prime is None else np.vstack([prime, frames])
        with drafted(output.path) as draft, open(draft, "wb") as file:
            np.save(file, frames)
            file.write(GENERATED_COMMENT.encode())  # NumPy ignores it; a corpus does not.
        log.info(f"Wrote {printable(str(output.path))}: {count(len(frames), 'frame')}")


def _plan(
    sampler: Sampler, speakers: list[Any], options: GenerateOptions, primed: int
) -> list[_Output]:
    target = options.wav_out_path or ""
    condition = Path(options.condition) if options.condition else None
    sources: dict[Path, Path | None]
    if condition is not None and condition.is_dir():
        if not target or target.lower().endswith(".npy") or os.path.isfile(target):
            raise InputError("--condition is a folder, so --wav_out_path must name one.")
        found = find_conditions(condition, sampler.params)
        sources = {Path(target, name).with_suffix(".npy"): path for name, path in found.items()}
    elif target.lower().endswith(".npy"):
        sources = {Path(target): condition}
    else:
        raise InputError(
            "this model predicts frames, not audio. Give a --wav_out_path that ends in .npy."
        )
    outputs = []
    for path, source in sources.items():
        frames = samples_to_make(options, sampler, source, primed, default=_DEFAULT_FRAMES)
        for own_path, speaker in zip(numbered(path, len(speakers)), speakers):
            outputs.append(_Output(own_path, source, frames, speaker))
    return outputs
