"""`Sampler`: generating audio from a model's weights."""

from __future__ import annotations

import logging
from typing import Iterator, Mapping, Sequence, Union

import numpy as np

from wavenet.errors import InputError
from wavenet.features.checks import checked_shape, wanted_shape, warn_if_unusual
from wavenet.features.excitation import Synthesis, excitation_of
from wavenet.features.frames import Track
from wavenet.sampling import arguments
from wavenet.sampling.compiled.engines import CompiledStreams, start_streams
from wavenet.sampling.compiled.layout import PackedModel, network_inputs
from wavenet.sampling.conditions import Condition, name_of, read_frames
from wavenet.sampling.options import PRECISIONS
from wavenet.sampling.streams import Conditioning, Streams
from wavenet.spec import checks
from wavenet.spec.architecture import EMBEDDING, FRAME_LOG_DEVIATION, FRAME_MEAN, Architecture
from wavenet.spec.speakers import Speakers
from wavenet.storage.stored_model import StoredModel

Speaker = Union[str, int, Sequence[float], np.ndarray, None]

log = logging.getLogger(__name__)

BLOCK_SIZE = 1024
_LARGEST_BLOCK = 2**24
_FEWEST_SAMPLES_TO_JUDGE_BY = 200


class Sampler:
    """Before its first sample, the model has been fed endless silence, as in training.

    A `speaker` is a label or an id or, for a model without a speaker table, a dense vector.
    A `temperature` of 0 is greedy. `top_p` draws from the likeliest codes that make up that share.
    A `condition` is [frames, channels], audio for a mel model, or the path of either. Its frames
    cover the `prime` and then the new samples, which by default run to their end.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        precision = checks.one_of(PRECISIONS)(precision, "precision")
        weights = arguments.model_weights(architecture, weights)
        self.params = architecture.params
        self.sample_rate = self.params.sample_rate
        self._architecture = architecture
        self._speakers = speakers or Speakers({}, architecture.gc_cardinality or 0)
        self._statistics = {
            k: weights[k] for k in (FRAME_MEAN, FRAME_LOG_DEVIATION) if k in weights
        }
        self._table = weights.get(EMBEDDING)
        self._model = PackedModel(architecture, weights, precision)

    @classmethod
    def of(cls, model: StoredModel, precision: str = "float32") -> Sampler:
        return cls(model.architecture, model.weights, model.speakers, precision)

    @property
    def speakers(self) -> dict[str, int]:
        """The id of each stored label."""
        return dict(self._speakers.ids)

    def generate(
        self,
        samples: int | None = None,
        *,
        speaker: Speaker = None,
        temperature: float = 1.0,
        seed: int | None = None,
        prime: np.ndarray | None = None,
        condition: Condition | None = None,
        top_p: float = 1.0,
    ) -> np.ndarray:
        """`samples` new samples, as float32, that follow on from the audio in `prime`."""
        return self.generate_batch(
            samples,
            speakers=[speaker],
            seeds=[seed],
            conditions=[condition],
            temperature=temperature,
            prime=prime,
            top_p=top_p,
        )[0]

    def stream(
        self,
        samples: int | None = None,
        *,
        speaker: Speaker = None,
        temperature: float = 1.0,
        seed: int | None = None,
        prime: np.ndarray | None = None,
        condition: Condition | None = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
    ) -> Iterator[np.ndarray]:
        """The audio of `generate`, in blocks as it is made."""
        blocks = self.stream_batch(
            samples,
            speakers=[speaker],
            seeds=[seed],
            conditions=[condition],
            temperature=temperature,
            prime=prime,
            top_p=top_p,
            block_size=block_size,
        )
        return (block[0] for block in blocks)

    def generate_batch(
        self,
        samples: int | None = None,
        *,
        speakers: Sequence[Speaker] | None = None,
        seeds: Sequence[int | None] | None = None,
        conditions: Sequence[Condition | None] | None = None,
        temperature: float = 1.0,
        prime: np.ndarray | None = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
    ) -> np.ndarray:
        """[streams, samples]: the blocks of `stream_batch`, joined."""
        streams = len(arguments.for_each_stream(speakers, seeds, conditions))
        arguments.require_room_in_an_array(samples, streams)
        blocks = self.stream_batch(
            samples,
            speakers=speakers,
            seeds=seeds,
            conditions=conditions,
            temperature=temperature,
            prime=prime,
            top_p=top_p,
            block_size=block_size,
        )
        return np.hstack(list(blocks))

    def stream_batch(
        self,
        samples: int | None = None,
        *,
        speakers: Sequence[Speaker] | None = None,
        seeds: Sequence[int | None] | None = None,
        conditions: Sequence[Condition | None] | None = None,
        temperature: float = 1.0,
        prime: np.ndarray | None = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
    ) -> Iterator[np.ndarray]:
        """Blocks of [streams, time], with a stream for each of `speakers`, `seeds`, `conditions`.

        Each stream is exactly what `generate` gives alone, followed by zeros if its frames end
        before the others'. Arguments are checked at once.
        """
        each_stream = arguments.for_each_stream(speakers, seeds, conditions)
        block_size = min(arguments.block_size(block_size, "block_size"), _LARGEST_BLOCK)
        temperature = arguments.temperature(temperature, "temperature")
        top_p = arguments.top_p(top_p, "top_p")
        given = [self._conditioning(each.speaker, each.condition) for each in each_stream]
        past = arguments.mono_audio(np.zeros(0) if prime is None else prime, "prime")
        lengths = [self._length(samples, each.track, len(past)) for each in given]
        streams = self._start(given)
        randoms = [np.random.default_rng(each.seed) for each in each_stream]
        filters = [Synthesis(self.params, each.track, past) for each in given]

        def blocks() -> Iterator[np.ndarray]:
            streams.feed(np.stack([self._priming_inputs(past, each.track) for each in given]))
            monotony = _MonotonyWatch(len(given))
            for start in range(0, max(lengths) or 1, block_size):
                size = min(block_size, max(lengths) - start)
                uniforms = np.stack([random.random(size) for random in randoms])
                block = streams.draw(uniforms, temperature, top_p)
                monotony.observe(block, is_last=start + size == max(lengths))
                for row, synthesis, length in zip(block, filters, lengths):
                    row[:] = synthesis.audio_of(row)
                    row[max(length - start, 0) :] = 0
                yield block

        return blocks()

    def logits(
        self, audio: np.ndarray, *, speaker: Speaker = None, condition: Condition | None = None
    ) -> np.ndarray:
        """The kernel's outputs along `audio`. Row t predicts sample t + 1, or its excitation."""
        given = self._conditioning(speaker, condition)
        audio = arguments.mono_audio(audio, "audio")
        if given.track is not None:
            frames = given.track.read(0, given.track.length)
            checked_shape(frames, self.params, "the condition", len(audio))
        inputs = np.append(self._inputs(audio, given.track), np.float32(0))
        return CompiledStreams(self._model, [given]).predict(inputs[None])[0, 1:]

    def frames(self, condition: Condition) -> np.ndarray:
        """The [frames, channels] that a condition stands for, such as the log-mels of audio."""
        return read_frames(condition, self.params)

    def _start(self, conditions: Sequence[Conditioning]) -> Streams:
        return start_streams(self._model, conditions)

    def _inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        after_silence = np.pad(audio, (self.params.filter_order, 0))
        return network_inputs(excitation_of(after_silence, self.params, track, 0), self.params)

    def _priming_inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        if track is not None:  # All of it, to keep in step with the frames.
            return self._inputs(audio, track)
        remembered = self.params.receptive_field
        return self._inputs(audio[-remembered - self.params.filter_order :], None)[-remembered:]

    def _length(self, samples: int | None, track: Track | None, primed: int) -> int:
        if samples is not None or track is None:
            samples = arguments.sample_count(samples, "samples")
        if track is None:
            return samples or 0
        covered = track.length * self.params.hop_length
        if primed + (samples or 0) > covered:
            raise InputError(
                f"the condition's {track.length:,} frames cover {covered:,} samples, which is "
                "less than the audio given and asked for. Give more frames, or ask for less."
            )
        return covered - primed if samples is None else samples

    def _conditioning(self, speaker: Speaker, condition: Condition | None) -> Conditioning:
        vector = self._vector_of(speaker)
        if condition is None:
            if self.params.has_frames:
                kinds = "an audio file, " if self.params.local_condition == "mel" else ""
                raise InputError(
                    f"this model needs frames. Give --condition {kinds}a .npy file of "
                    f"{wanted_shape(self.params)}, or a folder of them."
                )
            return Conditioning(vector, None)
        frames = self.frames(condition)
        warn_if_unusual(frames, self.params, self._statistics, name_of(condition))
        return Conditioning(vector, Track.of_array(self.params, frames))

    def _vector_of(self, speaker: Speaker) -> np.ndarray | None:
        channels = self._architecture.gc_channels
        if self._table is not None:
            return self._table[self._speakers.find(speaker)]
        if not channels:
            if speaker is not None:
                raise InputError("this model was trained without speakers. Choose none.")
            return None
        return arguments.speaker_vector(speaker, channels)


class _MonotonyWatch:
    """Warns if a stream is one value from start to end, as a collapsed model's is."""

    def __init__(self, streams: int) -> None:
        self._lowest = np.full(streams, np.inf)
        self._highest = np.full(streams, -np.inf)
        self._samples = 0

    def observe(self, block: np.ndarray, is_last: bool) -> None:
        self._lowest = np.minimum(self._lowest, block.min(axis=1, initial=np.inf))
        self._highest = np.maximum(self._highest, block.max(axis=1, initial=-np.inf))
        self._samples += block.shape[1]
        is_constant = (self._lowest == self._highest).any()
        if is_last and is_constant and self._samples >= _FEWEST_SAMPLES_TO_JUDGE_BY:
            log.warning(
                "the model's output is one repeated value. If the temperature is not very low, "
                "its training has collapsed: use an earlier checkpoint, or a lower learning rate."
            )
