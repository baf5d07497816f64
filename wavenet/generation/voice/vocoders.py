"""The vocoders that play a voice's mels. To add one, subclass `Vocoder` and list it in `KINDS`."""

from __future__ import annotations

import itertools
import sys
from abc import ABC, abstractmethod
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.features.conditions import ArrivingTrack
from wavenet.features.pitch import bridged_pitch
from wavenet.features.pulses import Pulses
from wavenet.generation.arguments import Seed, Settings, Stream
from wavenet.runs.upgrade import NOISE, PULSES, WAVENET
from wavenet.runs.vocoder import StoredVocoder
from wavenet.system.arrays import pad_time

_FRAMES_AT_ONCE = 16  # These are drawn ahead of the vocoder, which takes them faster together.
# Speech with no text has no sentences, so pulses play it in stretches of up to this many frames.
_STRETCH = 256
_CONTEXT = 4  # Frames on each side of a stretch.


class Phrase(NamedTuple):
    """A sentence or a pause. Read all of its frames before asking for the next phrase."""

    frames: Any  # [frames, bands], or an iterator that draws each frame only as it is read.
    log_pitch: np.ndarray | None = None  # [frames], if it is known.
    is_pause: bool = False


class Vocoder(ABC):
    def __init__(self, stored: StoredVocoder, precision: str) -> None:
        self.params = stored.params

    @abstractmethod
    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[Seed], settings: Settings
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
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[Seed], settings: Settings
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
    """Plays one whole sentence after another, from pulses at its pitch."""

    def __init__(self, stored: StoredVocoder, precision: str) -> None:
        super().__init__(stored, precision)
        self._pulses = Pulses(stored.params.mel_settings)

    def play(
        self, speeches: Sequence[Iterable[Phrase]], seeds: Sequence[Seed], settings: Settings
    ) -> Iterator[np.ndarray]:
        randoms = map(np.random.default_rng, seeds)
        parts = [self._audio(speech, random, settings) for speech, random in zip(speeches, randoms)]
        return side_by_side(parts, settings)

    def whole(self, phrase: Phrase, passes: int, random: np.random.Generator) -> np.ndarray:
        """Return [time] for a pause, or for a sentence whose pitch is known."""
        passes = 0 if phrase.is_pause else passes
        return self._pulses.audio(phrase.frames, phrase.log_pitch, passes, random)

    def _audio(
        self, speech: Iterable[Phrase], random: np.random.Generator, settings: Settings
    ) -> Iterator[np.ndarray]:
        for phrase in speech:
            if phrase.log_pitch is None and not phrase.is_pause:
                yield from self._in_stretches(iter(phrase.frames), random, settings)
            else:
                yield self.whole(phrase, settings.refine, random)

    def _in_stretches(
        self, frames: Iterator[np.ndarray], random: np.random.Generator, settings: Settings
    ) -> Iterator[np.ndarray]:
        """Play frames at the pitch that they show. Each stretch ends at a quiet frame."""
        mel_settings, hop = self.params.mel_settings, self.params.hop_length
        played = len(settings.prime) // hop  # Of the frames that are held.
        # What the earlier audio would have gone on with. The new audio fades in over it.
        fading = settings.prime[::-1][: hop // 8]
        held: list[np.ndarray] = []
        while True:
            held += itertools.islice(frames, _STRETCH - len(held))
            mels, stop = np.array(held), len(held)
            if stop == _STRETCH:
                stop = stop // 2 + int(mels[stop // 2 : -_CONTEXT].max(axis=1).argmin())
            mels = mels[: stop + _CONTEXT]
            log_pitch = bridged_pitch(mels, mel_settings)
            audio = self._pulses.audio(mels, log_pitch, settings.refine, random)[played * hop :]
            audio[: len(fading)] += np.linspace(1, 0, len(fading)) * (fading - audio[: len(fading)])
            audio, after = np.split(audio, [(stop - played) * hop])
            yield audio
            if stop == len(held):
                return
            held, played, fading = held[stop - _CONTEXT :], _CONTEXT, after[:hop]


def side_by_side(parts: Sequence[Iterable[np.ndarray]], settings: Settings) -> Iterator[np.ndarray]:
    """Yield blocks of [streams, time], from the parts of each stream's audio."""
    streams = [_in_blocks(own, settings) for own in parts]
    for rows in itertools.zip_longest(*streams, fillvalue=np.zeros(0, np.float32)):
        longest = max(map(len, rows))
        yield np.stack([pad_time(row, 0, longest - len(row)) for row in rows])


def _in_blocks(parts: Iterable[np.ndarray], settings: Settings) -> Iterator[np.ndarray]:
    """Cut the audio of these parts into blocks of one size, up to the length that is wanted."""
    left = sys.maxsize if settings.samples is None else settings.samples
    rest = np.zeros(0, np.float32)
    for part in parts:
        rest = np.concatenate([rest, part[:left]])
        left -= len(part)
        while len(rest) >= settings.block_size:
            yield rest[: settings.block_size]
            rest = rest[settings.block_size :]
        if left <= 0:
            break
    if len(rest) or settings.samples == 0:
        yield rest


KINDS: dict[str, type[Vocoder]] = {
    WAVENET: SourceFilterVocoder,
    NOISE: SourceFilterVocoder,
    PULSES: PulseVocoder,
}
