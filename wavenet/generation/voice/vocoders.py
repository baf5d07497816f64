"""The vocoders that play a voice's mels. To add one, subclass `Vocoder` and list it in `KINDS`."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.features.conditions import ArrivingTrack
from wavenet.generation.arguments import Settings, Stream
from wavenet.generation.sources import Predictor, Source, WhiteNoise
from wavenet.runs.upgrade import NOISE, WAVENET
from wavenet.runs.vocoder import StoredVocoder

_FRAMES_AT_ONCE = 16  # These are drawn ahead of the vocoder, which takes them faster together.


class Phrase(NamedTuple):
    """A sentence or a pause. Read all of its frames before asking for the next phrase."""

    frames: Iterable[np.ndarray]  # Each is [bands], and may be drawn only as it is read.
    log_pitch: np.ndarray | None = None  # [frames], if it is known.


class Vocoder(ABC):
    def __init__(self, stored: StoredVocoder, precision: str) -> None:
        self.params = stored.params

    @abstractmethod
    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[int | None], settings: Settings
    ) -> Iterator[np.ndarray]:
        """Return blocks of [streams, time]. The first frames are those of the settings' prime."""


class SourceFilterVocoder(Vocoder):
    """Draws an excitation, gives it the mels' spectrum with a filter, and refines the result."""

    def __init__(self, stored: StoredVocoder, precision: str) -> None:
        super().__init__(stored, precision)
        self._source: Source = WhiteNoise(stored.params)
        if stored.kind == WAVENET:
            self._source = Predictor(Architecture(stored.params), stored.weights, precision)

    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[int | None], settings: Settings
    ) -> Iterator[np.ndarray]:
        streams = [Stream(seed, track=self._track(own)) for own, seed in zip(speeches, seeds)]
        # The user's temperature and top_p are for the mels alone.
        settings = settings._replace(temperature=self.params.temperature, top_p=1.0)
        return self._source.blocks(streams, settings)

    def _track(self, speech: Iterable[Phrase]) -> ArrivingTrack:
        frames = itertools.chain.from_iterable(phrase.frames for phrase in speech)
        track = ArrivingTrack(self.params, (frame[None].astype(np.float32) for frame in frames))
        track.frames_at_once = _FRAMES_AT_ONCE
        return track


KINDS: dict[str, type[Vocoder]] = {WAVENET: SourceFilterVocoder, NOISE: SourceFilterVocoder}
