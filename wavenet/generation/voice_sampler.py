"""Generating in two stages: one WaveNet draws mel frames, and its vocoder plays them."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import numpy as np

from wavenet.audio import silence
from wavenet.audio.mel import log_mels, rms_of_frames
from wavenet.config.architecture import TARGET_LOG_DEVIATION, TARGET_MEAN, Architecture
from wavenet.config.speakers import Speakers
from wavenet.data.mel_corpus import LONGEST_UTTERANCE
from wavenet.features.conditions import ArrivingTrack
from wavenet.features.frames import Track
from wavenet.generation.arguments import Drawing
from wavenet.generation.frame_sampler import FrameStreams, compile_for_frames
from wavenet.generation.kernel.streams import CompiledStreams, Conditioning
from wavenet.generation.mel_streams import MelStream, polished
from wavenet.generation.sampler import Sampler
from wavenet.runs.vocoder import Vocoder

_PAUSE_SECONDS = 0.4  # Between two utterances.
_LONGEST_SILENCE = 1.0  # Seconds. An utterance that has been quiet for this long is over.
_SHORTEST_CONTINUATION = 0.5  # Seconds of sound.
# Noise in an utterance's first frames garbles a word, and too little of it later makes a drone.
_FIRST_WARMTH = 0.4  # The share of the temperature at the start.
_WARMING_SECONDS = 1.5
_FRAMES_AT_ONCE = 16  # Drawn ahead of the vocoder, which takes them faster together.
_FADING_FRAMES = 3
_PRIMING_FRAMES = 4  # For the vocoder.
_LEVELLED_SECONDS = 10
_QUIET = silence.SPEAKING_LEVEL * silence.RELATIVE_THRESHOLD


class VoiceSampler(Sampler):
    """A `Sampler` whose weights include a vocoder's. Its samples are those of audio.

    Without a length, it makes one utterance. With one, it pauses after each and begins another.
    """

    ends_by_itself = True
    _smoothing = 0.2  # It takes the jitter out of freely drawn frames.

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        super().__init__(architecture, weights, speakers, precision)
        vocoder = Vocoder.from_tensors(weights, Path("the model"))
        self._vocoder = Sampler(Architecture(vocoder.params), vocoder.weights, None, precision)
        self.output_params = vocoder.params
        self.default_samples = LONGEST_UTTERANCE * self.sample_rate
        self._weights = {name: np.array(weights[name], np.float32) for name in architecture.shapes}
        self._hop = self.params.hop_length

    def _blocks(
        self,
        given: Sequence[Conditioning],
        seeds: Sequence[int | None],
        prime: np.ndarray,
        samples: int | None,
        drawing: Drawing,
    ) -> Iterator[np.ndarray]:
        compile_for_frames(self._model)
        gain = _levelling_gain(prime[-_LEVELLED_SECONDS * self.sample_rate :])
        frames = min(len(prime) // self._hop, self.params.receptive_field + _PRIMING_FRAMES)
        prime = prime[len(prime) - frames * self._hop :]
        past = self._inputs(gain * prime, None)
        shared = min(frames, _PRIMING_FRAMES)  # The vocoder needs only the prime's very end.
        heard = self._inputs(prime, None)[frames - shared : frames]
        shift = -np.log(gain) / np.log(self.params.mel_settings.log_base)

        def track(condition: Conditioning, seed: int | None) -> Track:
            random = np.random.default_rng(None if seed is None else [seed, 1])
            drawn = self._utterances(condition, past, random, drawing, goes_on=samples is not None)
            if samples is None:
                drawn = itertools.islice(drawn, self.default_samples // self._hop)
            mels = polished(
                drawn, self._weights[TARGET_MEAN], self.params.contrast, self._smoothing
            )
            blocks = ((frame[None] + shift).astype(np.float32) for frame in mels)
            arriving = ArrivingTrack(self.output_params, itertools.chain([heard], blocks))
            arriving.frames_at_once = _FRAMES_AT_ONCE
            return arriving

        return self._vocoder._blocks(
            [Conditioning(None, track(*each)) for each in zip(given, seeds)],
            seeds,
            prime[len(prime) - shared * self._hop :],
            samples,
            drawing._replace(temperature=self.output_params.temperature, top_p=1.0),
        )

    def _utterances(
        self,
        condition: Conditioning,
        past: np.ndarray,
        random: np.random.Generator,
        drawing: Drawing,
        goes_on: bool,
    ) -> Iterator[np.ndarray]:
        """Yield the frames of one utterance that sounds, or if it `goes_on` of endless ones."""
        warming = (1 - _FIRST_WARMTH) / (_WARMING_SECONDS * self.params.steps_per_second)
        while True:
            stream = MelStream(self._model, condition, self._weights)
            stream.feed(past[None])
            # A prime may be a whole utterance, to which there is nothing to add but another.
            still_wanted = self.params.steps_in(_SHORTEST_CONTINUATION) if len(past) else 0
            warmth = 1.0 if len(past) else _FIRST_WARMTH
            past = past[:0]
            quiet_frames = 0
            has_sounded = has_ended = False
            while not has_ended and quiet_frames <= self.params.steps_in(_LONGEST_SILENCE):
                temperature = warmth * drawing.temperature
                frame, is_last = stream.next_frame(random, temperature, drawing.top_p)
                warmth = min(warmth + warming, 1)
                is_quiet = rms_of_frames(frame, self.params.mel_settings) < _QUIET
                quiet_frames = quiet_frames + 1 if is_quiet else 0
                has_sounded |= not quiet_frames
                has_ended = is_last and has_sounded
                still_wanted -= not quiet_frames
                yield frame
            fade = self._fade_out(frame)
            yield from fade
            if has_sounded and still_wanted <= 0 and not goes_on:
                return
            yield from [fade[-1]] * self.params.steps_in(_PAUSE_SECONDS)

    def _fade_out(self, frame: np.ndarray) -> np.ndarray:
        """Return the [frames, bands] that lead from this frame to one of a pause."""
        quiet = self._weights[TARGET_MEAN] - 2 * np.exp(self._weights[TARGET_LOG_DEVIATION])
        return np.linspace(frame, np.minimum(frame, quiet), _FADING_FRAMES + 1)[1:]

    def _inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        """Return the [frames, bands] that the first stage would have drawn for this audio."""
        return log_mels([audio], self.params.mel_settings)

    def _reference_streams(self, conditions: Sequence[Conditioning]) -> CompiledStreams:
        return FrameStreams(self._model, conditions, self._statistics)


def _levelling_gain(audio: np.ndarray) -> float:
    """Return what brings audio to the level of training. Silence stays as it is."""
    energies = silence.hop_sums(np.square(audio, dtype=np.float64))
    loudest = silence.frame_rms(energies, len(audio)).max() if len(audio) else 0
    return silence.SPEAKING_LEVEL / loudest if loudest > silence.INAUDIBLE else 1.0
