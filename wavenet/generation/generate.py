"""`wavenet generate`: from a model and options to audio files, or to a stream."""

from __future__ import annotations

import logging
import os
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Iterator, NamedTuple, Sequence

import numpy as np

from wavenet.audio.decode import AudioFile
from wavenet.config.params import ModelParams
from wavenet.config.speakers import describe_voice, names_one_voice
from wavenet.errors import InputError, listing
from wavenet.features.frame_arrays import is_array_file
from wavenet.features.given_frames import own_format
from wavenet.generation.frame_outputs import generate_frame_files
from wavenet.generation.options import MOST_OUTPUTS, GenerateOptions
from wavenet.generation.outputs import Output, admit_outputs, plan_outputs
from wavenet.generation.summary import SUMMARY_SECONDS, SummaryClips
from wavenet.generation.writing import write_outputs
from wavenet.runs.output_gate import OutputGate
from wavenet.runs.stored_model import StoredModel, read_model
from wavenet.system.files import dated_folder
from wavenet.system.machine import usable_cores
from wavenet.system.signals import Interrupts
from wavenet.tasks import sampler_of

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)

_STREAMS_A_CORE = 4


class _Prime(NamedTuple):
    """The end of `--wav_seed`: all of it that can affect what follows."""

    audio: np.ndarray
    skipped_frames: int  # The hops before it.


def generate_files(
    checkpoint: str, options: GenerateOptions, interrupts: Interrupts, stdout: BinaryIO | None
) -> None:
    """With `stdout`, the audio goes there."""
    model = read_model(checkpoint, options.wavenet_params, options.averaged)
    sampler = _sampler(model, options)
    speakers = _speakers(model, options)
    log.info(model.describe() + _describe_speakers(model, speakers))
    if sampler.params.predicts_frames:
        generate_frame_files(model, sampler, speakers, options)
    else:
        _generate_audio_files(model, sampler, speakers, options, interrupts, stdout)


def _generate_audio_files(
    model: StoredModel,
    sampler: Sampler,
    speakers: list[Any],
    options: GenerateOptions,
    interrupts: Interrupts,
    stdout: BinaryIO | None,
) -> None:
    seed = None
    if options.wav_seed:
        seed = AudioFile.measure(Path(options.wav_seed), sampler.sample_rate)

    can_summarise = find_spec("tensorboard") is not None
    if options.logdir and options.wav_out_path and not can_summarise:
        raise InputError(
            "--logdir needs TensorBoard for its summary. Install it, or omit the flag."
        )

    with ExitStack() as cleanup:
        summary_folder = None
        if options.logdir or not options.wav_out_path:  # A summary holds the end of the seed.
            parent = Path(options.logdir or "logdir").absolute() / "generate"
            summary_folder = cleanup.enter_context(dated_folder(parent, "Choose another --logdir."))
        target = options.wav_out_path or f"{summary_folder}{os.sep}"
        outputs = plan_outputs(options, sampler, target, speakers, seed.length if seed else 0)
        _say_how_mels_are_read(outputs, sampler.params, options.mel_format)
        gate = OutputGate()
        gate.protect("part of the model", model.files)
        gate.protect("the --wav_seed", [options.wav_seed])
        admit_outputs(outputs, gate)

        clips = _generate(sampler, outputs, seed, options, interrupts, stdout)
        if summary_folder and can_summarise:
            clips.write(summary_folder)


def _generate(
    sampler: Sampler,
    outputs: list[Output],
    seed: AudioFile | None,
    options: GenerateOptions,
    interrupts: Interrupts,
    stdout: BinaryIO | None,
) -> SummaryClips:
    outputs = sorted(outputs, key=lambda each: -each.samples)  # A batch lasts as its longest does.
    at_once = _STREAMS_A_CORE * usable_cores() if options.condition else MOST_OUTPUTS
    prime = _prime(seed, sampler.params)
    lengths = [output.samples for output in outputs[:at_once]]
    clips = SummaryClips(prime.audio, lengths, sampler.sample_rate)
    for first in range(0, len(outputs), at_once):
        batch = outputs[first : first + at_once]
        blocks = _blocks(sampler, batch, prime, options)
        if first == 0:
            blocks = clips.collecting(blocks)
        write_outputs(batch, seed, blocks, options.save_every, interrupts, stdout)
        if interrupts.has_received():
            break
    return clips


def _sampler(model: StoredModel, options: GenerateOptions) -> Sampler:
    for name in ("gc_channels", "gc_cardinality"):
        given = getattr(options, name)
        actual = getattr(model.architecture, name)
        if given not in (None, actual):
            raise InputError(
                f"--{name} {given} does not fit {model.path}, which has "
                f"{actual or 'no speakers'}. Leave the flag out."
            )
    if options.fast_generation:
        return sampler_of(model, options.precision)
    if model.architecture.params.predicts_frames:
        raise InputError("--fast_generation false can make only audio. Leave it out.")
    from wavenet.generation.graph_sampler import GraphSampler  # Imports TensorFlow.

    return GraphSampler.of(model)


def _speakers(model: StoredModel, options: GenerateOptions) -> list[Any]:
    """One for each output of a source. A comma separates speakers, unless it is in a label."""
    named: list[Any] = []
    for text in options.speaker:
        is_whole = model.speakers is not None and names_one_voice(text, model.speakers)
        named += [text] if is_whole else text.split(",")
    named = named or [options.gc_id]
    outputs = options.num_outputs or len(named)
    if outputs < len(named):
        raise InputError(f"--num_outputs {outputs} is too few for {len(named)} speakers.")
    return [named[index % len(named)] for index in range(outputs)]


def _describe_speakers(model: StoredModel, speakers: list[Any]) -> str:
    if model.speakers is None:
        return ""
    voices = dict.fromkeys(describe_voice(speaker, model.speakers) for speaker in speakers)
    return f"; speaking as {listing(list(voices), most=16)}"


def _say_how_mels_are_read(outputs: list[Output], params: ModelParams, named: str | None) -> None:
    """Nothing in an array tells one tool's mels from another's."""
    has_arrays = any(each.condition and is_array_file(each.condition) for each in outputs)
    if has_arrays and params.local_condition == "mel" and not named:
        log.info(
            f"Reading mels in the model's format ({params.mel_format}: {params.sample_rate} Hz, "
            f"hop {params.hop_length}). For another tool's, give --mel_format."
        )


def _prime(seed: AudioFile | None, params: ModelParams) -> _Prime:
    if seed is None:
        return _Prime(np.zeros(0, np.float32), skipped_frames=0)
    # The network's memory, the filter's, and the frames that both of them look at.
    needed = params.receptive_field + params.filter_order
    needed += (params.frame_neighbours + 2) * params.hop_length
    kept = max(needed, SUMMARY_SECONDS * params.sample_rate)
    skipped_frames = max(seed.length - kept, 0) // params.hop_length
    return _Prime(seed.read_from(skipped_frames * params.hop_length), skipped_frames)


def _blocks(
    sampler: Sampler, batch: Sequence[Output], prime: _Prime, options: GenerateOptions
) -> Iterator[np.ndarray]:
    conditions: list[Any] = [output.condition for output in batch]
    mel_format = options.mel_format
    if options.condition and prime.skipped_frames:
        conditions = [sampler.frames(c, mel_format)[prime.skipped_frames :] for c in conditions]
        mel_format = own_format(sampler.params)
    # Short enough for the audio to start, and for Ctrl-C to be answered, at once.
    block_size = max(1024 // len(batch), 256) if options.fast_generation else 16
    return sampler.stream_batch(
        None if options.condition else batch[0].samples,
        speakers=[output.speaker for output in batch],
        seeds=[output.seed for output in batch],
        conditions=conditions,
        temperature=options.temperature,
        top_p=options.top_p,
        prime=prime.audio,
        refine=options.refine,
        mel_format=mel_format,
        block_size=min(options.save_every or block_size, block_size),
    )
