"""A voice, and the way from text to audio."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.errors import InputError
from wavenet.generation.arguments import Settings, Stream
from wavenet.generation.voice.acoustic_model import AcousticModel
from wavenet.generation.voice.vocoders import KINDS, Phrase, Vocoder
from wavenet.runs.vocoder import StoredVocoder
from wavenet.text.front_end import FrontEnd

if TYPE_CHECKING:
    from wavenet.generation.sources import Predictor


class Voice(NamedTuple):
    """Its methods return blocks of [streams, time], which are made only as they are read."""

    front_end: FrontEnd | None  # From text to sentences of phones, with durations and pitch.
    acoustic_model: AcousticModel  # From those to mel frames.
    vocoder: Vocoder  # From mel frames, and their pitch if that is known, to audio.

    def say(self, streams: Sequence[Stream], settings: Settings) -> Iterator[np.ndarray]:
        """Say each stream's text."""
        if settings.samples is not None or len(settings.prime):
            raise InputError(
                "the text alone decides the audio's start and its length. Leave out --samples, "
                "--seconds and --wav_seed. --speed changes the pace."
            )
        speeches = [self.phrases(stream, settings) for stream in streams]
        return self.vocoder.play(speeches, [stream.seed for stream in streams], settings)

    def phrases(self, stream: Stream, settings: Settings) -> Iterator[Phrase]:
        """Return the mel frames and pitch of a stream's text, one sentence after another."""
        assert self.front_end is not None
        params = self.acoustic_model.params
        sentences = self.front_end.plan(stream.text, stream.shares, settings.speed, params)
        return self.acoustic_model.speak(sentences, stream, settings)

    def improvise(self, streams: Sequence[Stream], settings: Settings) -> Iterator[np.ndarray]:
        """Make one utterance with no text or, given a length, one utterance after another."""
        past = self.acoustic_model.listen(settings.prime)
        speeches = [self.acoustic_model.improvise(past, stream, settings) for stream in streams]
        settings = settings._replace(prime=past.last_audio)
        return self.vocoder.play(speeches, [stream.seed for stream in streams], settings)


def assemble_voice(
    architecture: Architecture,
    tensors: Mapping[str, np.ndarray],
    predictor: Predictor | None,
    precision: str,
) -> Voice:
    """Make a voice of a network that predicts mels, and of the parts that are stored with it."""
    stored = StoredVocoder.from_tensors(tensors, Path("the model"))
    return Voice(
        FrontEnd.from_tensors(tensors) if architecture.params.says_text else None,
        AcousticModel(architecture, tensors, predictor),
        KINDS[stored.kind](stored, precision),
    )
