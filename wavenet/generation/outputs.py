"""Which files `wavenet generate` is to make, and from what."""

from __future__ import annotations

import logging
import mmap
import os
import posixpath
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from wavenet.audio.containers import is_audio_name
from wavenet.audio.decode import DecodeError
from wavenet.audio.encode import is_generated, is_wav_or_empty
from wavenet.config.options import STDOUT, GenerateOptions
from wavenet.config.params import ModelParams
from wavenet.config.speakers import describe_voice, names_one_voice
from wavenet.data.scan import is_our_folder, walk_files
from wavenet.errors import InputError, count, listing, printable
from wavenet.features.conditions import require_frame_model
from wavenet.features.frame_arrays import refuse_other_tools_file
from wavenet.features.frames import Track
from wavenet.runs.output_gate import OutputGate, is_stream
from wavenet.runs.stored_model import StoredModel
from wavenet.system.signals import Interrupts

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler


log = logging.getLogger(__name__)

DEFAULT_NAME = "generated.wav"
_FIELD = re.compile(r"\{(speaker|index)\}")
_MAX_LABEL_BYTES = 100


class Request(NamedTuple):
    """One `wavenet generate` command, with its model loaded."""

    model: StoredModel
    sampler: Sampler
    speakers: list[Any]  # One for each output of a condition.
    options: GenerateOptions
    interrupts: Interrupts
    stdout: BinaryIO | None  # If the output goes there.
    text: str | None = None  # Of --text, or in the --text_file.
    is_live: bool = False  # The text is empty, and its lines arrive on the standard input.


class Output(NamedTuple):
    path: Path
    is_named_by_us: bool  # Such a file replaces only one that has our mark.
    samples: int  # New ones, after any seed.
    speaker: Any
    seed: int | None
    condition: Path | None
    track: Track | None  # The condition's frames.


def choose_speakers(model: StoredModel, options: GenerateOptions) -> list[Any]:
    """Return, and print, the speaker of each output. A comma parts two, unless it is in a label."""
    named: list[Any] = []
    for spelt in options.speaker:
        is_whole = model.speakers is not None and names_one_voice(spelt, model.speakers)
        named += [spelt] if is_whole else spelt.split(",")
    named = named or [options.gc_id]
    outputs = options.num_outputs or len(named)
    if outputs < len(named):
        raise InputError(f"--num_outputs {outputs} is too few for {len(named)} speakers.")
    line = model.describe()
    if model.speakers is not None:
        voices = dict.fromkeys(describe_voice(speaker, model.speakers) for speaker in named)
        line += f"; speaking as {listing(list(voices), most=16)}"
    log.info(line)
    return [named[index % len(named)] for index in range(outputs)]


def plan_outputs(
    request: Request, target: str, primed: int, default_length: int, suffix: str
) -> list[Output]:
    """List the outputs. `target` is `--wav_out_path`, and `primed` the length of the seed.

    The outputs for a folder of conditions take their names from those, and end in `suffix`.
    """
    options = request.options
    condition = Path(options.condition) if options.condition else None
    is_folder = condition is not None and condition.is_dir()
    is_named_by_us = is_folder or target.endswith(os.sep) or len(request.speakers) > 1
    is_named_by_us |= bool(_FIELD.search(target))
    sources: list[tuple[str, Path | None, Track | None]]  # Each with its name in the `target`.
    if condition is not None and is_folder:
        is_file = is_audio_name(target) or target.lower().endswith(suffix) or os.path.isfile(target)
        if is_file or not target:
            raise InputError(f"--condition is a folder, so --wav_out_path must be one: {target}.")
        found = _read_folder(request, condition)
        sources = [(name + suffix, path, track) for name, path, track in found]
    else:
        track = request.sampler.track(condition, options.mel_format) if condition else None
        sources = [(DEFAULT_NAME if target.endswith(os.sep) else "", condition, track)]

    targets = _filled_in(target, request)
    outputs: list[Output] = []
    for name, condition, track in sources:
        samples = _length(request, condition, track, primed, default_length)
        paths = _told_apart([Path(each, name) for each in targets])
        for own_path, speaker in zip(paths, request.speakers):
            seed = None if options.seed is None else options.seed + len(outputs)
            output = Output(own_path, is_named_by_us, samples, speaker, seed, condition, track)
            outputs.append(output)
    if len(outputs) > 1 and (target == STDOUT or is_stream(Path(target))):
        raise InputError(f"--wav_out_path {target} carries one output. For several, name a file.")
    return outputs


def admit_outputs(request: Request, outputs: list[Output], suffix: str) -> None:
    """Refuse to write over an input, or over a file that is unlikely to be an earlier output."""
    gate = OutputGate()
    gate.protect("part of the model", request.model.files)
    gate.protect("the --wav_seed", [request.options.wav_seed])
    gate.protect("the --text_file", [request.options.text_file])
    gate.protect("the --lexicon", [request.options.lexicon])
    gate.protect("a --condition", (output.condition for output in outputs))
    for path, is_named_by_us, *_ in outputs:
        may_replace = None
        if is_named_by_us:
            may_replace = is_generated
        elif not (is_audio_name(path.name) or path.suffix.lower() == suffix or is_stream(path)):
            may_replace = is_wav_or_empty  # Anything else there is likelier a slip of the hand.
        gate.admit(path, "--wav_out_path", may_replace)
    if request.options.timings:
        if request.text is None or len(outputs) > 1:
            raise InputError("--timings needs a --text or a --text_file, and one output.")
        gate.admit(Path(request.options.timings), "--timings")


def _length(
    request: Request, condition: Path | None, track: Track | None, primed: int, default: int
) -> int:
    """Return the number of new samples. With a condition, the flags can only shorten it."""
    params = request.sampler.output_params
    asked = request.options.samples
    if request.options.seconds is not None:
        asked = params.samples_in(request.options.seconds)
    if asked == 0 and not primed:
        raise InputError("the output would be empty. Raise --samples or --seconds.")
    if track is None:
        return default if asked is None else asked
    covered = track.length * params.condition_hop
    if primed > covered:
        raise InputError(
            f"the frames of {printable(str(condition))} cover "
            f"{count(covered, params.sample_noun)}, but --wav_seed alone has {primed:,}. Give a "
            "longer --condition, which starts with the seed's frames."
        )
    return covered - primed if asked is None else min(asked, covered - primed)


def _filled_in(target: str, request: Request) -> list[str]:
    """Return `target` for each speaker, with `{speaker}` and `{index}` replaced."""
    if "{speaker}" in target and request.model.speakers is None:
        raise InputError("--wav_out_path has {speaker}, but this model has none. Use {index}.")
    targets = []
    for speaker, index in zip(request.speakers, _indices(len(request.speakers))):
        # A label is anyone's text, so it must not lead to another folder.
        label = re.sub(r"[^\w+-]", "_", str(speaker)).encode()[:_MAX_LABEL_BYTES]
        named = target.replace("{speaker}", label.decode(errors="ignore") or "_")
        targets.append(named.replace("{index}", index))
    return targets


def _told_apart(paths: list[Path]) -> list[Path]:
    """Return different paths as they are, and others as out-0.wav, out-1.wav and so on."""
    if len({str(path).casefold() for path in paths}) == len(paths):
        return paths
    numbered = zip(paths, _indices(len(paths)))
    return [path.parent / f"{path.stem}-{index}{path.suffix}" for path, index in numbered]


def _indices(outputs: int) -> list[str]:
    return [str(index).zfill(len(str(outputs - 1))) for index in range(outputs)]


def _read_folder(request: Request, folder: Path) -> list[tuple[str, Path, Track]]:
    """Read every condition now, so that a bad one is not found an hour later.

    The frames wait in a temporary file, as a folder may hold more than memory does.
    """
    params = request.model.params
    mel_format = request.options.mel_format
    spooled = []
    with tempfile.TemporaryFile() as spool:
        for name, path in find_conditions(folder, params, mel_format).items():
            try:
                if not path.is_file():
                    raise DecodeError(path, "it is not a regular file")
                frames = request.sampler.track(path, mel_format).whole()
            except DecodeError as error:
                log.warning(f"skipped {printable(str(path))}: {error.reason}")
            except InputError as error:
                if path.suffix.lower() != ".npz" or mel_format:
                    raise
                log.warning(f"skipped a file: {error.with_flags}")  # It may hold anything.
            else:
                spooled.append((name, path, frames.shape, frames.dtype, spool.tell()))
                spool.write(frames.tobytes())
        if not spooled:
            raise InputError(f"no file in {folder} can be read. Convert them to WAV or FLAC.")
        spool.flush()
        mapped = mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ)
    return [
        (name, path, Track.from_array(params, np.ndarray(shape, dtype, mapped, offset)))
        for name, path, shape, dtype, offset in spooled
    ]


def find_conditions(
    folder: Path, params: ModelParams, mel_format: str | None = None
) -> dict[str, Path]:
    """Return each usable file, by the relative name, less its extension, of its output."""
    require_frame_model(params)
    files = {file.name: Path(file.path) for file in walk_files(os.fspath(folder), is_our_folder)}
    takes_audio = params.local_condition == "mel"
    arrays = [name for name in files if name.lower().endswith(".npy")]
    audio = [name for name in files if takes_audio and is_audio_name(name)]
    archives = [name for name in files if name.lower().endswith(".npz")]
    # What we made of these files before is no condition, unless there is nothing else.
    recorded = [name for name in audio if not (files[name].is_file() and is_generated(files[name]))]
    if recorded or arrays or archives:
        audio = recorded

    # Frames that lie beside their audio may be another tool's, so unless named they go second.
    chosen: list[str] = []
    for names in (arrays, archives, audio) if mel_format else (audio, arrays, archives):
        taken = {_stem(name) for name in chosen}
        chosen += [name for name in names if _stem(name) not in taken]
    if not chosen:
        for path in files.values():
            refuse_other_tools_file(path)
        kinds = "audio or .npy" if takes_audio else ".npy"
        raise InputError(f"{folder} has no {kinds} files. Point --condition at some.")
    uses = Counter(_stem(name) for name in chosen)
    return {_stem(name) if uses[_stem(name)] == 1 else name: files[name] for name in chosen}


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
