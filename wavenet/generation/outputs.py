"""Which files `wavenet generate` is to make, and from what."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wavenet.audio.containers import is_audio_name
from wavenet.audio.decode import DecodeError
from wavenet.audio.encode import Encoding, is_generated, is_wav_or_empty
from wavenet.errors import InputError, printable
from wavenet.features.conditions import find_conditions
from wavenet.generation.options import DEFAULT_SAMPLES, STDOUT, GenerateOptions
from wavenet.runs.output_gate import OutputGate, is_stream

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)

DEFAULT_NAME = "generated.wav"


class Output(NamedTuple):
    path: Path | None  # None is the standard output.
    encoding: Encoding
    is_named_by_us: bool  # Such a file replaces only one that has our mark.
    samples: int  # New ones, after any seed.
    speaker: Any
    seed: int | None
    condition: Path | None


class _Source(NamedTuple):
    """What is generated once for each speaker."""

    path: Path
    is_named_by_us: bool
    samples: int
    condition: Path | None


def plan_outputs(
    options: GenerateOptions, sampler: Sampler, target: str, speakers: list[Any], primed: int
) -> list[Output]:
    """`target` is `--wav_out_path`, or its default. `primed` is the length of the seed."""
    condition = Path(options.condition) if options.condition else None
    if condition is not None and condition.is_dir():
        sources = _sources_in_folder(options, sampler, condition, Path(target), primed)
    else:
        is_folder = target.endswith(os.sep)
        path = Path(target, DEFAULT_NAME) if is_folder else Path(target)
        samples = samples_to_make(options, sampler, condition, primed)
        sources = [_Source(path, is_folder, samples, condition)]

    encoding = Encoding.for_name(sources[0].path.name, options.sample_format, sampler.sample_rate)
    outputs: list[Output] = []
    for source in sources:
        if primed + source.samples > encoding.most_samples:
            raise InputError(
                f"a {encoding.container} file holds at most {encoding.most_samples:,} samples. "
                "Ask for fewer."
            )
        for path, speaker in zip(numbered(source.path, len(speakers)), speakers):
            output = Output(
                path=None if target == STDOUT else path,
                encoding=encoding,
                is_named_by_us=source.is_named_by_us or len(speakers) > 1,
                samples=source.samples,
                speaker=speaker,
                seed=None if options.seed is None else options.seed + len(outputs),
                condition=source.condition,
            )
            outputs.append(output)
    if len(outputs) > 1 and (target == STDOUT or is_stream(Path(target))):
        raise InputError(f"--wav_out_path {target} carries one output. For several, name a file.")
    return outputs


def admit_outputs(outputs: list[Output], gate: OutputGate) -> None:
    gate.protect("a --condition", (output.condition for output in outputs))
    for output in outputs:
        if output.path is None:
            continue
        may_replace = None
        if output.is_named_by_us:
            may_replace = is_generated
        elif not is_audio_name(output.path.name) and not is_stream(output.path):
            may_replace = is_wav_or_empty  # Anything else there is likelier a slip of the hand.
        gate.admit(output.path, "--wav_out_path", may_replace)


def samples_to_make(
    options: GenerateOptions,
    sampler: Sampler,
    condition: Path | None,
    primed: int,
    default: int = DEFAULT_SAMPLES,
) -> int:
    """With a condition, --samples and --seconds can only shorten it."""
    asked = options.samples
    if options.seconds is not None:
        asked = round(min(options.seconds * sampler.params.steps_a_second, 2**62))
    if asked == 0 and not primed:
        raise InputError("the output would be empty. Raise --samples or --seconds.")
    if condition is None:
        return default if asked is None else asked
    covered = len(sampler.frames(condition, options.mel_format)) * sampler.params.condition_hop
    if primed > covered:
        raise InputError(
            f"the frames of {printable(str(condition))} cover {covered:,} samples, but --wav_seed "
            f"alone has {primed:,}. Give a longer --condition, which starts with the seed's frames."
        )
    return covered - primed if asked is None else min(asked, covered - primed)


def numbered(path: Path, count: int) -> list[Path]:
    """out.wav, or out-0.wav, out-1.wav and so on."""
    if count == 1:
        return [path]
    digits = len(str(count - 1))
    return [path.parent / f"{path.stem}-{index:0{digits}}{path.suffix}" for index in range(count)]


def _sources_in_folder(
    options: GenerateOptions, sampler: Sampler, folder: Path, target: Path, primed: int
) -> list[_Source]:
    """Every file is read once now, so that a bad one is not found an hour later."""
    if is_audio_name(target.name) or target.is_file():
        raise InputError(f"--condition is a folder, so --wav_out_path must be one, not {target}.")
    sources = []
    for name, path in find_conditions(folder, sampler.params, options.mel_format).items():
        try:
            if not path.is_file():
                raise DecodeError(path, "it is not a regular file")
            samples = samples_to_make(options, sampler, path, primed)
        except DecodeError as error:
            log.warning(f"skipped {printable(str(path))}: {error.reason}")
        except InputError as error:
            if path.suffix.lower() != ".npz" or options.mel_format:
                raise
            log.warning(f"skipped a file: {error.with_flags}")  # It may hold anything.
        else:
            sources.append(_Source(target / name, True, samples, path))
    if not sources:
        raise InputError(f"no file in {folder} can be read. Convert them to WAV or FLAC.")
    return sources
