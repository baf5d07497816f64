"""A voice, and the way from text to audio."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.errors import InputError
from wavenet.generation.arguments import Settings, Stream
from wavenet.generation.voice.acoustic_model import AcousticModel, random_for_mels
from wavenet.generation.voice.loudness import at_usual_loudness
from wavenet.generation.voice.vocoders import KINDS, Phrase, Vocoder, side_by_side
from wavenet.runs.vocoder import StoredVocoder
from wavenet.text.front_end import FrontEnd, Plan
from wavenet.text.timing import Word

if TYPE_CHECKING:
    from wavenet.generation.sources import Predictor


_WHOLE_SENTENCE = 2**24  # As a block's size.


class Speech(NamedTuple):
    """One sentence."""

    audio: np.ndarray  # [time], with the pause before the sentence.
    text: str  # As it was written.
    words: list[Word]


class Voice(NamedTuple):
    """Its methods check their arguments at once, but make audio only as it is read."""

    front_end: FrontEnd | None  # From text to sentences of phones, with durations and pitch.
    acoustic_model: AcousticModel  # From those to mel frames.
    vocoder: Vocoder  # From mel frames, and their pitch if that is known, to audio.

    def say(self, stream: Stream, settings: Settings, with_words: bool) -> Iterator[Speech]:
        """Say a stream's text, one sentence after another."""
        if settings.samples is not None or len(settings.prime):
            raise InputError(
                "the text alone decides the audio's start and its length. Leave out --samples, "
                "--seconds and --wav_seed. --speed changes the pace."
            )
        random = np.random.default_rng(stream.seed)
        settings = settings._replace(block_size=_WHOLE_SENTENCE)

        def played(phrases: list[Phrase]) -> np.ndarray:
            blocks = self.vocoder.play([phrases], [random], settings)
            return at_usual_loudness(np.hstack(list(blocks))[0])

        sentences = self.phrases(stream, settings, with_words)
        return (Speech(played(phrases), plan.written, plan.words) for phrases, plan in sentences)

    def say_together(self, streams: Sequence[Stream], settings: Settings) -> Iterator[np.ndarray]:
        """Return blocks of [streams, time]."""
        speeches = [self.say(stream, settings, with_words=False) for stream in streams]
        return side_by_side([(each.audio for each in own) for own in speeches], settings)

    def phrases(
        self, stream: Stream, settings: Settings, with_words: bool = False
    ) -> Iterator[tuple[list[Phrase], Plan]]:
        """Return the mel frames and pitch of each sentence, after those of any pause before it."""
        assert self.front_end is not None
        model, random = self.acoustic_model, random_for_mels(stream)
        plans = self.front_end.plan(
            stream.text, stream.shares, settings.speed, model.params, with_words
        )

        def spoken() -> Iterator[tuple[list[Phrase], Plan]]:
            phrases: list[Phrase] = []
            for plan in plans:
                frames = len(plan.delivery.log_pitch)
                noise = model.head.noise(frames, random, settings.temperature, settings.top_p)
                phrases = [model.pause(phrases[-1], plan.pause)] if plan.pause else []
                phrases.append(model.speak(plan.delivery, noise, stream))
                yield phrases, plan

        return spoken()

    def improvise(self, streams: Sequence[Stream], settings: Settings) -> Iterator[np.ndarray]:
        """Return blocks of [streams, time]: an utterance with no text or, given a length, many."""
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
