"""A corpus of `[frames, channels]` arrays to predict, in place of audio."""

from __future__ import annotations

import hashlib
import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import numpy as np

from wavenet.audio.encode import is_generated
from wavenet.corpus.cache import DecodedCache
from wavenet.corpus.label_file import chosen_files
from wavenet.corpus.options import CorpusOptions
from wavenet.corpus.recordings import Corpus, Recording
from wavenet.corpus.scan import Found, describe_passed_over, is_our_folder, single_file, walk_files
from wavenet.errors import InputError, WaveNetError, count
from wavenet.features.array_files import open_frames, refuse_other_tools_file
from wavenet.features.checks import checked_targets
from wavenet.runtime.progress import progress_bar
from wavenet.spec.params import ModelParams

log = logging.getLogger(__name__)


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
