"""Telling by the audio whether a table's column holds what the clips say, or only labels them."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from wavenet.data.corpus import Recording
from wavenet.data.mel_corpus import MelCorpus

_MOST_CLIPS = 400
_FEWEST_REPEATS = 3
_MOMENTS = 16  # At which a clip's sound is compared.
# On spoken digits, clips of one word reach 0.12 to 0.5, and clips of one speaker about 0.06.
_LEAST_LIKENESS = 0.1
_CLEAR_LEAD = 1.5


def possible_texts(corpus: MelCorpus, columns: Sequence[Mapping[str, str]]) -> list[int]:
    """Return the indices of the columns, each with a value by clip's path, that may be texts."""
    likeness = [_likeness(corpus, column) for column in columns]
    best = max((each for each in likeness if each is not None), default=0)
    least = max(_LEAST_LIKENESS, best / _CLEAR_LEAD)
    return [index for index, each in enumerate(likeness) if each is None or each >= least]


def _likeness(corpus: MelCorpus, texts: Mapping[str, str]) -> float | None:
    """Return how much more alike clips sound if they share a text, or None if too few do."""
    clips = [each for each in corpus.recordings if each.path in texts]
    clips = [clips[i] for i in np.random.RandomState(0).permutation(len(clips))[:_MOST_CLIPS]]
    values = np.array([texts[each.path] for each in clips])
    distinct = len(set(values))
    if len(clips) - distinct < _FEWEST_REPEATS:
        return None
    if distinct == 1:
        return 0.0
    courses = np.stack([_course(corpus, each) for each in clips])
    courses = _of_unit_length(courses - courses.mean(axis=0))
    likeness = courses @ courses.T
    is_same = values[:, None] == values
    among_same = likeness[is_same & ~np.eye(len(clips), dtype=bool)].mean()
    return among_same - likeness[~is_same].mean()


def _course(corpus: MelCorpus, clip: Recording) -> np.ndarray:
    """Return how a clip's spectrum moves about its own mean, which is mostly the speaker's."""
    from wavenet.text.aligner import cepstra_of  # Late, as it imports numba.

    mels = corpus.params.mel_settings.natural_logarithms(corpus.read(clip, 0, clip.length))
    level, *shape = cepstra_of(mels).T[:13]
    loud = np.flatnonzero(level >= (level.min() + level.max()) / 2)
    moments = np.array(shape)[:, np.linspace(loud[0], loud[-1], _MOMENTS).astype(int)]
    return _of_unit_length((moments - moments.mean(axis=1, keepdims=True)).ravel())


def _of_unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
