"""Short generated clips, to listen to a run as it goes."""

from __future__ import annotations

import itertools
from typing import Mapping

import numpy as np

from wavenet.architecture import Architecture
from wavenet.speakers import Speakers

_SPEAKERS_AT_ONCE = 3
_MOST_MULTIPLICATIONS = 3e10  # A few seconds' work: a large model gets shorter clips.


class Clips:
    def __init__(self, architecture: Architecture, speakers: Speakers | None, seconds: float):
        self._architecture, self._speakers = architecture, speakers
        labels: list[str | None] = list(speakers.ids) if speakers else [None]
        self._turns = itertools.cycle(labels)
        self._at_once = min(len(labels), _SPEAKERS_AT_ONCE)
        affordable = _MOST_MULTIPLICATIONS / architecture.parameter_count / self._at_once
        self._samples = int(min(seconds * architecture.params.sample_rate, affordable))

    def summary(self, weights: Mapping[str, np.ndarray]) -> bytes:
        # Imported here, so that a run starts without waiting for numba.
        from wavenet.events import audio_summary
        from wavenet.sampling.sampler import Sampler

        sampler = Sampler(self._architecture, weights, self._speakers)
        clips = {
            "generated" if label is None else f"generated/{label}": sampler.generate(
                self._samples, speaker=label, seed=0
            )
            for label in itertools.islice(self._turns, self._at_once)
        }
        return audio_summary(clips, sampler.sample_rate).SerializeToString()
