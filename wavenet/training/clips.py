"""Short generated clips, to listen to a run as it goes."""

from __future__ import annotations

import itertools
from typing import Mapping

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.data.audio_corpus import track_of
from wavenet.data.dataset import Dataset
from wavenet.features.given_frames import own_format
from wavenet.tasks import task_of

_SPEAKERS_AT_ONCE = 3
_MOST_MULTIPLICATIONS = 3e10  # A few seconds' work: a large model gets shorter clips.


class Clips:
    def __init__(self, architecture: Architecture, dataset: Dataset, seconds: float) -> None:
        self._architecture = architecture
        self._dataset = dataset
        labels: list[str | None] = list(dataset.speakers.ids) if dataset.speakers else [None]
        self._speakers_in_turn = itertools.cycle(labels)
        self._at_once = min(len(labels), _SPEAKERS_AT_ONCE)
        affordable = _MOST_MULTIPLICATIONS / architecture.parameter_count / self._at_once
        self._samples = int(min(seconds * architecture.params.sample_rate, affordable))

    def summary(self, weights: Mapping[str, np.ndarray]) -> bytes:
        """A serialised audio summary, with a clip for each of the next few speakers."""
        from wavenet.runs.events import audio_summary  # Slow to import, and not always needed.

        task = task_of(self._architecture.params)
        sampler = task.sampler(self._architecture, weights, self._dataset.speakers)
        frames = self._frames()
        clips = {}
        for label in itertools.islice(self._speakers_in_turn, self._at_once):
            tag = "generated" if label is None else f"generated/{label}"
            clips[tag] = sampler.generate(
                self._samples,
                speaker=label,
                seed=0,
                condition=frames,
                mel_format=own_format(sampler.params),
            )
        return audio_summary(clips, sampler.sample_rate).SerializeToString()

    def _frames(self) -> np.ndarray | None:
        """Always from the start of the same recording, held out if any is."""
        corpus = self._dataset.validation or self._dataset.training
        recording = corpus.recordings[0]
        hop = corpus.params.hop_length
        track = track_of(corpus, recording)
        if track is None:
            return None
        first = recording.start // hop
        return track.rows(first, first + self._samples // hop + 1)
