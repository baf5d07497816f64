"""Statistics of a corpus. One of more than 2,000 seconds is estimated from a fixed draw."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from wavenet.audio import mu_law
from wavenet.corpus.chunks import Chunk
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
from wavenet.spec.architecture import FRAME_LOG_DEVIATION, FRAME_MEAN


def _draw(corpus: Corpus, most_chunks: int = 2_000) -> Iterator[Chunk]:
    schedule = Schedule(corpus, context=0, sample_size=corpus.cache.sample_rate, seed=0)
    return map(schedule.chunk, range(min(schedule.epoch_length, most_chunks)))


def code_entropy(corpus: Corpus, levels: int) -> float:
    """The loss, in nats, of a model that knows only how common each code is."""
    counts = np.zeros(levels)
    for chunk in _draw(corpus):
        counts += np.bincount(mu_law.encode(chunk.audio, levels), minlength=levels)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def some_frames(corpus: Corpus) -> np.ndarray:
    return np.concatenate([chunk.frames.values for chunk in _draw(corpus, 50) if chunk.frames])


def frame_statistics(corpus: Corpus) -> dict[str, np.ndarray]:
    """The model's variables that normalise its frames."""
    sums = np.zeros((3, corpus.params.frame_inputs))
    for chunk in _draw(corpus):
        assert chunk.frames is not None
        sums += [(chunk.frames.values.astype(np.float64) ** k).sum(axis=0) for k in range(3)]
    mean = sums[1] / sums[0]
    variance = sums[2] / sums[0] - mean**2
    variance[variance <= 1e-10 * (1 + mean**2)] = 1  # A constant channel is only shifted.
    values = {FRAME_MEAN: mean, FRAME_LOG_DEVIATION: np.log(variance) / 2}
    return {name: value.astype(np.float32) for name, value in values.items()}
