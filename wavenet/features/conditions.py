"""What a conditioned model generates from: audio or frames, as arrays, files or arriving blocks."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Union

import numpy as np

from wavenet.audio.decode import AudioFile, mono_audio
from wavenet.audio.mel import log_mels
from wavenet.config import checks
from wavenet.config.architecture import FRAME_MEAN
from wavenet.config.mel_formats import OWN
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, printable
from wavenet.features.frame_arrays import (
    is_array_file,
    open_frames,
    require_same_units,
    wanted_shape,
    warn_if_unusual,
)
from wavenet.features.frames import Track
from wavenet.features.given_frames import GivenFrames
from wavenet.system.arrays import SlidingBuffer

Condition = Union[np.ndarray, str, "os.PathLike[str]", Iterator[np.ndarray], Track]

_MAX_RMS_OF_A_MEAN = 0.5  # No corpus of true log-mels has a mean frame as loud as this.

_ARRIVING_FRAMES_CHECKED = 200
_MAX_SQUARE_BLOCKS = 100  # Those at the start wait for a block that shows which axis is time.


def require_frame_model(params: ModelParams) -> None:
    if params.says_text:
        raise InputError("this model says text, so it takes no --condition. Give --text.")
    if not params.takes_frames:
        raise InputError(
            "this model was trained without local conditioning, so it takes no --condition. "
            "To continue a recording, use --wav_seed."
        )


def read_condition(
    condition: Condition,
    params: ModelParams,
    mel_format: str | None,
    statistics: Mapping[str, np.ndarray],
    warns: bool = True,
) -> Track:
    """Return the checked frames in the model's format. For a mel model, one axis means audio.

    `statistics` are the model's weights that describe its training frames. With `warns`, frames
    that are far from those draw a warning.
    """
    if isinstance(condition, Track):
        return condition
    require_frame_model(params)
    name = os.fsdecode(condition) if isinstance(condition, (str, os.PathLike)) else "the condition"
    given = GivenFrames(params, mel_format)
    # A vocoder can be trained on standardised mels, and then needs just those.
    mean = statistics[FRAME_MEAN][None, : params.lc_channels]
    takes_log_mels = params.local_condition == "mel" and (
        given.conversion or given.peak_rms(mean) < _MAX_RMS_OF_A_MEAN
    )

    def refuse(reason: str | None) -> None:
        if reason and takes_log_mels:
            raise InputError(f"{printable(name)} {reason}")

    def judge(frames: np.ndarray, was_rearranged: bool) -> None:
        refuse(given.doubt(frames, was_rearranged))
        if not takes_log_mels:
            require_same_units(frames, statistics, name)
        if warns:
            warn_if_unusual(next(given.converted([frames])), params, statistics, name)

    def playable(frames: np.ndarray) -> np.ndarray:
        refuse(given.flaw(frames))
        return frames

    if isinstance(condition, Iterator):
        blocks = map(playable, _checked_blocks(condition, given, judge))
        return ArrivingTrack(params, given.converted(blocks))
    array, was_audio = _read_array(condition, name, params, given.params)
    if was_audio:
        given = GivenFrames(params, OWN)
    frames = given.checked(array, name)
    judge(frames, was_rearranged=array.shape[1:] != frames.shape[1:])
    return Track.from_array(params, np.concatenate(list(given.converted([playable(frames)]))))


def _read_array(
    condition: Any, name: str, params: ModelParams, as_given: ModelParams
) -> tuple[np.ndarray, bool]:
    """Return unchecked frames, and whether they are the model's own mels of given audio."""
    takes_audio = params.local_condition == "mel"
    if not isinstance(condition, (str, os.PathLike)):
        array = checks.copied_array(condition, name)
        if takes_audio and array.ndim == 1:
            return log_mels([mono_audio(array, name)], params.mel_settings), True
        return array, False
    path = checks.path(condition, "condition")
    if is_array_file(path):
        return open_frames(path, wanted_shape(as_given), as_given.lc_channels), False
    if not takes_audio:
        raise InputError(
            f"this model was trained on your own frames, which it cannot compute from {path}. "
            f"Give a .npy file of {wanted_shape(params)}."
        )
    file = AudioFile(Path(path), params.sample_rate)
    mels = log_mels(file.raw_blocks(), params.mel_settings)
    if file.gain != 1 or file.offset:  # That is rare, and shows only at the file's end.
        mels = log_mels(file.blocks(), params.mel_settings)
    return mels, True


def _checked_blocks(
    blocks: Iterator[np.ndarray], given: GivenFrames, judge: Callable[[np.ndarray, bool], None]
) -> Iterator[np.ndarray]:
    """Yield [frames, channels]. `judge` sees the first frames, and whether they were turned."""
    first_frames = np.zeros((0, given.params.lc_channels))
    bands_first = False
    for name, array, bands_first in _with_layouts(blocks, given):
        if given.is_all_padding(array):
            continue
        frames = given.checked(array, name, bands_first)
        if len(first_frames) < _ARRIVING_FRAMES_CHECKED:
            first_frames = np.vstack([first_frames, frames])
            if len(first_frames) >= _ARRIVING_FRAMES_CHECKED:
                judge(first_frames, bands_first)
        yield frames
    if not len(first_frames):
        raise InputError("the condition ended without a frame. Is its iterator used up?")
    if len(first_frames) < _ARRIVING_FRAMES_CHECKED:
        judge(first_frames, bands_first)


def _with_layouts(
    blocks: Iterator[np.ndarray], given: GivenFrames
) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each block's name, its array, and whether its bands are first."""
    channels = given.params.lc_channels
    bands_first = None
    waiting = []
    for index, block in enumerate(blocks):
        name = f"block {index} of the condition"
        array = checks.copied_array(block, name)
        if not array.size:
            continue
        waiting.append((name, array))
        if bands_first is None or array.shape[-2:] != (channels, channels):
            bands_first = given.has_bands_first(array)
        if bands_first is not None:
            yield from ((name, array, bands_first) for name, array in waiting)
            waiting = []
        elif len(waiting) == _MAX_SQUARE_BLOCKS:
            break
    if waiting:
        raise InputError(
            f"the condition has only blocks of {channels} x {channels}, so either axis could be "
            "time. Split its first block in two."
        )


class ArrivingTrack(Track):
    """Frames that come in blocks. It waits for one only when that is read."""

    frames_at_once = 1

    def __init__(self, params: ModelParams, blocks: Iterator[np.ndarray]) -> None:
        self._blocks = blocks
        self._held = SlidingBuffer(np.zeros((0, params.lc_channels), np.float32))
        super().__init__(params, 0, self._held.read)

    def length_up_to(self, stop: int) -> int:
        while self.length < stop:
            block = next(self._blocks, None)
            if block is None:
                break
            self._held.append(block)
            self.length = self._held.length
        return min(stop, self.length)

    def forget_before(self, frame: int) -> None:
        self._held.forget_before(min(frame, self.length - 1))
