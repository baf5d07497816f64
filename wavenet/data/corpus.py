"""A corpus: its recordings, and reading a stretch of one as an `Example`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import (
    Any,
    Callable,
    ClassVar,
    Container,
    Iterator,
    Mapping,
    NamedTuple,
    Sequence,
    TypeVar,
)

import numpy as np

from wavenet.config.options import CorpusOptions
from wavenet.config.params import ModelParams
from wavenet.data.example import Example
from wavenet.errors import InputError, WaveNetError, count, printable
from wavenet.features.frame_arrays import open_frames, require_finite, wanted_shape
from wavenet.features.frames import Frames, Track
from wavenet.features.given_frames import GivenFrames

AddNoise = Callable[[Example, Sequence[int]], Example]  # Given a seed.
AnyCorpus = TypeVar("AnyCorpus", bound="Corpus")


class FrameFile(NamedTuple):
    """The file that holds a recording's conditions."""

    path: str
    length: int  # As it is stored, before any conversion.
    checksum: int
    given: GivenFrames
    bands_first: bool | None
    samples: int  # Of its audio, at its own rate.
    doubt: str | None = None  # Why it seems not to be in its format.

    def track(self, params: ModelParams) -> Track:
        conversion = self.given.conversion
        if conversion is None:
            return Track(params, self.length, self._read)
        return Track(
            params,
            conversion.length(self.length),
            lambda first, stop: conversion.between(self._read, self.length, range(first, stop)),
        )

    def _read(self, first: int, stop: int) -> np.ndarray:
        given = self.given
        with unchanged_frames():
            array = open_frames(self.path, wanted_shape(given.params), given.params.lc_channels)
            frames = given.by_frame(array, self.path, self.bands_first, self.samples)
            if len(frames) != self.length:
                raise InputError(f"{self.path} had {self.length} frames, and has {len(frames)}.")
            require_finite(frames[first:stop], given.params, self.path)
        return np.array(frames[first:stop], np.float32)


@contextmanager
def unchanged_frames() -> Iterator[None]:
    """Read frames that were checked at the start, so that an error means that they changed."""
    try:
        yield
    except InputError as error:
        raise WaveNetError(f"the frames changed during the run: {error.with_flags}") from error


class Recording(NamedTuple):
    name: str
    path: str
    digest: bytes  # Of the file's bytes.
    length: int
    start: int = 0  # In the decoded file, after the leading silence.
    trimmed: int = 0  # At both ends together.
    gain: float = 1.0
    speaker: int = 0
    frame_file: FrameFile | None = None
    samples_digest: bytes = b""
    warning: str = ""  # The decoder's.
    has_offset: bool = False  # One that stays in what is read.
    is_generated: bool = False
    withheld: int = 0  # Samples that are on the other side of a split by time.
    offset: float = 0.0  # It is taken from each sample, before the gain.
    loudest: float = 0.0  # Frame RMS, before the gain.

    @property
    def file_length(self) -> int:
        return self.length + self.trimmed + self.withheld


class Skipped(NamedTuple):
    name: str
    path: str
    reason: str
    loudest: float | None = None  # Frame RMS, if the file could be decoded.

    def __str__(self) -> str:
        return f"{printable(self.name)}: {self.reason}"


class Chunk(NamedTuple):
    """Where an example's targets are. They count from the end of the trimmed leading silence."""

    recording: Recording
    start: int
    stop: int


@dataclass(frozen=True)
class Corpus(ABC):
    """Recordings of what a model predicts. Each task names the subclass that reads its own."""

    root: Path
    params: ModelParams
    recordings: list[Recording]
    skipped: list[Skipped]
    passed_over: Counter[str]  # Files that are no recordings, by their extension.
    unlabelled: list[Recording]  # By no speaker that is known.

    takes_input_noise: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def load(cls, root: Path, flag: str, options: CorpusOptions, params: ModelParams) -> Corpus:
        """Find and check the recordings under `root`, which messages call `flag`."""

    @abstractmethod
    def read(self, recording: Recording, start: int, stop: int) -> np.ndarray:
        """Return [time, *sample_shape] of a trimmed recording."""

    @abstractmethod
    def inputs_and_targets(self, chunk: Chunk, context: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an example's inputs, [context + time - 1, ...], and targets, [time, ...]."""

    @abstractmethod
    def describe_length(self, samples: int) -> str:
        """Put a number of samples or frames into the units that users know."""

    @abstractmethod
    def describe_baseline(self, name: str) -> str:
        """Give the loss of a model that knows no past, for the corpus that is called `name`."""

    def describe(self) -> str:
        return f"{count(len(self.recordings), 'file')}, {self.describe_length(self.samples)}"

    def describe_sources(self) -> list[str]:
        """Return lines on what was read beside the recordings."""
        return []

    def named_speakers(self) -> list[str]:
        """Return each recording's speaker or "", or nothing if the layout names no speakers."""
        return []

    def texts_digest(self) -> str:
        """Identify what the recordings are taken to say, if anything."""
        return ""

    def caveats(self) -> list[str]:
        """Return warnings about the corpus as a whole."""
        return []

    def details(self) -> dict[str, Any]:
        """Return what the JSON of `inspect` gains for this kind of corpus."""
        return {}

    def describe_details(self) -> list[str]:
        """Return the `details` as lines."""
        return []

    def target_moments(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each channel's mean and deviation, if the model standardises what it predicts."""
        return None

    def training_noise(self, input_noise: float) -> AddNoise | None:
        """Return what gives an example its random numbers, such as `--input_noise`, if any."""
        return None

    def example(self, chunk: Chunk, context: int | None = None) -> Example:
        """Read a chunk after its `context`, by default a receptive field, with its conditions."""
        context = self.params.receptive_field if context is None else context
        inputs, targets = self.inputs_and_targets(chunk, context)
        frames = self.frames(chunk, context)
        speaker = chunk.recording.speaker
        return Example(inputs, targets, len(targets), speaker, frames.values, frames.offset)

    def frames(self, chunk: Chunk, context: int) -> Frames:
        """Return the conditions of a chunk and its context. A model without any gets no rows."""
        track = self.track(chunk.recording)
        if track is None:
            return Frames(np.zeros((0, self.params.frame_inputs), np.float32), 0, 1, 0)
        shift = chunk.recording.start
        return track.frames(shift + chunk.start - context, shift + chunk.stop, begins_at=shift)

    def track(self, recording: Recording) -> Track | None:
        """Return the conditions of the untrimmed file, if the model has any."""
        return recording.frame_file.track(self.params) if recording.frame_file else None

    @property
    def samples(self) -> int:
        return sum(recording.length for recording in self.recordings)

    @property
    def files(self) -> list[str]:
        """The paths of all that was read for it, used or not."""
        recordings = self.recordings + self.unlabelled
        frames = [each.frame_file.path for each in recordings if each.frame_file]
        return [each.path for each in recordings] + [each.path for each in self.skipped] + frames

    def only_speakers(self, rows: Container[int]) -> Corpus:
        return replace(self, recordings=[each for each in self.recordings if each.speaker in rows])

    def without(self: AnyCorpus, reasons: Mapping[str, str]) -> AnyCorpus:
        """Skip the recordings of these names, each for its reason."""
        kept = [r for r in self.recordings if r.name not in reasons]
        left = [
            Skipped(r.name, r.path, reasons[r.name]) for r in self.recordings if r.name in reasons
        ]
        return replace(self, recordings=kept, skipped=self.skipped + left)

    def without_ours(self) -> Corpus:
        """Skip what we generated, unless that is all: such a folder was named on purpose."""
        reason = "we generated it. To use such files, name a folder that holds no others"
        ours = {each.name: reason for each in self.recordings if each.is_generated}
        return self.without(ours) if len(ours) < len(self.recordings) else self
