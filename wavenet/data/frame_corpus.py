"""A corpus of `[frames, channels]` arrays to predict, in place of audio."""

from __future__ import annotations

import hashlib
import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

import numpy as np

from wavenet.audio.encode import is_generated
from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.config.params import ModelParams
from wavenet.data.audio_corpus import Chunk, example_of
from wavenet.data.cache import DecodedCache
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.example import Example, audio_example_shapes, padded_in_time
from wavenet.data.label_file import chosen_files
from wavenet.data.options import CorpusOptions
from wavenet.data.scan import Found, describe_passed_over, is_our_folder, single_file, walk_files
from wavenet.errors import InputError, WaveNetError, count, listing
from wavenet.features.frame_arrays import checked_targets, open_frames, refuse_other_tools_file
from wavenet.system.console import progress_bar

log = logging.getLogger(__name__)


_FRAMES_AT_ONCE = 2**14
_LEAST_RELATIVE_DEVIATION = 1e-6  # Less is float32's rounding.
_LEAST_DEVIATION = 1e-20  # Its logarithm must stay above `CONSTANT`.


@dataclass(frozen=True)
class FrameCorpus(Corpus):
    """Its "samples" are frames. Nothing is trimmed, scaled or cached."""

    def describe_length(self, samples: int) -> str:
        return count(samples, "frame")

    def describe(self) -> str:
        channels = count(self.params.target_channels, "channel")
        return (
            f"{count(len(self.recordings), 'file')}, {count(self.samples, 'frame')} of {channels}"
        )

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """[frames, channels], which must lie inside the recording."""
        try:
            frames = _open(recording.path, self.params)
            if len(frames) != recording.file_length:
                raise InputError(f"{recording.path} had {count(recording.file_length, 'frame')}.")
            own = frames[recording.start + start : recording.start + stop]
            return checked_targets(own, self.params, recording.path)
        except InputError as error:
            raise WaveNetError(f"the frames changed during the run: {error.with_flags}") from error


def load_frame_corpus(root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
    """Every file is read once, so that a bad one cannot end the run days later."""
    if options.silence_threshold or options.normalize_peak:
        log.warning("--silence_threshold and --normalize_peak do nothing to frames.")
    files, passed_over = chosen_files(_find_arrays(root, flag, options), root, flag, options)
    recordings = []
    for file in progress_bar(iterable=files, desc="Checking frames", unit="file", leave=False):
        frames = checked_targets(_open(file.path, params), params, file.path)
        digest = hashlib.sha256(frames.tobytes()).digest()
        recording = Recording(
            name=file.name,
            path=file.path,
            digest=digest,
            start=0,
            length=len(frames),
            trimmed=0,
            gain=1.0,
            samples_digest=digest,
            is_generated=is_generated(Path(file.path)),
        )
        recordings.append(recording)
    cache = DecodedCache(options.cache_path, params.sample_rate)
    return FrameCorpus(root, cache, recordings, [], params, passed_over).without_ours()


def _open(path: str, params: ModelParams) -> np.ndarray:
    return open_frames(path, f"[frames, {params.target_channels}]", params.target_channels)


def _find_arrays(root: Path, flag: str, options: CorpusOptions) -> Found:
    """The `.npy` files, and a count of the others. Conditions in a folder below are neither."""
    if root.is_file():
        return single_file(root, flag)
    if not root.is_dir():
        raise InputError(f"there is no folder {root}. Point {flag} at your .npy files.")
    conditions = options.features_dir and os.path.realpath(options.features_dir)

    def skips_folder(folder: str, names: Sequence[str]) -> bool:
        return is_our_folder(folder, names) or os.path.realpath(folder) == conditions

    files = list(walk_files(os.path.realpath(root), skips_folder))
    arrays = [file for file in files if file.name.lower().endswith(".npy")]
    others = Counter(os.path.splitext(file.name)[1].lower() for file in files)
    del others[".npy"]
    if not arrays:
        for file in files:
            refuse_other_tools_file(file.path)
        only = f", only {describe_passed_over(others)}" if others else ""
        raise InputError(
            f'{root} has no .npy files{only}, and "target": "npy" predicts arrays. Save one of '
            "[frames, channels] for each recording with numpy.save."
        )
    return Found(arrays, others)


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
