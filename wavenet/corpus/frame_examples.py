"""The examples of a model that predicts frames, their statistics, and noise on their inputs.

An input is a frame in the user's own units, and one more value: 1 for a real frame. Padding with
zeros thus means "no frame", which the network takes as the mean.
"""

from __future__ import annotations

import logging
from typing import Callable, Iterator, Sequence

import numpy as np

from wavenet.corpus.chunks import Chunk, example_of
from wavenet.corpus.example import Example, audio_example_shapes, padded_in_time
from wavenet.corpus.recordings import Corpus
from wavenet.errors import InputError, count, listing
from wavenet.spec.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.spec.params import ModelParams

log = logging.getLogger(__name__)

_FRAMES_AT_ONCE = 2**14
_LEAST_RELATIVE_DEVIATION = 1e-6  # Less is float32's rounding.
_LEAST_DEVIATION = 1e-20  # Its logarithm must stay above `CONSTANT`.


def frame_example_shapes(params: ModelParams) -> Example:
    channels = params.target_channels
    shapes = audio_example_shapes(params)
    return shapes._replace(inputs=[None, channels + 1], targets=[None, channels])


def read_frame_chunk(corpus: Corpus, chunk: Chunk, context: int) -> Example:
    first = max(chunk.start - context, 0)
    frames = corpus.read(chunk.recording, first, chunk.stop)
    inputs = np.pad(frames[:-1], [(0, 0), (0, 1)], constant_values=1)
    inputs = padded_in_time(inputs, context - (chunk.start - first), 0)
    return example_of(corpus, chunk, context, inputs, targets=frames[chunk.start - first :])


def _blocks(corpus: Corpus) -> Iterator[np.ndarray]:
    for recording in corpus.recordings:
        for start in range(0, recording.length, _FRAMES_AT_ONCE):
            stop = min(start + _FRAMES_AT_ONCE, recording.length)
            yield corpus.read(recording, start, stop).astype(np.float64)


def mean_and_deviation(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Of each channel. A constant one has a deviation of exactly 0."""
    mean = np.sum([block.sum(axis=0) for block in _blocks(corpus)], axis=0) / corpus.samples
    squares = np.sum([((block - mean) ** 2).sum(axis=0) for block in _blocks(corpus)], axis=0)
    return mean, deviation_of(squares / corpus.samples, mean)


def deviation_of(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Exactly 0 for a channel that varies by no more than rounding, in whatever units."""
    deviation = np.sqrt(np.maximum(variance, 0))
    least = np.maximum(_LEAST_RELATIVE_DEVIATION * np.abs(mean), _LEAST_DEVIATION)
    return deviation * (deviation > least)


def target_statistics(corpus: Corpus) -> dict[str, np.ndarray]:
    """The values of the model's variables that standardise what it predicts."""
    mean, deviation = mean_and_deviation(corpus)
    constant = [str(channel) for channel in np.flatnonzero(deviation == 0)]
    if len(constant) == len(mean):
        raise InputError(f"every frame in {corpus.root} is the same, so there is nothing to learn.")
    if constant:
        log.warning(
            f"the frames never change in {count(len(constant), 'channel')} ({listing(constant)}, "
            "counting from 0). Those are left out of the loss, and generated as they are."
        )
    log_deviation = np.log(deviation, out=np.full(len(mean), CONSTANT), where=deviation > 0)
    return {
        TARGET_MEAN: mean.astype(np.float32),
        TARGET_LOG_DEVIATION: log_deviation.astype(np.float32),
    }


def describe_difficulty(corpus: Corpus, name: str) -> str:
    log_deviation = target_statistics(corpus)[TARGET_LOG_DEVIATION]
    entropy = log_deviation[log_deviation > CONSTANT].mean() + np.log(2 * np.pi * np.e) / 2
    return f"Loss of one Gaussian for each channel of the {name} frames: {entropy:.3f} nats a value"


def input_noise(corpus: Corpus, level: float) -> Callable[[Example, Sequence[int]], Example]:
    """What adds Gaussian noise of `level` deviations to an example's inputs, given a seed."""
    scales = np.append(level * mean_and_deviation(corpus)[1], 0)

    def with_noise(example: Example, seed: Sequence[int]) -> Example:
        noise = np.random.RandomState(seed).standard_normal(example.inputs.shape) * scales
        is_real = example.inputs[:, -1:]
        return example._replace(inputs=(example.inputs + is_real * noise).astype(np.float32))

    return with_noise
