"""Finding leading and trailing silence from a recording's energy, one value a hop.

The frames' RMS is small enough to keep, so a new threshold needs no second look at the samples.
"""

from __future__ import annotations

import numpy as np

HOP = 512
FRAME = 2048
TRIMMING_OFF = 0.001  # An absolute threshold at or under this trims nothing.
INAUDIBLE = 1e-4  # -80 dB: above the dither of 16-bit silence, under any real recording.
_RELATIVE_THRESHOLD = 10 ** (-35 / 20)


def hop_energies(audio: np.ndarray, hop: int = HOP) -> np.ndarray:
    padded = np.pad(np.asarray(audio, np.float64), (0, -len(audio) % hop))
    return np.square(padded).reshape(-1, hop).sum(axis=1).astype(np.float32)


def frame_rms(energies: np.ndarray, length: int, frame: int = FRAME, hop: int = HOP) -> np.ndarray:
    """RMS of frames centred on each hop's start, over the samples that each really covers."""
    half = max(frame // hop // 2, 1)
    sums = np.convolve(energies, np.ones(2 * half))[half - 1 : half - 1 + len(energies)]
    centres = np.arange(0, length, hop)
    covered = np.minimum(centres + half * hop, length) - np.maximum(centres - half * hop, 0)
    return np.sqrt(sums / covered)


def span_above(rms: np.ndarray, length: int, threshold: float, hop: int = HOP) -> tuple[int, int]:
    loud = (rms > threshold).nonzero()[0]
    if not loud.size:
        return 0, 0
    return int(loud[0]) * hop, min(length, (int(loud[-1]) + 1) * hop)


def sounding_span(rms: np.ndarray, length: int, threshold: float | None) -> tuple[int, int]:
    """Start and stop of what to keep. Without a threshold, it follows the loudest frame."""
    loudest = float(rms[rms.argmax()])  # Quicker than max() on a short array, and there are many.
    if loudest < INAUDIBLE:
        return 0, 0
    if threshold is None:
        return span_above(rms, length, loudest * _RELATIVE_THRESHOLD)
    if threshold <= TRIMMING_OFF:
        return 0, length
    return span_above(rms, length, threshold)
