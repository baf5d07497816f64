"""Saying text: the front end plans each sentence, and a voice draws its frames."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from wavenet.config import checks
from wavenet.config.architecture import Architecture
from wavenet.config.options import speed_factor
from wavenet.config.speakers import Speakers, blend_weights
from wavenet.errors import InputError
from wavenet.features.frames import Track
from wavenet.features.pitch import harmonic_ripple
from wavenet.generation.arguments import Drawing, StreamArguments
from wavenet.generation.frame_sampler import compile_for_frames
from wavenet.generation.kernel.streams import Conditioning
from wavenet.generation.mel_streams import MelStream
from wavenet.generation.sampler import Speaker
from wavenet.generation.voice_sampler import VoiceSampler
from wavenet.system.console import format_duration
from wavenet.text.front_end import FrontEnd
from wavenet.text.reading import read_sentences
from wavenet.text.utterance import Delivery

_MOST_SAMPLES = 10**9  # Of the longest text. A WAV file holds that many in any format.
# The length of a long text's speech is estimated from excerpts.
_EXCERPTS = 50
_EXCERPT_CHARACTERS = 60
_NEVER_TOO_LONG = 10_000  # Characters.


class TextSampler(VoiceSampler):
    """A `Sampler` that needs a `text`, and makes as much audio as saying it takes."""

    _smoothing = 0.0  # Its frames are smooth already, and a plosive must stay sharp.

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        super().__init__(architecture, weights, speakers, precision)
        self.default_samples = 2**62  # The text alone decides.
        self._front_end = FrontEnd.from_tensors(weights)
        # Now, so that the first text waits neither for numba nor for the rules to be compiled.
        compile_for_frames(self._model)
        list(read_sentences("Hello.", self._front_end.language))

    def logits(self, audio: np.ndarray, *, speaker: Speaker = None, condition: Any = None) -> Any:
        raise InputError("a model that says text has no logits for audio alone. Use evaluate.")

    def _stream_conditioning(
        self, stream: StreamArguments, mel_format: str | None, speed: float | None
    ) -> Conditioning:
        if stream.text is None or stream.condition is not None or mel_format is not None:
            raise InputError(
                'this model says text, and takes no frames. Give --text "Hello.", or --text_file.'
            )
        vector = self._speaker_vector(stream.speaker)
        shares = {0: 1.0} if vector is None else blend_weights(stream.speaker, self._speakers)
        factor = speed_factor.optional(speed, "speed") or 1.0
        text = checks.text(stream.text, "text")
        sentences = self._planned(text, shares, factor)
        if len(text) > _NEVER_TOO_LONG:
            self._require_short_enough(text, shares, factor)
        return Conditioning(vector, None, sentences)

    def _planned(
        self, text: str, shares: Mapping[int, float], speed: float
    ) -> Iterator[tuple[int, Delivery]]:
        prosody = self._front_end.prosody
        return (
            (self.params.steps_in(pause / speed), prosody.deliver(utterance, shares, speed))
            for pause, utterance in self._front_end.read(text)
        )

    def _require_short_enough(self, text: str, shares: Mapping[int, float], speed: float) -> None:
        starts = range(0, len(text), len(text) // _EXCERPTS)
        excerpts = " ".join(text[start : start + _EXCERPT_CHARACTERS] for start in starts)
        # The last word is there in case the excerpts have none.
        planned = self._planned(" ".join([*excerpts.split(), "0"]), shares, speed)
        frames = sum(pause + len(delivery.log_pitch) for pause, delivery in planned)
        samples = frames * self._hop * len(text) / len(excerpts)
        if samples > _MOST_SAMPLES:
            needed, limit = (
                format_duration(n / self.sample_rate) for n in (samples, _MOST_SAMPLES)
            )
            raise InputError(
                f"saying the text would take about {needed}, over the limit of {limit}. Split it, "
                "such as into chapters."
            )

    def _blocks(
        self,
        given: Sequence[Conditioning],
        seeds: Sequence[int | None],
        prime: np.ndarray,
        samples: int | None,
        drawing: Drawing,
    ) -> Iterator[np.ndarray]:
        if samples is not None or len(prime):
            raise InputError(
                "the text alone decides the audio's start and its length. Leave out --samples, "
                "--seconds and --wav_seed. --speed changes the pace."
            )
        return super()._blocks(given, seeds, prime, samples, drawing)

    def _utterances(
        self,
        condition: Conditioning,
        past: np.ndarray,
        random: np.random.Generator,
        drawing: Drawing,
        goes_on: bool,
    ) -> Iterator[np.ndarray]:
        """Yield the frames of each sentence, and of the pauses between them."""
        quiet: list[np.ndarray] = []
        for pause, delivery in condition.sentences:
            yield from quiet * pause
            for frame in self._sentence(delivery, condition.speaker_vector, random, drawing):
                yield frame
            fade = self._fade_out(frame)
            yield from fade
            quiet = [fade[-1]]

    def _sentence(
        self,
        delivery: Delivery,
        speaker: np.ndarray | None,
        random: np.random.Generator,
        drawing: Drawing,
    ) -> Iterator[np.ndarray]:
        track = Track.from_array(self.params, delivery.conditions())
        stream = MelStream(self._model, Conditioning(speaker, track), self._weights)
        for ripple in harmonic_ripple(delivery.log_pitch, self.params.mel_settings):
            yield stream.next_frame(random, drawing.temperature, drawing.top_p, ripple)[0]
