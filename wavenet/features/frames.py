"""A recording's frames, and which of them each sample has, in training and in generation."""

from __future__ import annotations

import sys
from typing import Callable, NamedTuple

import numpy as np

from wavenet.audio.mel import band_edges
from wavenet.config.params import ModelParams
from wavenet.errors import InputError
from wavenet.features.pitch import pitch_from_mels


def require_resolved_bands(params: ModelParams) -> None:
    edges = band_edges(params.mel_settings)
    if edges[2] - edges[0] <= params.sample_rate / params.fft_size:
        raise InputError(
            f'{params.mel_settings.bands} mel bands are too narrow for an "fft_size" of '
            f"{params.fft_size}: some would be empty. Raise it, or use fewer bands."
        )


def network_frames(frames: np.ndarray, params: ModelParams) -> np.ndarray:
    """Return frames as the network takes them: `mel_pitch` adds log pitch and voicing."""
    if params.mel_pitch:
        pitch = pitch_from_mels(frames, params.mel_settings)
        frames = np.column_stack([frames, np.log(pitch.hertz), pitch.voicing])
    return frames.astype(np.float32)


class Frames(NamedTuple):
    """The frames of a stretch of samples, as the network takes them.

    Sample i has the frame `values[neighbours + (offset + i) // hop]`. The silence before a
    recording has a negative place there, and shares the first frame.
    """

    values: np.ndarray
    offset: int
    hop: int
    neighbours: int  # At each end, for the convolution over frames.

    def between(self, start: int, stop: int) -> Frames:
        """Return the frames of samples `start` to `stop` alone."""
        first = max((self.offset + start) // self.hop, 0)
        last = max((self.offset + stop - 1) // self.hop, 0)
        values = self.values[first : last + 1 + 2 * self.neighbours]
        return self._replace(values=values, offset=self.offset + start - first * self.hop)


class Track:
    """All the frames of one recording, read as they are needed."""

    frames_at_once = 32  # How far it pays to read ahead.

    def __init__(
        self, params: ModelParams, length: int, read: Callable[[int, int], np.ndarray]
    ) -> None:
        self.params = params
        self.length = length
        self.read = read

    @classmethod
    def from_array(cls, params: ModelParams, frames: np.ndarray) -> Track:
        return cls(params, len(frames), lambda first, stop: frames[first:stop])

    def length_up_to(self, stop: int) -> int:
        return min(stop, self.length)

    def whole(self) -> np.ndarray:
        """Return all of its [frames, channels], once they have come."""
        return self.read(0, self.length_up_to(sys.maxsize))

    def forget_before(self, frame: int) -> None:
        """Say that earlier frames will not be read again."""

    def rows(self, first: int, stop: int) -> np.ndarray:
        """Return these [frames, channels]. Past either end, the end's frame repeats."""
        last = self.length_up_to(max(stop, 1)) - 1
        wanted = np.minimum(np.maximum(np.arange(first, stop), 0), last)  # `np.clip` is slow.
        return self.read(int(wanted[0]), int(wanted[-1]) + 1)[wanted - wanted[0]]

    def part(self, first: int, stop: int) -> Track:
        """Return these frames as a track of their own."""
        return Track.from_array(self.params, self.rows(first, stop))

    def frames(self, start: int, stop: int, begins_at: int = 0) -> Frames:
        """Return the frames of these samples, of which those before `begins_at` are silence."""
        hop = self.params.condition_hop
        neighbours = self.params.frame_neighbours
        first = max(start, begins_at) // hop
        last = max(stop - 1, begins_at) // hop
        values = network_frames(self.rows(first - neighbours, last + 1 + neighbours), self.params)
        return Frames(values, start - first * hop, hop, neighbours)
