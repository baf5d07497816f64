"""Which files `wavenet generate` is to make, and from what."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from wavenet.audio.decode import DecodeError
from wavenet.audio.wav import MOST_SAMPLES
from wavenet.errors import InputError, printable
from wavenet.generation.options import DEFAULT_SAMPLES, GenerateOptions
from wavenet.generation.writing import Destination
from wavenet.sampling.conditions import find_conditions

if TYPE_CHECKING:
    from wavenet.sampling.sampler import Sampler

log = logging.getLogger(__name__)


class Output(NamedTuple):
    destination: Destination
    samples: int  # New ones, after any seed.
    speaker: Any
    seed: int | None
    condition: Path | None


def _speakers(options: GenerateOptions, sampler: Sampler) -> list[Any]:
    speakers: list[Any] = [
        part
        for text in options.speaker
        for part in ([text] if text in sampler.speakers else text.split(","))
    ] or [options.gc_id]
    outputs = options.num_outputs or len(speakers)
    if outputs < len(speakers):
        raise InputError(f"--num_outputs {outputs} is too few for {len(speakers)} speakers.")
    return [speakers[i % len(speakers)] for i in range(outputs)]


def _samples(
    options: GenerateOptions, sampler: Sampler, condition: Path | None, primed: int
) -> int:
    """With a condition, --samples and --seconds can only shorten it."""
    samples = MOST_SAMPLES if condition else DEFAULT_SAMPLES
    if options.samples is not None:
        samples = options.samples
    if options.seconds is not None:
        samples = round(min(options.seconds * sampler.sample_rate, 2**62))
    if condition is not None:
        covered = len(sampler.frames(condition)) * sampler.params.hop_length
        samples = min(samples, max(covered - primed, 0))
    if primed + samples > MOST_SAMPLES:
        raise InputError(f"a WAV file holds at most {MOST_SAMPLES:,} samples. Ask for fewer.")
    return samples


def _numbered(first: Path, count: int) -> list[Path]:
    digits = len(str(count - 1))
    others = [first.parent / f"{first.stem}-{i:0{digits}}{first.suffix}" for i in range(count)]
    return [first] if count == 1 else others


def _sources_in_folder(
    options: GenerateOptions, sampler: Sampler, summary_folder: Path, primed: int
) -> list[tuple[Path, Path | None, int]]:
    """Every file is read once now, so that a bad one is not found an hour later."""
    folder, target = Path(str(options.condition)), Path(options.wav_out_path or summary_folder)
    if target.suffix.lower() == ".wav" or target.is_file():
        raise InputError(f"--condition is a folder, so --wav_out_path must be one, not {target}.")
    sources: list[tuple[Path, Path | None, int]] = []
    for name, path in find_conditions(folder, sampler.params).items():
        if (target / name).exists() and target.samefile(folder):
            raise InputError(
                f"{target / name} is beside its --condition. Choose another --wav_out_path."
            )
        try:
            if not path.is_file():
                raise DecodeError(path, "it is not a regular file")
            sources.append((target / name, path, _samples(options, sampler, path, primed)))
        except DecodeError as error:
            log.warning(f"skipped {printable(str(path))}: {error.reason}")
    if not sources:
        raise InputError(f"no file in {folder} can be read. Convert them to WAV or FLAC.")
    return sources


def _require_inputs_spared(outputs: list[Output]) -> None:
    inputs = {os.path.realpath(output.condition) for output in outputs if output.condition}
    for path in (output.destination for output in outputs):
        if isinstance(path, Path) and os.path.realpath(path) in inputs:
            raise InputError(f"{path} is a --condition. Choose another --wav_out_path, to keep it.")


def plan_outputs(
    options: GenerateOptions,
    sampler: Sampler,
    summary_folder: Path,
    primed: int,
    stdout: BinaryIO | None,
) -> list[Output]:
    condition = Path(options.condition) if options.condition else None
    if condition is not None and condition.is_dir():
        sources = _sources_in_folder(options, sampler, summary_folder, primed)
    else:
        target = options.wav_out_path or f"{summary_folder}{os.sep}"
        path = Path(target, "generated.wav") if target.endswith(os.sep) else Path(target)
        sources = [(path, condition, _samples(options, sampler, condition, primed))]
    speakers = _speakers(options, sampler)
    outputs: list[Output] = []
    for first, source, samples in sources:
        for path, speaker in zip(_numbered(first, len(speakers)), speakers):
            seed = None if options.seed is None else options.seed + len(outputs)
            outputs.append(Output(stdout or path, samples, speaker, seed, source))
    if stdout is not None and len(outputs) > 1:
        raise InputError("--wav_out_path - carries one output. For several, name a file.")
    _require_inputs_spared(outputs)
    return outputs
