"""`Sampler`: generating audio from a model's weights."""

from __future__ import annotations

import math
import numbers
import os
from typing import Any, Iterator, Mapping, Sequence, Union

import numpy as np

from wavenet.audio.decode import require_mono
from wavenet.errors import InputError
from wavenet.features.checks import checked_shape, wanted_shape, warn_if_unusual
from wavenet.features.excitation import Synthesis, excitation_of
from wavenet.features.frames import Track
from wavenet.sampling.compiled.engines import CompiledStreams, start_streams
from wavenet.sampling.compiled.layout import PackedModel, network_inputs
from wavenet.sampling.conditions import Condition, name_of, read_frames
from wavenet.sampling.options import PRECISIONS
from wavenet.sampling.streams import Conditioning, Streams
from wavenet.spec.architecture import EMBEDDING, FRAME_LOG_DEVIATION, FRAME_MEAN, Architecture
from wavenet.spec.speakers import Speakers
from wavenet.storage.stored_model import StoredModel

Speaker = Union[str, int, Sequence[float], np.ndarray, None]

BLOCK_SIZE = 1024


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
        if precision not in PRECISIONS:
            raise InputError(f"precision must be {' or '.join(PRECISIONS)}, not {precision!r}.")
        for name, weight in weights.items():
            if not np.isfinite(weight).all():
                raise InputError(
                    f"the model's {name} holds NaN or infinity: its training diverged. "
                    "Use an earlier checkpoint."
                )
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
        speakers, seeds, conditions = _one_for_each_stream(speakers, seeds, conditions)
        for seed in seeds:
            _require_whole("seed", 0 if seed is None else seed, 0)
        _require_whole("block_size", block_size, 1)
        if not 0 <= temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {temperature}.")
        if not 0 < top_p <= 1:
            raise InputError(f"top_p must be above 0 and at most 1, not {top_p}.")
        given = list(map(self._conditioning, speakers, conditions))
        past = require_mono(np.zeros(0) if prime is None else prime, "prime")
        lengths = [self._length(samples, each.track, len(past)) for each in given]
        streams, randoms = self._start(given), [np.random.default_rng(seed) for seed in seeds]
        filters = [Synthesis(self.params, each.track, past) for each in given]

        def blocks() -> Iterator[np.ndarray]:
            # Without frames to keep in step with, only the end of `prime` matters.
            recent = 0 if self.params.has_frames else -self.params.receptive_field
            streams.feed(np.stack([self._inputs(past, each.track)[recent:] for each in given]))
            for start in range(0, max(lengths) or 1, block_size):
                uniforms = np.stack(
                    [r.random(min(block_size, max(lengths) - start)) for r in randoms]
                )
                block = streams.draw(uniforms, float(temperature), float(top_p))
                for row, synthesis, length in zip(block, filters, lengths):
                    row[:] = synthesis.audio_of(row)
                    row[max(length - start, 0) :] = 0
                yield block

        return blocks()

    def logits(
        self, audio: np.ndarray, *, speaker: Speaker = None, condition: Condition | None = None
    ) -> np.ndarray:
        """The kernel's outputs along `audio`. Row t predicts sample t + 1, or its excitation."""
        given, audio = self._conditioning(speaker, condition), require_mono(audio, "audio")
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

    def _length(self, samples: int | None, track: Track | None, primed: int) -> int:
        if samples is not None or track is None:
            _require_whole("samples", samples, 0)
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
        if np.shape(speaker) != (channels,):  # type: ignore[arg-type]
            raise InputError(
                f"this model is conditioned on a vector of {channels} values, and has no speaker "
                "table. In Python, pass one: wavenet.load(...).generate(n, speaker=vector)."
            )
        return np.asarray(speaker, np.float32)


def _one_for_each_stream(*lists: Sequence[Any] | None) -> list[Sequence[Any]]:
    given = [values for values in lists if values is not None]
    lengths = {0 if isinstance(v, (str, int, os.PathLike)) else len(v) for v in given}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("give lists of speakers, seeds or conditions, with one for each stream.")
    absent = [None] * lengths.pop()
    return [absent if values is None else values for values in lists]


def _require_whole(name: str, value: object, lowest: int) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < lowest:
        raise InputError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
