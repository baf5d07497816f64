"""What a conditioned model generates from: audio or frames, as arrays, files or arriving blocks."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator, Mapping, Union

import numpy as np

from wavenet.audio.containers import is_audio_name
from wavenet.audio.decode import AudioFile
from wavenet.audio.encode import is_generated
from wavenet.audio.mel import log_mels
from wavenet.config import checks
from wavenet.config.architecture import FRAME_MEAN
from wavenet.config.mel_formats import OWN
from wavenet.config.params import ModelParams
from wavenet.data.scan import is_our_folder, walk_files
from wavenet.errors import InputError, printable
from wavenet.features.frame_arrays import (
    is_array_file,
    open_frames,
    refuse_other_tools_file,
    require_same_units,
    wanted_shape,
    warn_if_unusual,
)
from wavenet.features.frames import Track, mel_settings
from wavenet.features.given_frames import GivenFrames
from wavenet.generation.arguments import mono_audio

Condition = Union[np.ndarray, str, "os.PathLike[str]", Iterator[np.ndarray]]

_MAX_RMS_OF_A_MEAN = 0.5  # No corpus of true log-mels has a mean frame as loud as this.

_ARRIVING_FRAMES_CHECKED = 200
_MAX_SQUARE_BLOCKS = 100  # Those at the start wait for a block that shows which axis is time.


def name_of(condition: Condition) -> str:
    return os.fsdecode(condition) if isinstance(condition, (str, os.PathLike)) else "the condition"


def require_frame_model(params: ModelParams) -> None:
    if params.local_condition == "none":
        raise InputError(
            "this model was trained without local conditioning, so it takes no --condition. "
            "To continue a recording, use --wav_seed."
        )


def read_frames(
    condition: Condition,
    params: ModelParams,
    mel_format: str | None,
    statistics: Mapping[str, np.ndarray],
) -> np.ndarray:
    """A new array of [frames, channels]. For a mel model, one axis means audio at its rate."""
    return np.concatenate(list(_blocks_of(condition, params, mel_format, statistics, warns=False)))


def track_of_condition(
    condition: Condition,
    params: ModelParams,
    mel_format: str | None,
    statistics: Mapping[str, np.ndarray],
) -> Track:
    """Return the frames to generate from, and warn if they are far from those of training."""
    blocks = _blocks_of(condition, params, mel_format, statistics, warns=True)
    if isinstance(condition, Iterator):
        return ArrivingTrack(params, blocks)
    return Track.of_array(params, np.concatenate(list(blocks)))


def _blocks_of(
    condition: Condition,
    params: ModelParams,
    mel_format: str | None,
    statistics: Mapping[str, np.ndarray],
    warns: bool,
) -> Iterator[np.ndarray]:
    require_frame_model(params)
    name = name_of(condition)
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
        return given.converted(map(playable, checked_blocks(condition, given, judge)))
    if _is_audio(condition, params):
        array = _mels_of_audio(condition, params)
        given = GivenFrames(params, OWN)
    else:
        array = _array_of(condition, given.params)
    frames = given.checked(array, name)
    judge(frames, was_rearranged=array.shape[1:] != frames.shape[1:])
    return given.converted([playable(frames)])


def _is_audio(condition: Condition, params: ModelParams) -> bool:
    if params.local_condition != "mel":
        return False
    if isinstance(condition, (str, os.PathLike)):
        return not is_array_file(condition)
    return checks.copied_array(condition, name_of(condition)).ndim == 1


def _array_of(condition: Condition, params: ModelParams) -> np.ndarray:
    if not isinstance(condition, (str, os.PathLike)):
        return checks.copied_array(condition, name_of(condition))
    path = checks.path(condition, "condition")
    if not is_array_file(path):
        raise InputError(
            f"this model was trained on your own frames, which it cannot compute from {path}. "
            f"Give a .npy file of {wanted_shape(params)}."
        )
    return open_frames(path, wanted_shape(params), params.lc_channels)


def _mels_of_audio(condition: Condition, params: ModelParams) -> np.ndarray:
    if isinstance(condition, (str, os.PathLike)):
        audio = AudioFile.measure(Path(checks.path(condition, "condition")), params.sample_rate)
        return log_mels(audio.blocks(), mel_settings(params))
    return log_mels([mono_audio(condition, name_of(condition))], mel_settings(params))


def find_conditions(
    folder: Path, params: ModelParams, mel_format: str | None = None
) -> dict[str, Path]:
    """Each usable file below `folder`, by the relative name of the WAV file to make from it."""
    require_frame_model(params)
    files = {file.name: Path(file.path) for file in walk_files(os.fspath(folder), is_our_folder)}
    takes_audio = params.local_condition == "mel"
    arrays = [name for name in files if name.lower().endswith(".npy")]
    audio = [name for name in files if takes_audio and is_audio_name(name)]
    archives = [name for name in files if name.lower().endswith(".npz")]
    # What we made of these files before is no condition, unless there is nothing else.
    recorded = [name for name in audio if not (files[name].is_file() and is_generated(files[name]))]
    if recorded or arrays or archives:
        audio = recorded

    # Frames that lie beside their audio may be another tool's, so unless named they go second.
    chosen: list[str] = []
    for names in (arrays, archives, audio) if mel_format else (audio, arrays, archives):
        taken = {_stem(name) for name in chosen}
        chosen += [name for name in names if _stem(name) not in taken]
    if not chosen:
        for path in files.values():
            refuse_other_tools_file(path)
        kinds = "audio or .npy" if takes_audio else ".npy"
        raise InputError(f"{folder} has no {kinds} files. Point --condition at some.")
    uses = Counter(_stem(name) for name in chosen)
    return {
        f"{_stem(name) if uses[_stem(name)] == 1 else name}.wav": files[name] for name in chosen
    }


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def checked_blocks(
    blocks: Iterator[np.ndarray], given: GivenFrames, judge: Callable[[np.ndarray, bool], None]
) -> Iterator[np.ndarray]:
    """Blocks of [frames, channels]. `judge` sees the first frames, and whether they were turned."""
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
    """It waits for a frame only when that is read, and `length` counts those that have come."""

    frames_at_once = 1

    def __init__(self, params: ModelParams, blocks: Iterator[np.ndarray]) -> None:
        super().__init__(params, 0, self._read_held)
        self._blocks = blocks
        self._held = np.zeros((0, params.lc_channels), np.float32)

    def length_up_to(self, stop: int) -> int:
        while self.length < stop:
            block = next(self._blocks, None)
            if block is None:
                break
            self._held = np.vstack([self._held, block])
            self.length += len(block)
        return min(stop, self.length)

    def forget_before(self, frame: int) -> None:
        self._held = self._held[-max(self.length - frame, 1) :]

    def _read_held(self, first: int, stop: int) -> np.ndarray:
        forgotten = self.length - len(self._held)
        return self._held[first - forgotten : stop - forgotten]
