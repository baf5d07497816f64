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
from wavenet.text.front_end import FrontEnd
from wavenet.text.utterance import Delivery

_PAUSE_SECONDS = 0.25  # Between two sentences, beside the pauses that each has at its ends.
_MOST_SAMPLES = 10**9  # Of the longest text. A WAV file holds that many in any format.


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
        self.default_samples = _MOST_SAMPLES
        self._front_end = FrontEnd.from_tensors(weights)
        compile_for_frames(self._model)  # Now, so that the first text does not wait for numba.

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
        sentences = self._front_end.read(checks.text(stream.text, "text"))
        prosody = self._front_end.prosody
        deliveries = (prosody.deliver(each, shares, factor) for each in sentences)
        return Conditioning(vector, None, deliveries, factor)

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
        pause: list[np.ndarray] = []
        for delivery in condition.sentences:
            yield from pause
            for frame in self._sentence(delivery, condition.speaker_vector, random, drawing):
                yield frame
            fade = self._fade_out(frame)
            yield from fade
            pause = [fade[-1]] * self.params.steps_in(_PAUSE_SECONDS / condition.speed)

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
