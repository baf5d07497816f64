"""`Sampler`: generating audio from a model's weights."""

from __future__ import annotations

import math
import numbers
from typing import Any, Iterator, Mapping, Sequence, Union

import numpy as np

from wavenet.architecture import EMBEDDING, Architecture
from wavenet.audio import mu_law
from wavenet.errors import InputError
from wavenet.sampling.engines import CompiledStreams, Streams, start_streams
from wavenet.sampling.layout import PRECISIONS, PackedModel, network_inputs
from wavenet.speakers import Speakers

Speaker = Union[str, int, Sequence[float], np.ndarray, None]

BLOCK_SIZE = 1024


class Sampler:
    """Before its first sample, the model has heard endless silence, as in training.

    A `speaker` is a label or an id or, for a model without a speaker table, a dense vector.
    A `temperature` of 0 is greedy. `top_p` draws from the likeliest codes that make up that share.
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
        levels = self.params.quantization_channels
        self._amplitudes = mu_law.decode(np.arange(levels), levels)
        self._table = weights.get(EMBEDDING)
        self._model = PackedModel(architecture, weights, precision)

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
        top_p: float = 1.0,
    ) -> np.ndarray:
        """`samples` new samples, as float32, that follow on from the audio in `prime`."""
        return self.generate_batch(
            samples,
            speakers=[speaker],
            seeds=[seed],
            temperature=temperature,
            prime=prime,
            top_p=top_p,
        )[0]

    def stream(
        self, samples: int, *, speaker: Speaker = None, seed: int | None = None, **options: Any
    ) -> Iterator[np.ndarray]:
        """The audio of `generate`, in blocks as it is made. `options` are `stream_batch`'s."""
        blocks = self.stream_batch(samples, speakers=[speaker], seeds=[seed], **options)
        return (block[0] for block in blocks)

    def generate_batch(self, samples: int, **options: Any) -> np.ndarray:
        """[streams, samples]: the blocks of `stream_batch`, joined."""
        return np.hstack(list(self.stream_batch(samples, **options)))

    def stream_batch(
        self,
        samples: int,
        *,
        speakers: Sequence[Speaker] | None = None,
        seeds: Sequence[int | None] | None = None,
        temperature: float = 1.0,
        prime: np.ndarray | None = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
    ) -> Iterator[np.ndarray]:
        """Blocks of [streams, time], with a stream for each of `speakers` and `seeds`.

        Each stream is exactly what `generate` gives alone. Arguments are checked at once.
        """
        speakers, seeds = _one_for_each_stream(speakers, seeds)
        _require_whole("samples", samples, 0)
        _require_whole("block_size", block_size, 1)
        if not 0 <= temperature < math.inf:
            raise InputError(f"temperature must be 0 or more, not {temperature}.")
        if not 0 < top_p <= 1:
            raise InputError(f"top_p must be above 0 and at most 1, not {top_p}.")
        streams = self._start([self._condition(speaker) for speaker in speakers])
        inputs = self._inputs(np.zeros(0) if prime is None else prime, "prime")
        randoms = [np.random.default_rng(seed) for seed in seeds]

        def blocks() -> Iterator[np.ndarray]:
            streams.hear(np.tile(inputs[-self.params.receptive_field :], (len(randoms), 1)))
            for start in range(0, samples or 1, block_size):
                uniforms = np.stack([r.random(min(block_size, samples - start)) for r in randoms])
                codes = streams.draw(uniforms, float(temperature), float(top_p))
                yield self._amplitudes[codes]

        return blocks()

    def logits(self, audio: np.ndarray, *, speaker: Speaker = None) -> np.ndarray:
        """The kernel's predictions along `audio`. Row t predicts sample t + 1."""
        inputs = np.append(self._inputs(audio, "audio"), np.float32(0))
        streams = CompiledStreams(self._model, [self._condition(speaker)])
        return streams.predict(inputs[None])[0, 1:]

    def _start(self, conditions: Sequence[np.ndarray | None]) -> Streams:
        return start_streams(self._model, conditions)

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


def _one_for_each_stream(
    speakers: Sequence[Speaker] | None, seeds: Sequence[int | None] | None
) -> tuple[Sequence[Speaker], Sequence[int | None]]:
    lists = [given for given in (speakers, seeds) if given is not None]
    lengths = {0 if isinstance(given, (str, int)) else len(given) for given in lists}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError("give a list of speakers, of seeds, or both, with one for each stream.")
    absent = [None] * lengths.pop()
    for seed in absent if seeds is None else seeds:
        if seed is not None:
            _require_whole("seed", seed, 0)
    return absent if speakers is None else speakers, absent if seeds is None else seeds


def _require_whole(name: str, value: object, lowest: int) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < lowest:
        raise InputError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
