"""Statistics of a corpus. One of more than 2,000 seconds is estimated from a fixed draw."""

from __future__ import annotations

import logging
import sys
from typing import Iterator, Mapping

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.architecture import (
    CONSTANT,
    FRAME_LOG_DEVIATION,
    FRAME_MEAN,
    SCOPE,
    TARGET_LOG_DEVIATION,
    TARGET_MEAN,
)
from wavenet.data.audio_corpus import Chunk, example_of, read_chunk
from wavenet.data.corpus import Corpus
from wavenet.data.frame_corpus import deviation_of, mean_and_deviation
from wavenet.data.schedule import Schedule
from wavenet.errors import InputError, listing

log = logging.getLogger(__name__)


_ENOUGH_SECONDS = 2_000
_OTHER_UNITS = 20  # Training soon makes up for a smaller factor, or a shift of fewer deviations.


def _draw(corpus: Corpus, most_seconds: int = _ENOUGH_SECONDS) -> Iterator[Chunk]:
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
    mean, deviation = _moments_of_conditions(corpus)
    deviation[deviation == 0] = 1  # A constant channel is only shifted.
    return {
        FRAME_MEAN: mean.astype(np.float32),
        FRAME_LOG_DEVIATION: np.log(deviation).astype(np.float32),
    }


def _moments_of_conditions(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of each channel. A constant one has a deviation of exactly 0."""
    has_mels = corpus.params.local_condition == "mel"
    # Sums about one of the frames lose no small deviation beside a large mean.
    origin = _conditions(corpus, next(_draw(corpus)))[0].astype(np.float64)
    count = 0
    sums = np.zeros((2, len(origin)))
    for seconds, chunk in enumerate(_draw(corpus, sys.maxsize), 1):
        frames = _conditions(corpus, chunk) - origin
        count += len(frames)
        sums += frames.sum(axis=0), (frames**2).sum(axis=0)
        if seconds >= _ENOUGH_SECONDS and (has_mels or sums[1].all()):  # Some channels are rare.
            break
    shift, squares = sums / count
    mean = origin + shift
    deviation = deviation_of(squares - shift**2, mean)
    if has_mels:  # Their units are fixed, and a band this still lies at the floor.
        deviation[deviation <= 1e-5 * np.hypot(1, mean)] = 0
    return mean, deviation


def restandardised(
    weights: Mapping[str, np.ndarray], corpus: Corpus, may_change: bool = True
) -> dict[str, np.ndarray]:
    """A model's weights, made ready for fine-tuning on the `.npy` frames of `corpus`.

    A channel that was constant and is so no more, or that comes in other units, takes the corpus's
    mean and deviation. Without `may_change`, such a channel is an error.
    """
    weights = dict(weights)

    def adapt(
        kind: str, names: tuple[str, str, str], constant: float, mean: np.ndarray, new: np.ndarray
    ) -> None:
        old_mean, log_deviation, taps = (weights[name] for name in names)
        old = np.exp(log_deviation.astype(np.float64))
        varies = new > 0
        was_constant = log_deviation == constant
        # A constant condition is stored with a deviation of 1, which a real one may have too.
        factor = np.where(was_constant, 2, _OTHER_UNITS)
        is_rescaled = varies & ((new > factor * old) | (old > factor * new))
        has_moved = deviation_of((mean - old_mean) ** 2, mean) > np.where(
            was_constant & ~varies, 0, _OTHER_UNITS * old
        )
        changed = is_rescaled | has_moved
        if not changed.any():
            return
        channels = f"{kind} in channel {listing([str(i) for i in np.flatnonzero(changed)])}"
        problem = f"the {channels} (from 0) were constant for this model, or had other units"
        if not may_change:
            raise InputError(f"{problem}. Give them as they were, or train all of the weights.")
        log.info(f"{problem.capitalize()}. They take this corpus's mean and deviation.")
        log_new = np.log(new, out=log_deviation.astype(np.float64), where=changed & varies)
        weights[names[0]] = np.where(changed, mean, old_mean).astype(np.float32)
        weights[names[1]] = log_new.astype(np.float32)
        # The weights on a constant input were never trained, and would only add noise.
        weights[names[2]] = taps * ~(changed & was_constant)[:, None]

    if corpus.params.local_condition == "npy":
        names = (FRAME_MEAN, FRAME_LOG_DEVIATION, f"{SCOPE}/local_condition/filter")
        adapt("conditions", names, 0, *_moments_of_conditions(corpus))
    if corpus.params.predicts_frames:
        names = (TARGET_MEAN, TARGET_LOG_DEVIATION, f"{SCOPE}/causal_layer/filter")
        adapt("frames", names, CONSTANT, *mean_and_deviation(corpus))
    return weights
