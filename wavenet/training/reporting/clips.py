"""Short generated clips, to listen to a run as it goes."""

from __future__ import annotations

import itertools
from typing import Mapping

import numpy as np

from wavenet.corpus.chunks import track_of
from wavenet.corpus.dataset import Dataset
from wavenet.spec.architecture import Architecture

_SPEAKERS_AT_ONCE = 3
_MOST_MULTIPLICATIONS = 3e10  # A few seconds' work: a large model gets shorter clips.


class Clips:
    def __init__(self, architecture: Architecture, dataset: Dataset, seconds: float) -> None:
        self._architecture, self._dataset = architecture, dataset
        labels: list[str | None] = list(dataset.speakers.ids) if dataset.speakers else [None]
        self._turns = itertools.cycle(labels)
        self._at_once = min(len(labels), _SPEAKERS_AT_ONCE)
        affordable = _MOST_MULTIPLICATIONS / architecture.parameter_count / self._at_once
        self._samples = int(min(seconds * architecture.params.sample_rate, affordable))

    def _frames(self) -> np.ndarray | None:
        """Always from the start of the same recording, held out if any is."""
        corpus = self._dataset.validation or self._dataset.training
        track, hop = track_of(corpus, corpus.recordings[0]), corpus.params.hop_length
        first = corpus.recordings[0].start // hop
        return track.rows(first, first + self._samples // hop + 1) if track else None

    def summary(self, weights: Mapping[str, np.ndarray]) -> bytes:
        # Imported here, so that a run starts without waiting for numba.
        from wavenet.sampling.sampler import Sampler
        from wavenet.storage.events import audio_summary

        sampler = Sampler(self._architecture, weights, self._dataset.speakers)
        frames = self._frames()
        clips = {
            "generated" if label is None else f"generated/{label}": sampler.generate(
                self._samples, speaker=label, seed=0, condition=frames
            )
            for label in itertools.islice(self._turns, self._at_once)
        }
        return audio_summary(clips, sampler.sample_rate).SerializeToString()
