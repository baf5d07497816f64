"""The vocoders that play a voice's mels. To add one, subclass `Vocoder` and list it in `KINDS`."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.features.conditions import ArrivingTrack
from wavenet.features.pulses import Pulses
from wavenet.generation.arguments import Settings, Stream
from wavenet.runs.upgrade import NOISE, PULSES, WAVENET
from wavenet.runs.vocoder import StoredVocoder
from wavenet.system.arrays import pad_time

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
        from wavenet.generation import sources  # Imports numba.

        self._source: sources.Source = sources.WhiteNoise(stored.params)
        if stored.kind == WAVENET:
            self._source = sources.Predictor(Architecture(stored.params), stored.weights, precision)

    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[int | None], settings: Settings
    ) -> Iterator[np.ndarray]:
        streams = []
        for speech, seed in zip(speeches, seeds):
            frames = itertools.chain.from_iterable(phrase.frames for phrase in speech)
            track = ArrivingTrack(self.params, (frame[None].astype(np.float32) for frame in frames))
            track.frames_at_once = _FRAMES_AT_ONCE
            streams.append(Stream(seed, track=track))
        # The user's temperature and top_p are for the mels alone.
        settings = settings._replace(temperature=self.params.temperature, top_p=1.0)
        return self._source.blocks(streams, settings)


class PulseVocoder(Vocoder):
    """Plays one whole sentence after another, from pulses at its planned pitch."""

    def __init__(self, stored: StoredVocoder, precision: str) -> None:
        super().__init__(stored, precision)
        self._pulses = Pulses(stored.params.mel_settings)

    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[int | None], settings: Settings
    ) -> Iterator[np.ndarray]:
        streams = [
            _in_blocks(self._audio(speech, seed, settings.refine), settings.block_size)
            for speech, seed in zip(speeches, seeds)
        ]
        for rows in itertools.zip_longest(*streams, fillvalue=np.zeros(0, np.float32)):
            longest = max(map(len, rows))
            yield np.stack([pad_time(row, 0, longest - len(row)) for row in rows])

    def _audio(
        self, speech: Iterable[Phrase], seed: int | None, passes: int
    ) -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        for frames, log_pitch in speech:
            own_passes = 0 if log_pitch is None else passes  # A pause has no detail to refine.
            yield self._pulses.audio(np.asarray(frames), log_pitch, own_passes, random)


def _in_blocks(parts: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Cut the audio of these parts into blocks of one size. The last may be shorter."""
    rest = np.zeros(0, np.float32)
    for part in parts:
        rest = np.concatenate([rest, part])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest


KINDS: dict[str, type[Vocoder]] = {
    WAVENET: SourceFilterVocoder,
    NOISE: SourceFilterVocoder,
    PULSES: PulseVocoder,
}
