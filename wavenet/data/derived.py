"""Keeping what is slow to derive from a corpus, such as its alignments, in that corpus's cache."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Callable, Mapping, Sequence

import numpy as np

from wavenet.data.cache import DERIVED, DERIVED_FROM
from wavenet.data.corpus import Recording
from wavenet.data.identity import digest_lines
from wavenet.data.mel_corpus import MelCorpus
from wavenet.system.files import SIGNS_OF_DAMAGE, read_arrays, replacing

_VERSION = 4


def cached(
    compute: Callable[[], Mapping[str, np.ndarray]], corpus: MelCorpus, key: tuple
) -> Mapping[str, np.ndarray]:
    """Return the arrays that the cache has under this key, or else compute them."""
    return _read(corpus, key) or _written(compute(), corpus, key)


def cached_by_clip(
    compute: Callable[[list[Recording]], Sequence[np.ndarray]],
    corpus: MelCorpus,
    key: tuple,
    clip_keys: Sequence[str],
) -> list[np.ndarray]:
    """Return a vector for each recording. Only those with a new one of `clip_keys` are computed."""
    stored, known = _read(corpus, key), {}
    if stored:
        known = dict(zip(stored["keys"].tolist(), np.split(stored["values"], stored["ends"])))
    missing = {own: clip for own, clip in zip(clip_keys, corpus.recordings) if own not in known}
    if missing:
        known.update(zip(missing, compute([*missing.values()])))
        vectors = [*known.values()]
        ends = np.cumsum([len(each) for each in vectors])
        arrays = {"keys": np.array([*known]), "values": np.concatenate(vectors), "ends": ends}
        _written(arrays, corpus, key)
    return [known[own] for own in clip_keys]


def _entry(corpus: MelCorpus, key: tuple) -> Path:
    whole_key = (_VERSION, os.path.realpath(corpus.root), corpus.params.mel_settings, *key)
    return corpus.source.cache.folder / (digest_lines(map(ascii, whole_key)) + DERIVED)


def _read(corpus: MelCorpus, key: tuple) -> Mapping[str, np.ndarray]:
    entry, arrays = _entry(corpus, key), {}
    with suppress(OSError, *SIGNS_OF_DAMAGE):
        arrays = read_arrays(entry)
        os.utime(entry)
    return arrays


def _written(
    arrays: Mapping[str, np.ndarray], corpus: MelCorpus, key: tuple
) -> Mapping[str, np.ndarray]:
    source = {DERIVED_FROM: np.array(os.path.realpath(corpus.root))}
    with suppress(OSError), replacing(_entry(corpus, key)) as file:  # It only saves time.
        np.savez(file, **arrays, **source)  # type: ignore[arg-type]
    return arrays
