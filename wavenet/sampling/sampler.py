"""`Sampler`: generating audio from a model's weights."""

from __future__ import annotations

import math
import numbers
from typing import Iterator, Mapping, Sequence, Union

import numpy as np

from wavenet.architecture import EMBEDDING, Architecture
from wavenet.audio import mu_law
from wavenet.errors import InputError
from wavenet.sampling.engines import CompiledStreams, Streams
from wavenet.sampling.layout import PackedModel, network_inputs
from wavenet.speakers import Speakers

Speaker = Union[str, int, Sequence[float], np.ndarray, None]

BLOCK_SIZE = 1024


class Sampler:
    """Before its first sample, the model has heard endless silence, as in training.

    A `speaker` is a label or an id or, for a model without a speaker table, a dense vector.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
    ) -> None:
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
        self._table = weights.get(EMBEDDING)
        self._model = PackedModel(architecture, weights)

    @property
    def speakers(self) -> dict[str, int]:
        """The id of each stored label."""
        return dict(self._speakers.ids)

    def generate(
        self,
        samples: int,
        *,
        speaker: Speaker = None,
        temperature: float = 1.0,
        seed: int | None = None,
        prime: np.ndarray | None = None,
    ) -> np.ndarray:
        """`samples` new samples, as float32, that follow on from the audio in `prime`."""
        blocks = self.stream(
            samples, speaker=speaker, temperature=temperature, seed=seed, prime=prime
        )
        return np.concatenate([np.zeros(0, np.float32), *blocks])

    def stream(
        self,
        samples: int,
        *,
        speaker: Speaker = None,
        temperature: float = 1.0,
        seed: int | None = None,
        prime: np.ndarray | None = None,
        block_size: int = BLOCK_SIZE,
    ) -> Iterator[np.ndarray]:
        """The audio of `generate`, in blocks as it is made. Arguments are checked at once."""
        _require_whole("samples", samples, 0)
        _require_whole("block_size", block_size, 1)
        if seed is not None:
            _require_whole("seed", seed, 0)
        if not 0 <= temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {temperature}.")
        streams = self._start([self._condition(speaker)])
        inputs = self._inputs(np.zeros(0) if prime is None else prime, "prime")
        random = np.random.default_rng(seed)

        def blocks() -> Iterator[np.ndarray]:
            streams.hear(inputs[None, -self.params.receptive_field :])
            for start in range(0, samples, block_size):
                uniforms = random.random((1, min(block_size, samples - start)))
                codes = streams.draw(uniforms, float(temperature))[0]
                yield mu_law.decode(codes, self.params.quantization_channels)

        return blocks()

    def logits(self, audio: np.ndarray, *, speaker: Speaker = None) -> np.ndarray:
        """The kernel's predictions along `audio`. Row t predicts sample t + 1."""
        inputs = np.append(self._inputs(audio, "audio"), np.float32(0))
        streams = CompiledStreams(self._model, [self._condition(speaker)])
        return streams.predict(inputs[None])[0, 1:]

    def _start(self, conditions: Sequence[np.ndarray | None]) -> Streams:
        return CompiledStreams(self._model, conditions)

    def _inputs(self, audio: np.ndarray, name: str) -> np.ndarray:
        audio = np.asarray(audio)
        if audio.ndim == 2 and audio.shape[1] == 1:
            audio = audio[:, 0]
        if audio.ndim != 1 or audio.dtype.kind != "f" or not np.isfinite(audio).all():
            raise InputError(
                f"{name} must be one channel of finite floats, about -1 to 1, "
                f"but it is {audio.dtype} of shape {list(audio.shape)}, or holds NaN."
            )
        return network_inputs(audio, self.params)

    def _condition(self, speaker: Speaker) -> np.ndarray | None:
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


def _require_whole(name: str, value: object, lowest: int) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < lowest:
        raise InputError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
