"""The boundary of the `Sampler`: each argument is checked, and each array is copied."""

from __future__ import annotations

import sys
from typing import Any, Iterator, Mapping, NamedTuple, Sequence, Union

import numpy as np

from wavenet.audio.decode import is_moderate
from wavenet.config import checks
from wavenet.config.architecture import Architecture
from wavenet.config.condition import MAX_REFINEMENTS
from wavenet.config.options import speed_factor
from wavenet.config.params import ModelParams
from wavenet.errors import InputError
from wavenet.features.frames import Track

Seed = Union[int, "np.random.Generator", None]  # A generator goes on from where it is.

_MAX_SAMPLES_IN_AN_ARRAY = 2**31 - 1
_MAX_SECONDS = 10**12

_LARGEST_BLOCK = 2**24
_seed = checks.whole(0, 2**256).optional
_temperature = checks.real(0, sys.float_info.max, "0 or more").optional


class StreamArguments(NamedTuple):
    """What the user gave for one stream."""

    speaker: Any
    seed: int | None
    condition: Any
    text: Any


class Stream(NamedTuple):
    """What one stream is made from, once that has been checked."""

    seed: Seed = None
    vector: Any = None  # The speaker's [channels], if the model has speakers.
    shares: Mapping[int, float] = {0: 1.0}  # Of each row of the speaker table, in that vector.
    track: Track | None = None
    text: str = ""


class Settings(NamedTuple):
    """What all streams share. `Sampler` explains each."""

    samples: Any
    seconds: Any
    prime: Any
    temperature: Any
    top_p: Any
    refine: Any
    mel_format: Any
    speed: Any
    block_size: Any

    def checked(self, params: ModelParams, output_params: ModelParams) -> Settings:
        """Check the numbers and fill in their defaults. The length is then in `samples` alone."""
        samples = length(self.samples, self.seconds, output_params)
        if samples is not None or not output_params.has_frames:
            samples = checks.whole(0, 2**62)(samples, "samples")
        temperature = _temperature(self.temperature, "temperature")
        return self._replace(
            samples=samples,
            seconds=None,
            temperature=params.temperature if temperature is None else temperature,
            top_p=checks.share(self.top_p, "top_p"),
            refine=_refinements(self.refine, output_params),
            speed=speed_factor.optional(self.speed, "speed") or 1.0,
            block_size=min(checks.whole(1, 2**62)(self.block_size, "block_size"), _LARGEST_BLOCK),
        )


def for_each_stream(
    speakers: Any, seeds: Any, conditions: Any, texts: Any
) -> list[StreamArguments]:
    lengths = {
        _list_length(values)
        for values in (speakers, seeds, conditions, texts)
        if values is not None
    }
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(
            "give lists of speakers, seeds, conditions or texts, with one for each stream."
        )
    streams = checks.whole(1, 2**20)(lengths.pop(), "the number of streams")

    def listed(values: Sequence[Any] | None) -> Sequence[Any]:
        return [None] * streams if values is None else list(values)

    iterators = [id(each) for each in listed(conditions) if isinstance(each, Iterator)]
    if len(set(iterators)) < len(iterators):
        raise InputError(
            "two streams have the same iterator as their condition, so each would get only some "
            "of its frames. Give each its own, as itertools.tee makes them."
        )
    return [
        StreamArguments(speaker, _seed(own_seed, "seed"), *others)
        for speaker, own_seed, *others in zip(*map(listed, (speakers, seeds, conditions, texts)))
    ]


def length(samples: Any, seconds: Any, params: ModelParams) -> Any:
    """Return the length in samples, or None if neither is given."""
    if seconds is None:
        return samples
    if samples is not None:
        raise InputError("--samples and --seconds cannot be used together: give one length.")
    return params.samples_in(checks.real(0, _MAX_SECONDS)(seconds, "seconds"))


def _refinements(refine: Any, params: ModelParams) -> int:
    if refine is None:
        return params.refine
    passes = checks.whole(0, MAX_REFINEMENTS)(refine, "refine")
    if passes and params.local_condition != "mel":
        raise InputError(
            "--refine matches audio to its mels, and this model has none. Leave it out."
        )
    return passes


def require_room_in_an_array(samples: Any, streams: int) -> None:
    checks.whole(0, _MAX_SAMPLES_IN_AN_ARRAY // streams).optional(samples, "samples")


def _list_length(values: Any) -> int:
    """Return the length of a list, and 0 for anything else."""
    try:
        return 0 if isinstance(values, (str, bytes)) else len(values)
    except (TypeError, OverflowError):
        return 0


def speaker_vector(value: Any, channels: int) -> np.ndarray:
    vector = checks.copied_array(value, "speaker")
    if vector.shape != (channels,) or vector.dtype.kind not in "fiub" or not is_moderate(vector):
        raise InputError(
            f"this model is conditioned on a vector of {channels} finite values, and has no "
            "speaker table. In Python, pass one: wavenet.load(...).generate(n, speaker=vector)."
        )
    return vector.astype(np.float32)


def model_weights(architecture: Any, weights: Any) -> dict[str, np.ndarray]:
    """Copy the weights, and check each shape: the kernel checks no bounds."""
    if not isinstance(architecture, Architecture) or not isinstance(weights, Mapping):
        raise InputError("a Sampler needs an Architecture and its weights. Use wavenet.load.")
    copies = {}
    for name, shape in architecture.shapes.items():
        weight = checks.copied_array(weights.get(name), name)
        if weight.shape != shape or weight.dtype.kind != "f":
            raise InputError(f"the model's {name} must be floats of shape {list(shape)}.")
        copies[name] = weight.astype(np.float32, copy=False)
        if not np.isfinite(copies[name]).all():
            raise InputError(
                f"the model's {name} holds NaN or infinity: its training diverged. "
                "Use an earlier checkpoint."
            )
    return copies
