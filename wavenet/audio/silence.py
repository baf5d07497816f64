"""Finding leading and trailing silence from a recording's energy, one value a hop.

The frames' levels are small enough to keep, so a new threshold needs no second look at the samples.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavenet.system.arrays import ceil_div

HOP = 512
FRAME = 2048
TRIMMING_OFF = 0.001  # An absolute threshold at or under this trims nothing.
INAUDIBLE = 1e-4  # -80 dB: above the dither of 16-bit silence, under any real recording.
SPEAKING_LEVEL = 0.125  # Of a levelled recording's loudest frame. Its peaks then stay under 1.
_LARGE_OFFSET = 0.005
RELATIVE_THRESHOLD = 10 ** (-35 / 20)


class Levels(NamedTuple):
    """How loud a recording is. The arrays have one value for each frame."""

    rms: np.ndarray
    deviation: np.ndarray  # The RMS about the frame's own mean, which leaves out any offset.
    sums: np.ndarray  # Of the samples of each hop.
    offset: float  # The mean of all samples.

    @classmethod
    def from_hops(cls, sums: np.ndarray, energies: np.ndarray, length: int) -> Levels:
        """Compute the levels from the `hop_sums` of the samples and of their squares."""
        variance = _frame_means(energies, length) - _frame_means(sums, length) ** 2
        return cls(
            rms=frame_rms(energies, length).astype("<f4"),
            deviation=np.sqrt(np.maximum(variance, 0)).astype("<f4"),
            sums=sums.astype("<f4"),
            offset=float(sums.sum() / length),
        )


class Sounding(NamedTuple):
    """What to keep of a recording. `start` equals `stop` if that is nothing."""

    start: int
    stop: int
    loudest: float  # Frame RMS.
    has_offset: bool  # One that would have passed for sound, or is large in itself.


def hop_sums(values: np.ndarray, hop: int = HOP) -> np.ndarray:
    padded = np.pad(np.asarray(values, np.float64), (0, -len(values) % hop))
    return padded.reshape(-1, hop).sum(axis=1)


def levelling_gain(audio: np.ndarray) -> float:
    """Return what brings audio to `SPEAKING_LEVEL`. Silence stays as it is."""
    energies = hop_sums(np.square(audio, dtype=np.float64))
    loudest = frame_rms(energies, len(audio)).max() if len(audio) else 0
    return SPEAKING_LEVEL / loudest if loudest > INAUDIBLE else 1.0


def frame_rms(energies: np.ndarray, length: int, frame: int = FRAME, hop: int = HOP) -> np.ndarray:
    """Return the RMS of each frame, from the `hop_sums` of the squared samples."""
    return np.sqrt(_frame_means(energies.astype(np.float32), length, frame, hop))


def span_above(rms: np.ndarray, length: int, threshold: float, hop: int = HOP) -> tuple[int, int]:
    loud = (rms > threshold).nonzero()[0]
    if not loud.size:
        return 0, 0
    return int(loud[0]) * hop, min(length, (int(loud[-1]) + 1) * hop)


def _frame_means(sums: np.ndarray, length: int, frame: int = FRAME, hop: int = HOP) -> np.ndarray:
    """Return the mean of the frame around each hop's start, over the samples that it covers."""
    half = max(frame // hop // 2, 1)
    totals = np.convolve(sums, np.ones(2 * half))[half - 1 : half - 1 + len(sums)]
    centres = np.arange(0, length, hop)
    covered = np.minimum(centres + half * hop, length) - np.maximum(centres - half * hop, 0)
    return totals / covered


def is_large_offset(mean: float, level: float, length: int) -> bool:
    by_chance = 5 * level / length**0.5  # The mean of a short noise can be this far from 0.
    return abs(mean) >= max(_LARGE_OFFSET, by_chance)


def sounding_part(levels: Levels, length: int, threshold: float | None) -> Sounding:
    """Find the part above `threshold` or, without one, within 35 dB of the loudest frame."""
    loudest = _largest(levels.rms)
    has_large_offset = is_large_offset(levels.offset, loudest, length)
    if loudest < INAUDIBLE:
        return Sounding(0, 0, loudest, has_offset=False)
    if threshold is not None and threshold <= TRIMMING_OFF:
        return Sounding(0, length, loudest, has_large_offset)
    limit = loudest * RELATIVE_THRESHOLD if threshold is None else threshold
    span = span_above(levels.rms, length, limit)
    if 2 * levels.offset**2 <= limit**2:  # It brings under half of the energy that counts as sound.
        return Sounding(*span, loudest, has_large_offset)

    part = _part_above_offset(levels, length, threshold)
    return part._replace(has_offset=has_large_offset or part[:2] != span)


def without_offset(levels: Levels, length: int, threshold: float | None) -> tuple[Sounding, float]:
    """Return what to keep of a recording, and the offset to take from it, which is often 0."""
    part = sounding_part(levels, length, threshold)
    if not (part.has_offset or sounding_part(levels, length, None).has_offset):
        return part, 0.0
    # Digital silence at the ends would dilute the mean of the whole file.
    start, stop, loudest, _ = _part_above_offset(levels, length, None)
    if start == stop:
        return part, 0.0
    offset = float(levels.sums[start // HOP : ceil_div(stop, HOP)].sum()) / (stop - start)
    if threshold is None or threshold > TRIMMING_OFF:
        part = _part_above_offset(levels, length, threshold)
    return part._replace(loudest=loudest, has_offset=False), offset


def _part_above_offset(levels: Levels, length: int, threshold: float | None) -> Sounding:
    loudest = _largest(levels.deviation)
    limit = max(loudest * RELATIVE_THRESHOLD, INAUDIBLE) if threshold is None else threshold
    return Sounding(*span_above(levels.deviation, length, limit), loudest, has_offset=True)


def _largest(values: np.ndarray) -> float:
    # This is quicker than max() on a short array, and there are many.
    return float(values[values.argmax()])
