"""The start of what `wavenet generate` made, for TensorBoard."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, Sequence

import numpy as np

SUMMARY_SECONDS = 10
_MOST_CLIPS = 16


class SummaryClips:
    """Each clip is the end of the seed, and the start of what follows."""

    def __init__(self, prime: np.ndarray, lengths: Sequence[int], sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._longest = SUMMARY_SECONDS * sample_rate
        self._prime = prime[-self._longest // 2 :]
        self._lengths = lengths[:_MOST_CLIPS]
        self._blocks = [np.zeros((len(self._lengths), 0), np.float32)]

    def collecting(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        collected = 0
        for block in blocks:
            if collected < self._longest:
                self._blocks.append(block[:_MOST_CLIPS])
                collected += block.shape[1]
            yield block

    def write(self, folder: Path) -> None:
        from wavenet.runs import events  # Late, so that the first audio does not wait for it.

        clips = {}
        for index, (row, length) in enumerate(zip(np.hstack(self._blocks), self._lengths)):
            tag = "generated" if len(self._lengths) == 1 else f"generated/{index}"
            clips[tag] = np.append(self._prime, row[:length])[: self._longest]
        events.write_event_file(folder, events.audio_summary(clips, self._sample_rate))
