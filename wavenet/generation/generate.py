"""`wavenet generate`: from a model and options to audio files, or to a stream."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Iterator, Sequence

import numpy as np

from wavenet.audio.decode import read_audio
from wavenet.errors import InputError
from wavenet.generation.options import MOST_OUTPUTS, GenerateOptions
from wavenet.generation.outputs import Output, plan_outputs
from wavenet.generation.writing import write_audio
from wavenet.runtime.files import dated_folder
from wavenet.runtime.interrupts import Interrupts
from wavenet.runtime.machine import usable_cores
from wavenet.storage.stored_model import read_model
from wavenet.tasks import sampler_of

if TYPE_CHECKING:
    from wavenet.sampling.sampler import Sampler

log = logging.getLogger(__name__)

_STREAMS_A_CORE = 4


def generate_files(
    checkpoint: str, options: GenerateOptions, interrupts: Interrupts, stdout: BinaryIO | None
) -> None:
    """With `stdout`, the audio goes there."""
    sampler = _load_sampler(checkpoint, options)
    rate = sampler.sample_rate
    summaries = Path(options.logdir or "logdir").absolute() / "generate"
    with dated_folder(summaries, "Choose another --logdir.") as summary_folder:
        prime = read_audio(Path(options.wav_seed), rate) if options.wav_seed else np.zeros(0)
        outputs = plan_outputs(options, sampler, summary_folder, len(prime), stdout)
        outputs.sort(key=lambda output: -output.samples)  # A batch takes as long as its longest.
        at_once = _STREAMS_A_CORE * usable_cores() if options.condition else MOST_OUTPUTS
        for first in range(0, len(outputs), at_once):
            batch = outputs[first : first + at_once]
            write_audio(
                _blocks(sampler, batch, prime, options),
                lengths=[output.samples for output in batch],
                prime=prime,
                sample_rate=rate,
                destinations=[output.destination for output in batch],
                summary_folder=None if first else summary_folder,
                interrupts=interrupts,
            )
            if interrupts.has_received():
                return


def _load_sampler(checkpoint: str, options: GenerateOptions) -> Sampler:
    model = read_model(checkpoint, options.wavenet_params, options.averaged)
    log.info(model.describe())
    for name in ("gc_channels", "gc_cardinality"):
        given, actual = getattr(options, name), getattr(model.architecture, name)
        if given not in (None, actual):
            raise InputError(
                f"--{name} {given} does not fit {model.path}, which has "
                f"{actual or 'no speakers'}. Leave the flag out."
            )
    if options.fast_generation:
        return sampler_of(model, options.precision)
    from wavenet.sampling.graph_sampler import GraphSampler  # Imports TensorFlow.

    return GraphSampler.of(model)


def _blocks(
    sampler: Sampler, batch: Sequence[Output], prime: np.ndarray, options: GenerateOptions
) -> Iterator[np.ndarray]:
    # Short enough for the audio to start, and for Ctrl-C to be answered, at once.
    block_size = max(1024 // len(batch), 256) if options.fast_generation else 16
    return sampler.stream_batch(
        None if options.condition else batch[0].samples,
        speakers=[output.speaker for output in batch],
        seeds=[output.seed for output in batch],
        conditions=[output.condition for output in batch],
        temperature=options.temperature,
        top_p=options.top_p,
        prime=prime,
        block_size=min(options.save_every or block_size, block_size),
    )
