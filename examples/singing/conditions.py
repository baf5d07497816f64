"""From an HTK label file and an F0 track to the conditions that the `singing` preset takes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from world import FRAME_SECONDS

MOST_PHONES = 59  # Three values for the place in the phone, and two for F0, make 64.
SILENCE = "pau"
PHONES_FILE = "phones.txt"
_HTK_SECONDS = 1e-7
_EDGE_SECONDS = 0.03  # How long a phone's start and end are felt.
_BLENDING_FRAMES = 3
_MOST_MISMATCH_SECONDS = 0.5
_FULL_CONTEXT = re.compile(r"[^-]*-([^+]+)\+")


class Phone(NamedTuple):
    name: str
    start: float  # In seconds.
    stop: float


def read_labels(path: Path) -> list[Phone]:
    """Each line has a start, an end, and a phone or a full-context label around one."""
    phones: list[Phone] = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        fields = re.match(r"\s*([0-9]+)\s+([0-9]+)\s+(\S+)", line)
        if not fields:
            raise ValueError(
                f"line {number} of {path} must be a start, an end and a phone, with the times as "
                "whole numbers of 100 ns."
            )
        in_context = _FULL_CONTEXT.match(fields[3])
        name = in_context[1] if in_context else fields[3]
        name = SILENCE if name == "sil" else name
        phone = Phone(name, int(fields[1]) * _HTK_SECONDS, int(fields[2]) * _HTK_SECONDS)
        if phone.stop < phone.start or (phones and phone.start < phones[-1].start):
            raise ValueError(f"line {number} of {path} goes back in time. Sort the lines.")
        phones.append(phone)
    if not phones:
        raise ValueError(f"{path} has no labels.")
    return phones


def phone_of_each_frame(phones: Sequence[Phone], frames: int) -> np.ndarray:
    """Indices into `phones`."""
    seconds = frames * FRAME_SECONDS
    if abs(phones[-1].stop - seconds) > _MOST_MISMATCH_SECONDS:
        raise ValueError(
            f"the labels last {phones[-1].stop:.2f} s, but their F0 track {seconds:.2f} s. Labels "
            "count in 100 ns, and the track has a value every 5 ms."
        )
    starts = [round(phone.start / FRAME_SECONDS) for phone in phones]
    return np.maximum(np.searchsorted(starts, np.arange(frames), side="right") - 1, 0)


def conditions(phones: Sequence[Phone], f0: np.ndarray, inventory: Sequence[str]) -> np.ndarray:
    """[frames, 64]. A phone that is not in the inventory has no channel of its own."""
    present = phone_of_each_frame(phones, len(f0))
    one_hot = np.zeros((len(phones), MOST_PHONES))
    one_hot[:, : len(inventory)] = [[each.name == name for name in inventory] for each in phones]
    # Each phone blends into the next. Told its neighbours outright, a model learns songs by heart.
    blended = gaussian_filter1d(one_hot[present], _BLENDING_FRAMES, axis=0)

    times = np.arange(len(f0)) * FRAME_SECONDS
    since_start = np.maximum(times - np.array([each.start for each in phones])[present], 0)
    until_stop = np.maximum(np.array([each.stop for each in phones])[present] - times, 0)
    place = [
        since_start / (since_start + until_stop + FRAME_SECONDS),
        np.exp(-since_start / _EDGE_SECONDS),
        np.exp(-until_stop / _EDGE_SECONDS),
    ]

    is_voiced = f0 > 0
    if not is_voiced.any():
        raise ValueError("the F0 track has no voiced frame.")
    log_f0 = np.interp(times, times[is_voiced], np.log(f0[is_voiced]))
    voicing = gaussian_filter1d(is_voiced.astype(float), _BLENDING_FRAMES)
    return np.column_stack([blended, *place, log_f0, voicing]).astype(np.float32)
