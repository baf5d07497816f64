"""Forced alignment: a hidden Markov model of phones, with one Gaussian over cepstra in each state.

It starts flat, with all phones equally long, and then aligns and re-estimates in turn.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple, Sequence

import numpy as np

from wavenet.text.phones import PAUSE, articulation, nearest_phone
from wavenet.text.utterance import STATES, Utterance

_CEPSTRA = 13
_PASSES = 20
_PASSES_WITH_ALL_TEXTS = 15
_PASSES_WITH_ONE_VARIANCE = 10  # Until then, a broad state would swallow its neighbours.
_FOLDS = 5
_LEAST_SHARE_OF_USUAL_FIT = 0.58
_PHONES_TO_JUDGE_BY = 12
_SHRINKAGE = 0.3
_PRIOR_FRAMES = 20  # The weight of the common variance in each state's own.
PAUSE_COST = 30.0  # Nats, for one without punctuation. A plosive's closure is silent too.
_QUIETEST = 0.05  # The share of frames that stand for a pause at first.


class Alignment(NamedTuple):
    durations: np.ndarray  # [phones, STATES], in frames. A pause that is not made has none.
    fit: float  # About 0 for any other text, and 1 if each frame were in its likeliest state.


class Aligner(NamedTuple):
    phones: list[str]
    means: np.ndarray  # [phones, STATES, channels]
    variances: np.ndarray

    def align(self, utterance: Utterance, cepstra: np.ndarray) -> Alignment:
        """Align [frames, channels], which must be at least the utterance's `fewest_frames`."""
        likelihoods = self.log_likelihoods(cepstra)
        rows = self.rows(utterance)
        durations, own = _best_path(utterance, rows, likelihoods)
        drawn = np.random.RandomState(0).randint(len(self.phones), size=len(rows))
        _, chance = _best_path(
            utterance, np.where(utterance.phones == PAUSE, rows, drawn), likelihoods
        )
        best = likelihoods.max(axis=1).sum(dtype=np.float64)
        return Alignment(durations, (own - chance) / max(best - chance, 1))

    def durations(self, utterance: Utterance, cepstra: np.ndarray) -> np.ndarray:
        return _best_path(utterance, self.rows(utterance), self.log_likelihoods(cepstra))[0]

    def rows(self, utterance: Utterance) -> np.ndarray:
        row_of = {phone: row for row, phone in enumerate(self.phones)}
        return np.array([row_of[nearest_phone(each, row_of)] for each in utterance.phones.tolist()])

    def log_likelihoods(self, cepstra: np.ndarray) -> np.ndarray:
        """Return [frames, phones x STATES], but for a constant."""
        means = self.means.reshape(-1, cepstra.shape[1])
        precisions = 1 / self.variances.reshape(means.shape)
        factors = np.hstack([-precisions / 2, means * precisions]).astype(np.float32)
        offsets = (np.log(precisions) - means**2 * precisions).sum(axis=1) / 2
        return np.hstack([cepstra**2, cepstra]) @ factors.T + offsets.astype(np.float32)


def cepstra_of(mels: np.ndarray) -> np.ndarray:
    """Return [frames, channels] for natural log-mels: cepstra, and their two derivatives."""
    bands = mels.shape[1]
    cosines = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(_CEPSTRA)))
    # The floor makes digital silence and room tone alike.
    own = np.logaddexp(mels, mels.max() - 11) @ cosines * (2 / bands) ** 0.5
    loud = own[:, 0] >= np.median(own[:, 0])
    parts = [own - own[loud].mean(axis=0)]  # Without the microphone, and some of the speaker.
    for _ in range(2):
        padded = np.pad(parts[-1], [(2, 2), (0, 0)], "edge")
        parts.append((padded[3:-1] - padded[1:-3] + (padded[4:] - padded[:-4]) / 2) / 2)
    return np.hstack(parts).astype(np.float32)


def train_aligner(
    utterances: Sequence[Utterance], cepstra: Sequence[np.ndarray], start: Aligner | None
) -> tuple[Aligner, float | None]:
    """Return an aligner, and the usual fit of texts that it had not seen, if there are enough.

    The last passes leave out the texts that do not fit, which the model would learn by heart.
    The phones that only the `start` has are kept as they are.
    """
    from wavenet.system.cores import on_all_cores  # Saying a text does not need it.

    phones = sorted({phone for each in utterances for phone in each.phones.tolist()})
    clips = list(zip(utterances, cepstra))
    aligner, usual_fit = start, None
    for passes in range(_PASSES):
        states = on_all_cores("Learning to align", partial(_path, aligner, phones), clips)
        frames = [each for _, each in clips]
        aligner = _estimate(phones, states, frames, passes, is_flat=aligner is None)
        if passes == _PASSES_WITH_ALL_TEXTS and len(clips) >= 2 * _FOLDS:
            fits = np.zeros(len(clips))
            for fold in range(_FOLDS):
                others = [i for i in range(len(clips)) if i % _FOLDS != fold]
                judge = _estimate(
                    phones, [states[i] for i in others], [frames[i] for i in others], passes
                )
                fits[fold::_FOLDS] = [judge.align(*clip).fit for clip in clips[fold::_FOLDS]]
            usual_fit = usual(fits)
            clips = [
                clip for clip, fit in zip(clips, fits) if not is_misfit(clip[0], fit, usual_fit)
            ]
    assert aligner is not None
    return aligner if start is None else _with_others(aligner, start), usual_fit


def _path(
    aligner: Aligner | None, phones: list[str], clip: tuple[Utterance, np.ndarray]
) -> np.ndarray:
    """Return each frame's state, among those of these `phones`."""
    durations = _even_durations(*clip) if aligner is None else aligner.durations(*clip)
    return np.repeat(_states(np.searchsorted(phones, clip[0].phones)), durations.ravel())


def usual(fits: Sequence[float] | np.ndarray) -> float:
    """Return the fit of a right text. It is the upper quartile, in case many are wrong."""
    return float(np.quantile(fits, 0.75))


def is_misfit(utterance: Utterance, fit: float, usual_fit: float) -> bool:
    """A short text is judged more mildly, as chance can move its fit further."""
    evidence = min(np.sum(utterance.phones != PAUSE) / _PHONES_TO_JUDGE_BY, 1)
    return fit < min(evidence * _LEAST_SHARE_OF_USUAL_FIT * usual_fit, usual_fit)


def _with_others(aligner: Aligner, start: Aligner) -> Aligner:
    phones = aligner.phones
    kept = [row for row, phone in enumerate(start.phones) if phone not in phones]
    return Aligner(
        phones + [start.phones[row] for row in kept],
        np.concatenate([aligner.means, start.means[kept]]),
        np.concatenate([aligner.variances, start.variances[kept]]),
    )


def _states(rows: np.ndarray) -> np.ndarray:
    return (STATES * rows[:, None] + np.arange(STATES)).ravel()


def _even_durations(utterance: Utterance, cepstra: np.ndarray) -> np.ndarray:
    """Share the frames out evenly, with the quiet ones at each end for the pause there."""
    level = cepstra[:, 0]
    sounding = np.flatnonzero(level >= 0.75 * level.min() + 0.25 * level.max())
    first, stop = sounding[0], sounding[-1] + 1
    shares = np.repeat(utterance.phones != PAUSE, STATES)
    durations = np.diff(np.cumsum([0, *shares]) * (stop - first) // shares.sum())
    durations[[0, -1]] = first, len(cepstra) - stop
    return durations.reshape(-1, STATES)


def _estimate(
    phones: list[str],
    paths: Sequence[np.ndarray],
    cepstra: Sequence[np.ndarray],
    passes: int,
    is_flat: bool = False,
) -> Aligner:
    """Fit each state's Gaussian to its frames, after that many passes.

    The three states of a pause share one Gaussian.
    """
    shape = (len(phones), STATES, -1)
    states, frames = np.concatenate(paths), np.concatenate(cepstra)
    if is_flat:
        states[frames[:, 0] <= np.quantile(frames[:, 0], _QUIETEST)] = STATES * phones.index(PAUSE)

    def totals(values: np.ndarray) -> np.ndarray:
        sums = [np.bincount(states, column, len(phones) * STATES) for column in values.T]
        by_state = np.column_stack(sums).reshape(shape)
        by_state[phones.index(PAUSE)] = by_state[phones.index(PAUSE)].sum(axis=0)
        return by_state

    counts = totals(np.ones((len(frames), 1)))
    sums = totals(frames)
    # Phones that are made alike sound alike. That helps rare ones, and all of them at first.
    made = np.array([[1, *articulation(phone)] for phone in phones])
    gram = made.T @ (counts.sum(axis=1) * made) + len(frames) * _SHRINKAGE / 2**passes * np.eye(
        len(made.T)
    )
    expected = made @ np.linalg.solve(gram + np.eye(len(gram)), made.T @ sums.sum(axis=1))
    weight = _PRIOR_FRAMES / 4 + len(frames) / 2**passes
    means = (sums + weight * expected[:, None]) / (counts + weight)
    squares = (frames - means.reshape(-1, frames.shape[1])[states]) ** 2
    common = np.broadcast_to(squares.mean(axis=0) + 1e-2, means.shape)
    if passes < _PASSES_WITH_ONE_VARIANCE:
        return Aligner(phones, means, common)
    own = (totals(squares) + _PRIOR_FRAMES * common) / (counts + _PRIOR_FRAMES)
    return Aligner(phones, means, np.maximum(own, common / 10))


def _best_path(
    utterance: Utterance, rows: np.ndarray, likelihoods: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the durations of [phones, STATES] on the likeliest path, and its log-likelihood."""
    from wavenet.text.viterbi import best_durations

    states = _states(rows)
    costs = np.zeros((len(rows), STATES))
    costs[utterance.is_optional, 0] = PAUSE_COST
    may_skip = np.zeros((len(rows), STATES), np.bool_)
    may_skip[1:, 0] = utterance.phones[:-1] == PAUSE
    scores = np.full(len(states), -np.inf)
    steps = np.zeros((len(likelihoods), len(states)), np.int8)
    durations = np.zeros(len(states), np.int64)
    total = best_durations(
        likelihoods, states, costs.ravel(), may_skip.ravel(), scores, steps, durations
    )
    return durations.reshape(-1, STATES), total
