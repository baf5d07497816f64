"""A stretch of a recording as the network trains on it: its signal, speaker and frames."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavenet.audio.mel import log_mels_of_span
from wavenet.corpus.recordings import Corpus, Recording
from wavenet.errors import InputError, WaveNetError
from wavenet.features.checks import checked_shape, open_frames, require_finite, wanted_shape
from wavenet.features.frames import Frames, Track, mel_settings


class Chunk(NamedTuple):
    audio: np.ndarray  # A receptive field of context, then the targets.
    length: int  # Of the targets.
    speaker: int
    frames: Frames | None = None

    def part(self, start: int, stop: int) -> Chunk:
        """Targets `start` to `stop`, with their own context."""
        end = len(self.audio) - self.length + stop
        frames = self.frames.between(start, end) if self.frames else None
        return Chunk(self.audio[start:end], stop - start, self.speaker, frames)


def track_of(corpus: Corpus, recording: Recording) -> Track | None:
    """Of the untrimmed file. Mels cost too little to be worth a cache."""
    params, file = corpus.params, recording.frame_file

    def computed(first: int, stop: int) -> np.ndarray:
        settings = mel_settings(params)
        samples = corpus.read_untrimmed(recording, *settings.span(first, stop))
        return log_mels_of_span(samples, settings)

    def stored(first: int, stop: int) -> np.ndarray:
        assert file is not None
        try:
            frames = checked_shape(open_frames(file.path, wanted_shape(params)), params, file.path)
            if len(frames) != file.length:
                raise InputError(f"{file.path} had {file.length} frames, and has {len(frames)}.")
            require_finite(frames[first:stop], params, file.path)
        except InputError as error:
            raise WaveNetError(f"the frames changed during the run: {error}") from error
        return np.array(frames[first:stop], np.float32)

    if file is not None:
        return Track(params, file.length, stored)
    frames = -(-recording.file_length // params.hop_length)
    return Track(params, frames, computed) if params.has_frames else None


def read_chunk(corpus: Corpus, recording: Recording, start: int, stop: int, context: int) -> Chunk:
    """`start` and `stop` count from the end of the leading silence that was trimmed."""
    params, track, shift = corpus.params, track_of(corpus, recording), recording.start
    first = max(start - context, 0)
    signal = corpus.read(recording, first - params.filter_order, stop)
    if params.filter_order:
        from wavenet.features.excitation import (
            excitation_of,  # Most runs start without waiting for numba.
        )

        signal = excitation_of(signal, params, track, shift + first)
    frames = track.frames(shift + start - context, shift + stop, shift) if track else None
    signal = np.pad(signal, (first - start + context, 0))
    return Chunk(signal, stop - start, recording.speaker, frames)
