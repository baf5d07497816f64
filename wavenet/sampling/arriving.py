"""A condition whose frames come in blocks, while its audio is being made."""

from __future__ import annotations

from typing import Callable, Iterator

import numpy as np

from wavenet.errors import InputError
from wavenet.features.frames import Track
from wavenet.features.given_frames import GivenFrames
from wavenet.spec import checks
from wavenet.spec.params import ModelParams

_FRAMES_TO_JUDGE_BY = 200
_MAX_SQUARE_BLOCKS = 100  # Those at the start wait for a block that shows which axis is time.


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
        if len(first_frames) < _FRAMES_TO_JUDGE_BY:
            first_frames = np.vstack([first_frames, frames])
            if len(first_frames) >= _FRAMES_TO_JUDGE_BY:
                judge(first_frames, bands_first)
        yield frames
    if not len(first_frames):
        raise InputError("the condition ended without a frame. Is its iterator used up?")
    if len(first_frames) < _FRAMES_TO_JUDGE_BY:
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
