"""Watching output as it is made, to say so if it is silent or stuck."""

from __future__ import annotations

import logging
from typing import Iterable, Iterator, Sequence

import numpy as np

from wavenet.audio.sound_check import measure_sound
from wavenet.errors import listing

log = logging.getLogger(__name__)

_MIN_SAMPLES_TO_JUDGE_BY = 200
_MIN_SECONDS_TO_JUDGE_BY = 0.5
_TAIL_SECONDS = 3
_MAX_WATCHED = 16
_SILENT_DECIBELS = -60
_UNDER_THE_PRIME = 25
_STUCK_MOVEMENT = 0.1  # In dB. The steadiest real sounds move ten times as much.


def watched(
    blocks: Iterable[np.ndarray], names: Sequence[str], sample_rate: int, prime: np.ndarray
) -> Iterator[np.ndarray]:
    """Pass on blocks of [streams, time] of free generation, and then judge how each ended."""
    tails = np.zeros((len(names), 0), np.float32)[:_MAX_WATCHED]
    for block in blocks:
        tails = np.hstack([tails, block[:_MAX_WATCHED]])[:, -_TAIL_SECONDS * sample_rate :]
        yield block
    seconds = tails.shape[1] / sample_rate
    if seconds < _MIN_SECONDS_TO_JUDGE_BY:
        return
    # `MonotonyWatch` tells of one that is constant.
    sounds = {name: measure_sound([t], sample_rate) for name, t in zip(names, tails) if np.ptp(t)}
    limit: float = _SILENT_DECIBELS
    if prime.any():  # What continues a quiet seed is meant to be quiet.
        limit = min(limit, measure_sound([prime], sample_rate).level - _UNDER_THE_PRIME)
    silent = [name for name, sound in sounds.items() if sound.level < limit]
    stuck = [
        n for n, sound in sounds.items() if sound.movement < _STUCK_MOVEMENT and n not in silent
    ]
    for which, fault in (
        (silent, f"nearly silent (under {limit:.0f} dBFS)"),
        (stuck, "stuck on one sound"),
    ):
        if which:
            log.warning(
                f"the last {seconds:.1f} s of {listing(which)} are {fault}. Try a higher "
                "--temperature, another --seed or another checkpoint, or train for longer."
            )


class MonotonyWatch:
    """Warns if a stream is one value from start to end, as a collapsed model's is."""

    def __init__(self, streams: int) -> None:
        self._lowest = np.full(streams, np.inf)
        self._highest = np.full(streams, -np.inf)
        self._samples = 0

    def observe(self, block: np.ndarray, is_last: bool) -> None:
        axes = tuple(range(1, block.ndim))
        self._lowest = np.minimum(self._lowest, block.min(axis=axes, initial=np.inf))
        self._highest = np.maximum(self._highest, block.max(axis=axes, initial=-np.inf))
        self._samples += block.shape[1]
        is_constant = (self._lowest == self._highest).any()
        if is_last and is_constant and self._samples >= _MIN_SAMPLES_TO_JUDGE_BY:
            log.warning(
                "the model's output is one repeated value. If the temperature is not very low, "
                "its training has collapsed: use an earlier checkpoint, or a lower learning rate."
            )
