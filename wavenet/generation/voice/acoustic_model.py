"""The acoustic model: a WaveNet that draws mel frames, for planned sentences or freely."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np

from wavenet.audio import silence
from wavenet.audio.mel import log_mels, rms_of_frames
from wavenet.config.architecture import Architecture
from wavenet.data.mel_corpus import LONGEST_UTTERANCE
from wavenet.features.frames import Track
from wavenet.features.pitch import harmonic_ripple
from wavenet.generation.arguments import Settings, Stream
from wavenet.generation.voice.mel_stream import MelHead, MelStream, polished, sharpened
from wavenet.generation.voice.sentence_network import SentenceNetwork
from wavenet.generation.voice.vocoders import Phrase
from wavenet.system.arrays import arange
from wavenet.text.front_end import FADING_FRAMES
from wavenet.text.utterance import Delivery

if TYPE_CHECKING:
    from wavenet.generation.sources import Predictor

# Many readers end a sentence in a creak, which has no harmonics. A question's rise needs some.
_DEPTH_OF_A_RISE = 0.25
# The rest are for free generation.
_PAUSE_SECONDS = 0.4  # Between two utterances.
_LONGEST_SILENCE = 1.0  # Seconds. An utterance that has been quiet for this long is over.
_SHORTEST_CONTINUATION = 0.5  # Seconds of sound after a prime.
# Noise in an utterance's first frames garbles a word, and too little of it later makes a drone.
_FIRST_WARMTH = 0.4  # The share of the temperature at the start.
_WARMING_SECONDS = 1.5
_SMOOTHING = 0.2  # It takes the jitter out of the frames.
_VOCODERS_PAST = 4  # The frames of a prime that the vocoder follows on from.
_LEVELLED_SECONDS = 10
_QUIET = silence.SPEAKING_LEVEL * silence.RELATIVE_THRESHOLD


class Past(NamedTuple):
    """The end of a prime, which free generation follows on from."""

    frames: np.ndarray  # At the level of training.
    shift: float  # From log-mels at that level to log-mels at the prime's own.
    last_frames: np.ndarray  # The very end at its own level, for the vocoder.
    last_audio: np.ndarray  # The samples of those last frames.


class AcousticModel:
    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        predictor: Predictor | None,
    ) -> None:
        """Only the stock network with `frame_passes` can do without a `predictor`."""
        self.params = architecture.params
        self._predictor = predictor
        if predictor is None:
            self._network = SentenceNetwork(architecture, weights)
        self.head = MelHead(self.params, weights)
        self._mean = self.head.mean
        self._quiet = self._mean - 2 * self.head.deviation

    def speak(self, delivery: Delivery, noise: np.ndarray, stream: Stream) -> Phrase:
        """Return the phrase of a planned sentence, given [frames, bands] of noise to draw from."""
        mels = self._sentence(delivery, noise, stream)
        # These frames are smooth already, and a plosive must stay sharp, so none are mixed.
        mels = np.vstack([mels, self._fade_out(mels[-1])])
        log_pitch = np.concatenate([delivery.log_pitch, *[delivery.log_pitch[-1:]] * FADING_FRAMES])
        return Phrase(sharpened(mels, self._mean, self.params.contrast), log_pitch)

    def pause(self, after: Phrase, frames: Any) -> Phrase:
        """Return a pause that holds the last, faded frame of a sentence."""
        return Phrase(after.frames[0 * arange(frames) - 1], is_pause=True)

    def _sentence(self, delivery: Delivery, noise: np.ndarray, stream: Stream) -> np.ndarray:
        """Return the [frames, bands] of a sentence.

        Each frame depends on those before it, but far less than on its phones. So with
        `frame_passes`, all frames are drawn at once, and then again from that result. This is
        Jacobi's method: more passes come ever closer to drawing the frames one by one.
        """
        conditions = delivery.conditions().of()
        ripple = harmonic_ripple(delivery.log_pitch, self.params.mel_settings)
        if self._predictor is not None:
            stream = stream._replace(track=Track.from_array(self.params, conditions))
            if not self.params.frame_passes:
                mels = MelStream(self._predictor, stream)
                return np.stack([mels.advance(*each)[0] for each in zip(noise, ripple)])
        network = self._conditioned(conditions, stream)
        frames = np.zeros_like(noise) + self._mean
        is_rising = delivery.is_rising()[:, None]
        least_depths = np.where(is_rising, _DEPTH_OF_A_RISE, -np.inf).astype(np.float32)
        for _ in range(self.params.frame_passes):
            frames = self.head.frames(network(frames), noise, ripple, least_depths)
        return frames

    def _conditioned(
        self, conditions: np.ndarray, stream: Stream
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return what predicts each of a sentence's frames from the given ones before it."""
        predictor = self._predictor
        if predictor is not None:
            return lambda frames: predictor.start([stream]).predict(frames[None])[0]
        network = self._network.conditioned(conditions, stream.vector)
        return lambda frames: network((frames - self._mean) / self.head.deviation)

    def listen(self, prime: np.ndarray) -> Past:
        params, hop = self.params, self.params.hop_length
        gain = silence.levelling_gain(prime[-_LEVELLED_SECONDS * params.sample_rate :])
        frames = min(len(prime) // hop, params.receptive_field + _VOCODERS_PAST)
        end = prime[len(prime) - frames * hop :]
        first_shared = max(frames - _VOCODERS_PAST, 0)
        return Past(
            frames=log_mels([gain * end], params.mel_settings),
            shift=-np.log(gain) / np.log(params.mel_settings.log_base),
            last_frames=log_mels([end], params.mel_settings)[first_shared:frames],
            last_audio=end[first_shared * hop :],
        )

    def improvise(self, past: Past, stream: Stream, settings: Settings) -> Iterator[Phrase]:
        """Yield the past's last frames, and then what the model makes of them with no text."""
        frames = self._utterances(past.frames, stream, settings)
        if settings.samples is None:
            longest = LONGEST_UTTERANCE * self.params.sample_rate // self.params.hop_length
            frames = itertools.islice(frames, longest)
        frames = polished(frames, self._mean, self.params.contrast, _SMOOTHING)
        yield Phrase(itertools.chain(past.last_frames, (frame + past.shift for frame in frames)))

    def _utterances(
        self, past: np.ndarray, stream: Stream, settings: Settings
    ) -> Iterator[np.ndarray]:
        """Yield the frames of one utterance that sounds or, given a length, of endless ones."""
        assert self._predictor is not None
        random = random_for_mels(stream)
        warming = (1 - _FIRST_WARMTH) / (_WARMING_SECONDS * self.params.samples_per_second)
        while True:
            mels = MelStream(self._predictor, stream)
            mels.feed(past)
            # A prime may be a whole utterance, to which there is nothing to add but another.
            still_wanted = self.params.samples_in(_SHORTEST_CONTINUATION) if len(past) else 0
            warmth = 1.0 if len(past) else _FIRST_WARMTH
            past = past[:0]
            quiet_frames = 0
            has_sounded = has_ended = False
            while not has_ended and quiet_frames <= self.params.samples_in(_LONGEST_SILENCE):
                temperature = warmth * settings.temperature
                frame, is_last = mels.next_frame(random, temperature, settings.top_p)
                warmth = min(warmth + warming, 1)
                is_quiet = rms_of_frames(frame, self.params.mel_settings) < _QUIET
                quiet_frames = quiet_frames + 1 if is_quiet else 0
                has_sounded |= not quiet_frames
                has_ended = is_last and has_sounded
                still_wanted -= not quiet_frames
                yield frame

            fade = self._fade_out(frame)
            yield from fade
            if has_sounded and still_wanted <= 0 and settings.samples is None:
                return
            yield from [fade[-1]] * self.params.samples_in(_PAUSE_SECONDS)

    def _fade_out(self, frame: np.ndarray) -> np.ndarray:
        """Return the [frames, bands] that lead from this frame to a frame of a pause."""
        shares = np.linspace(0, 1, FADING_FRAMES + 1, dtype=np.float32)[1:, None]
        return frame + shares * np.minimum(self._quiet - frame, 0)


def random_for_mels(stream: Stream) -> np.random.Generator:
    """Return other numbers than the vocoder draws from the same seed."""
    return np.random.default_rng([stream.seed, 1] if isinstance(stream.seed, int) else None)
