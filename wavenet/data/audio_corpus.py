"""Reading a stretch of a recording as the network trains on it: its signal, speaker and frames."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from wavenet.audio.mel import log_mels_between
from wavenet.config.params import ModelParams
from wavenet.data.corpus import Corpus, FrameFile, Recording
from wavenet.data.example import Example
from wavenet.errors import InputError, WaveNetError
from wavenet.features.frame_arrays import open_frames, require_finite, wanted_shape
from wavenet.features.frames import Track, mel_settings


class Chunk(NamedTuple):
    """Where an example's targets are. They count from the end of the trimmed leading silence."""

    recording: Recording
    start: int
    stop: int


def read_chunk(corpus: Corpus, chunk: Chunk, context: int) -> Example:
    """The chunk's samples as targets, after `context` samples of the audio before, or silence."""
    params = corpus.params
    recording = chunk.recording
    first = max(chunk.start - context, 0)
    signal = corpus.read(recording, first - params.filter_order, chunk.stop)
    if params.filter_order:
        # Imported here, so that most runs start without waiting for numba.
        from wavenet.features.excitation import excitation_of, with_high_band

        signal = excitation_of(signal, params, track_of(corpus, recording), recording.start + first)
        if params.fill_high_band:
            signal = with_high_band(signal, params, seed=[*recording.digest[:8], first % 2**32])
    leading_silence = first - (chunk.start - context)
    signal = np.pad(signal, (leading_silence, 0))
    return example_of(corpus, chunk, context, inputs=signal[:-1], targets=signal[context:])


def example_of(
    corpus: Corpus, chunk: Chunk, context: int, inputs: np.ndarray, targets: np.ndarray
) -> Example:
    """With the chunk's speaker and conditions."""
    recording = chunk.recording
    track = track_of(corpus, recording)
    frames = np.zeros((0, corpus.params.frame_inputs), np.float32)
    frame_offset = 0
    if track is not None:
        start = recording.start + chunk.start - context
        stop = recording.start + chunk.stop
        own = track.frames(start, stop, begins_at=recording.start)
        frames = own.values
        frame_offset = own.offset
    return Example(
        inputs=inputs,
        targets=targets,
        length=chunk.stop - chunk.start,
        speaker=recording.speaker,
        frames=frames,
        frame_offset=frame_offset,
    )


def track_of(corpus: Corpus, recording: Recording) -> Track | None:
    """The frames of the untrimmed file, if the model has any."""
    if recording.frame_file is not None:
        return _stored_track(recording.frame_file, corpus.params)
    if corpus.params.local_condition == "mel":
        return _mel_track(corpus, recording)
    return None


def conditions_of(corpus: Corpus, recording: Recording, frames: int) -> np.ndarray | None:
    """The first of a recording's conditions, for a model that predicts as many frames."""
    track = track_of(corpus, recording)
    return None if track is None else track.rows(recording.start, recording.start + frames)


def _mel_track(corpus: Corpus, recording: Recording) -> Track:
    """Mels cost too little to be worth a cache."""
    settings = mel_settings(corpus.params)
    read = partial(corpus.read_untrimmed, recording)

    def compute(first: int, stop: int) -> np.ndarray:
        return log_mels_between(read, recording.file_length, range(first, stop), settings)

    return Track(corpus.params, settings.frame_count(recording.file_length), compute)


def _stored_track(file: FrameFile, params: ModelParams) -> Track:
    given = file.given

    def read(first: int, stop: int) -> np.ndarray:
        try:
            array = open_frames(file.path, wanted_shape(given.params), given.params.lc_channels)
            frames = given.by_frame(array, file.path, file.bands_first, file.samples)
            if len(frames) != file.length:
                raise InputError(f"{file.path} had {file.length} frames, and has {len(frames)}.")
            require_finite(frames[first:stop], given.params, file.path)
        except InputError as error:
            raise WaveNetError(f"the frames changed during the run: {error.with_flags}") from error
        return np.array(frames[first:stop], np.float32)

    conversion = given.conversion
    if conversion is None:
        return Track(params, file.length, read)

    def convert(first: int, stop: int) -> np.ndarray:
        return conversion.between(read, file.length, range(first, stop))

    return Track(params, conversion.length(file.length), convert)
