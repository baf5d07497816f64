"""Statistics of a corpus. One of more than 2,000 seconds is estimated from a fixed draw."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from wavenet.audio import mu_law
from wavenet.corpus.chunks import Chunk, example_of, read_chunk
from wavenet.corpus.recordings import Corpus
from wavenet.corpus.schedule import Schedule
from wavenet.spec.architecture import FRAME_LOG_DEVIATION, FRAME_MEAN


def _draw(corpus: Corpus, most_seconds: int = 2_000) -> Iterator[Chunk]:
    schedule = Schedule(corpus, sample_size=corpus.cache.sample_rate, seed=0)
    for position in range(min(schedule.epoch_length, most_seconds)):
        yield schedule.chunk(position)


def _conditions(corpus: Corpus, chunk: Chunk) -> np.ndarray:
    nothing = np.zeros(0)
    return example_of(corpus, chunk, context=0, inputs=nothing, targets=nothing).frames


def code_entropy(corpus: Corpus, levels: int) -> float:
    """The loss, in nats, of a model that knows only how common each code is."""
    counts = np.zeros(levels)
    for chunk in _draw(corpus):
        targets = read_chunk(corpus, chunk, context=0).targets
        counts += np.bincount(mu_law.encode(targets, levels), minlength=levels)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def some_frames(corpus: Corpus) -> np.ndarray:
    """[frames, channels], from all over the corpus."""
    return np.concatenate([_conditions(corpus, chunk) for chunk in _draw(corpus, most_seconds=50)])


def frame_statistics(corpus: Corpus) -> dict[str, np.ndarray]:
    """The values of the model's variables that normalise its frames."""
    count = 0
    sums = np.zeros(corpus.params.frame_inputs)
    sums_of_squares = np.zeros_like(sums)
    for chunk in _draw(corpus):
        frames = _conditions(corpus, chunk).astype(np.float64)
        count += len(frames)
        sums += frames.sum(axis=0)
        sums_of_squares += (frames**2).sum(axis=0)
    mean = sums / count
    variance = sums_of_squares / count - mean**2
    variance[variance <= 1e-10 * (1 + mean**2)] = 1  # A constant channel is only shifted.
    return {
        FRAME_MEAN: mean.astype(np.float32),
        FRAME_LOG_DEVIATION: (np.log(variance) / 2).astype(np.float32),
    }
