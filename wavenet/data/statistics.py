"""Statistics of a corpus. One of more than 2,000 seconds is estimated from a fixed draw."""

from __future__ import annotations

import logging
import sys
from typing import Iterator, Mapping

import numpy as np

from wavenet.config.architecture import (
    CONSTANT,
    FRAME_LOG_DEVIATION,
    FRAME_MEAN,
    SCOPE,
    TARGET_LOG_DEVIATION,
    TARGET_MEAN,
)
from wavenet.data.corpus import Chunk, Corpus
from wavenet.data.schedule import draw_chunks
from wavenet.errors import InputError, count, listing

log = logging.getLogger(__name__)


_ENOUGH_SECONDS = 2_000
_OTHER_UNITS = 20  # Training soon makes up for a smaller factor, or a shift of fewer deviations.
_MIN_RELATIVE_DEVIATION = 1e-6  # Less is float32's rounding.
_MIN_DEVIATION = 1e-20  # Its logarithm must stay above `CONSTANT`.


def draw_seconds(corpus: Corpus, max_seconds: int = _ENOUGH_SECONDS) -> Iterator[Chunk]:
    """Yield chunks of about a second from all over the corpus, always the same."""
    return draw_chunks(corpus, corpus.params.sample_rate, max_seconds)


def some_frames(corpus: Corpus) -> np.ndarray:
    """Return conditions of [frames, channels] from all over the corpus."""
    return np.concatenate([corpus.frames(chunk, 0).values for chunk in draw_seconds(corpus, 50)])


def standard_deviation(variance: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return the root of a variance, or exactly 0 where that is no more than rounding."""
    deviation = np.sqrt(np.maximum(variance, 0))
    least = np.maximum(_MIN_RELATIVE_DEVIATION * np.abs(mean), _MIN_DEVIATION)
    return deviation * (deviation > least)


def frame_statistics(corpus: Corpus) -> dict[str, np.ndarray]:
    """Return the values of a new model's variables that standardise its conditions, if any."""
    if not corpus.params.takes_frames:
        return {}
    mean, deviation = _moments_of_conditions(corpus)
    deviation[deviation == 0] = 1  # A constant channel is only shifted.
    return {FRAME_MEAN: mean.astype("f4"), FRAME_LOG_DEVIATION: np.log(deviation).astype("f4")}


def target_statistics(corpus: Corpus) -> dict[str, np.ndarray]:
    """Return the values of a new model's variables that standardise what it predicts, if any."""
    moments = corpus.target_moments()
    if moments is None:
        return {}
    mean, deviation = moments
    constant = [str(channel) for channel in np.flatnonzero(deviation == 0)]
    if len(constant) == len(mean):
        raise InputError(f"every frame in {corpus.root} is the same, so there is nothing to learn.")
    if constant:
        log.warning(
            f"the frames never change in {count(len(constant), 'channel')} ({listing(constant)}, "
            "counting from 0). Those are left out of the loss, and generated as they are."
        )
    log_deviation = np.log(deviation, out=np.full(len(mean), CONSTANT), where=deviation > 0)
    return {TARGET_MEAN: mean.astype("f4"), TARGET_LOG_DEVIATION: log_deviation.astype("f4")}


def _moments_of_conditions(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's mean and deviation, which is exactly 0 for a constant one."""
    has_mels = corpus.params.local_condition == "mel"
    # Sums about one of the frames lose no small deviation beside a large mean.
    origin = corpus.frames(next(draw_seconds(corpus)), 0).values[0].astype(np.float64)
    rows = 0
    sums = np.zeros((2, len(origin)))
    for seconds, chunk in enumerate(draw_seconds(corpus, sys.maxsize), 1):
        frames = corpus.frames(chunk, 0).values - origin
        rows += len(frames)
        sums += frames.sum(axis=0), (frames**2).sum(axis=0)
        if seconds >= _ENOUGH_SECONDS and (has_mels or sums[1].all()):  # Some channels are rare.
            break
    shift, squares = sums / rows
    mean = origin + shift
    deviation = standard_deviation(squares - shift**2, mean)
    if has_mels:  # Their units are fixed, and a band this still lies at the floor.
        deviation[deviation <= 1e-5 * np.hypot(1, mean)] = 0
    return mean, deviation


def restandardised(
    weights: Mapping[str, np.ndarray], corpus: Corpus, may_change: bool = True
) -> dict[str, np.ndarray]:
    """Return a model's weights, made ready for fine-tuning on the `.npy` frames of `corpus`.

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
        has_moved = standard_deviation((mean - old_mean) ** 2, mean) > np.where(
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
    moments = corpus.target_moments()
    if moments is not None:
        names = (TARGET_MEAN, TARGET_LOG_DEVIATION, f"{SCOPE}/causal_layer/filter")
        adapt("frames", names, CONSTANT, *moments)
    return weights
