"""A corpus of `[frames, channels]` arrays to predict, in place of audio.

An input is a frame in the user's own units, and one more value: 1 for a real frame. Padding with
zeros thus means "no frame", which the network takes as the mean.
"""

from __future__ import annotations

import hashlib
import logging
import os
from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from wavenet.audio.encode import is_generated
from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION
from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.corpus import AddNoise, Chunk, Corpus, Recording, unchanged_frames
from wavenet.data.example import Example
from wavenet.data.label_file import chosen_files
from wavenet.data.scan import Found, describe_passed_over, is_our_folder, single_file, walk_files
from wavenet.data.statistics import standard_deviation, target_statistics
from wavenet.errors import InputError, count
from wavenet.features.frame_arrays import (
    checked_targets,
    open_frames,
    read_targets,
    refuse_other_tools_file,
)
from wavenet.system.console import progress_bar

log = logging.getLogger(__name__)

_FRAMES_AT_ONCE = 2**14


class FrameCorpus(Corpus):
    """Its "samples" are frames. Nothing is trimmed, scaled or cached."""

    takes_input_noise = True

    @classmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        """Read every file once, so that a bad one cannot end the run days later."""
        if options.silence_threshold or options.normalize_peak:
            log.warning("--silence_threshold and --normalize_peak do nothing to frames.")
        if params.has_frames and not options.features_dir:
            raise InputError(
                "this model has conditions. Give their folder as --features_dir, with a .npy file "
                "under the name of each in --data_dir."
            )
        files, passed_over = chosen_files(_find_arrays(root, flag, options), root, flag, options)
        recordings = []
        for file in progress_bar(iterable=files, desc="Checking frames", unit="file", leave=False):
            frames = read_targets(file.path, params)
            digest = hashlib.sha256(frames.tobytes()).digest()
            recording = Recording(file.name, file.path, digest, len(frames), samples_digest=digest)
            recordings.append(recording._replace(is_generated=is_generated(Path(file.path))))
        return cls(root, params, recordings, [], passed_over, []).without_ours()

    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Return [frames, channels], which must lie inside the recording."""
        channels = self.params.target_channels
        with unchanged_frames():
            frames = open_frames(recording.path, f"[frames, {channels}]", channels)
            if len(frames) != recording.file_length:
                raise InputError(f"{recording.path} had {count(recording.file_length, 'frame')}.")
            own = frames[recording.start + start : recording.start + stop]
            return checked_targets(own, self.params, recording.path)

    def inputs_and_targets(self, chunk: Chunk, context: int) -> tuple[np.ndarray, np.ndarray]:
        return frames_after_context(self, chunk, context)

    def describe(self) -> str:
        return f"{super().describe()} of {count(self.params.target_channels, 'channel')}"

    def describe_length(self, samples: int) -> str:
        return count(samples, "frame")

    def describe_baseline(self, name: str) -> str:
        return describe_gaussian_baseline(self, name)

    def target_moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.sum([block.sum(axis=0) for block in self._blocks()], axis=0) / self.samples
        squares = np.sum([((block - mean) ** 2).sum(axis=0) for block in self._blocks()], axis=0)
        return mean, standard_deviation(squares / self.samples, mean)

    def training_noise(self, input_noise: float) -> AddNoise | None:
        """Return what adds Gaussian noise of that many deviations to the real input frames."""
        if not input_noise:
            return None
        scales = np.append(input_noise * self.target_moments()[1], 0)

        def with_noise(example: Example, seed: Sequence[int]) -> Example:
            noise = np.random.RandomState(seed).standard_normal(example.inputs.shape) * scales
            is_real = example.inputs[:, -1:]
            return example._replace(inputs=(example.inputs + is_real * noise).astype(np.float32))

        return with_noise

    def _blocks(self) -> Iterator[np.ndarray]:
        for recording in self.recordings:
            for start in range(0, recording.length, _FRAMES_AT_ONCE):
                stop = min(start + _FRAMES_AT_ONCE, recording.length)
                yield self.read(recording, start, stop).astype(np.float64)


def frames_after_context(
    corpus: Corpus, chunk: Chunk, context: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a chunk's inputs, each with the value that marks it as real, and its frames."""
    first = max(chunk.start - context, 0)
    frames = corpus.read(chunk.recording, first, chunk.stop)
    silence = context - (chunk.start - first)
    inputs = np.zeros((silence + len(frames) - 1, frames.shape[1] + 1), frames.dtype)
    inputs[silence:, :-1], inputs[silence:, -1] = frames[:-1], 1
    return inputs, frames[chunk.start - first :]


def describe_gaussian_baseline(corpus: Corpus, name: str) -> str:
    log_deviation = target_statistics(corpus)[TARGET_LOG_DEVIATION]
    nats = log_deviation[log_deviation > CONSTANT].mean() + np.log(2 * np.pi * np.e) / 2
    return (
        f"On the {name} data, a model that ignores earlier frames would have a loss of {nats:.3f}."
    )


def _find_arrays(root: Path, flag: str, options: CorpusOptions) -> Found:
    """Find the `.npy` files, and count the others. Conditions in a folder below are neither."""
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
