"""The model's parameters: what a `wavenet_params.json` holds."""

from __future__ import annotations

import itertools
import json
import logging
from dataclasses import dataclass, field, fields
from typing import Any, Iterable, Mapping, Sequence

from wavenet.config.checks import Check, boolean, language_code, one_of, real, whole
from wavenet.config.heads import FLOW_HEAD, FRAME_HEAD, HEADS, Head
from wavenet.config.mel_formats import (
    MEL_FORMAT_NAMES,
    MEL_FORMATS,
    MEL_TARGETS,
    OWN,
    MelSettings,
    format_parameters,
)
from wavenet.config.settings import Setting, declared_in, known_settings, setting
from wavenet.errors import InputError

log = logging.getLogger(__name__)


# These and the ranges below are far above real use. They turn a typo into an error instead of
# an exhausted machine.
_MAX_LAYERS = 1_000
_MAX_CHANNELS = 16_384
_LARGEST_STATE = 500_000_000  # Activations that generation remembers for each stream.
_LONGEST_RECEPTIVE_FIELD = 2_000_000
MAX_REFINEMENTS = 256

# The name of each task in `tasks/`, and what one step in its time is.
TARGETS = {"audio": "sample", "npy": "frame", "mel": "frame", "tts": "frame"}
TEXT_CHANNELS = 235  # Of `Delivery.conditions` in `text/utterance.py`.
NO_VOCODER = "none"


def _dilations(value: Any) -> tuple[int, ...] | None:
    is_listed = isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))
    is_listed = is_listed and getattr(value, "ndim", 1) > 0
    dilations = list(itertools.islice(value, _MAX_LAYERS + 1)) if is_listed else []
    if not 1 <= len(dilations) <= _MAX_LAYERS:
        return None
    check = whole(1, _LONGEST_RECEPTIVE_FIELD)
    return tuple(check(dilation, 'each of "dilations"') for dilation in dilations)


def _flags(value: Any) -> dict[str, Any] | None:
    """Return the flags as a run will store them. Their own checks come later, and read text too."""
    if not isinstance(value, Mapping):
        return None
    return json.loads(json.dumps(dict(value), default=str, skipkeys=True))


_DILATIONS = Check(f"a list of 1 to {_MAX_LAYERS:,} numbers, such as [1, 2, 4]", _dilations)
_TRAINING = Setting({}, Check('an object of flags, such as {"batch_size": 4}', _flags))


def receptive_field(
    filter_width: int, dilations: Sequence[int], scalar_input: bool, initial_filter_width: int
) -> int:
    input_width = initial_filter_width if scalar_input else filter_width
    return (filter_width - 1) * sum(dilations) + input_width


@dataclass(frozen=True)
class ModelParams:
    """The defaults are the classic model. docs/parameters.md explains each.

    Building one checks it, so every `ModelParams` describes a model that can exist.
    """

    filter_width: int = setting(2, whole(1, 64))
    sample_rate: int = setting(16000, whole(100, 768_000))
    dilations: tuple[int, ...] = setting(tuple(2**i for i in range(10)) * 5, _DILATIONS)
    residual_channels: int = setting(32, whole(1, _MAX_CHANNELS))
    dilation_channels: int = setting(32, whole(1, _MAX_CHANNELS))
    quantization_channels: int = setting(256, whole(2, 65_536))
    skip_channels: int = setting(512, whole(1, _MAX_CHANNELS))
    use_biases: bool = setting(True, boolean)
    scalar_input: bool = setting(False, boolean)
    initial_filter_width: int = setting(32, whole(1, 16_384))

    output: str = setting("softmax", one_of(*HEADS))
    mixture_components: int = setting(10, whole(1, 256))
    signal_gain: float = setting(1.0, real(0.01, 1_000))
    pre_emphasis: float = setting(0.0, real(0, 0.999))

    local_condition: str = setting("none", one_of("none", "mel", "npy", "text"))
    lc_channels: int = setting(80, whole(1, 4_096))
    lc_hidden_channels: int = setting(128, whole(1, 4_096))
    lc_filter_width: int = setting(5, whole(1, 63))
    hop_length: int = setting(200, whole(1, 16_384))

    window_length: int = setting(800, whole(4, 16_384))
    fft_size: int = setting(1024, whole(4, 16_384))
    mel_fmin: float = setting(0.0, real(0, 384_000))
    mel_fmax: float = setting(0.0, real(0, 384_000))  # 0 is half the sample rate.
    lpc_order: int = setting(0, whole(0, 128))
    mel_pitch: bool = setting(False, boolean)
    voiced_temperature: float = setting(1.0, real(0, 2))

    # New defaults for the training flags.
    training: dict[str, Any] = field(
        default_factory=dict, compare=False, metadata={"setting": _TRAINING}
    )
    target: str = setting("audio", one_of(*TARGETS))

    mel_format: str = setting(OWN, one_of(*MEL_FORMAT_NAMES))
    fill_high_band: bool = setting(False, boolean)
    refine: int = setting(0, whole(0, MAX_REFINEMENTS))  # A default for generation.
    target_channels: int = setting(1, whole(1, 4_096))
    temperature: float = setting(1.0, real(0, 2))  # A default for generation.

    contrast: float = setting(0.0, real(0, 2))  # Added to generated mels.
    flow_channels: int = setting(256, whole(1, _MAX_CHANNELS))
    flow_layers: int = setting(2, whole(1, 64))
    vocoder: str = setting("anyvoice", one_of("anyvoice", NO_VOCODER))
    language: str = setting("en-us", language_code)

    def __post_init__(self) -> None:
        for name, own in declared_in(self).items():
            object.__setattr__(self, name, own.check(getattr(self, name), f'"{name}"'))
        if self.step_shape:  # Frames have no codes.
            object.__setattr__(self, "scalar_input", True)
        if self.says_text and self.local_condition in ("none", "text"):
            object.__setattr__(self, "local_condition", "text")
            object.__setattr__(self, "lc_channels", TEXT_CHANNELS)
        for find_problem in _PROBLEM_FINDERS:
            problem = find_problem(self)
            if problem:
                raise InputError(f"{problem}.")

    @property
    def step_noun(self) -> str:
        """What one step in time is: "sample" or "frame". The code says sample for both."""
        return TARGETS[self.target]

    @property
    def step_shape(self) -> tuple[int, ...]:
        """The shape of what is predicted at one step: [] for a sample, [channels] for a frame."""
        return (self.target_channels,) if self.step_noun == "frame" else ()

    @property
    def predicts_mels(self) -> bool:
        return self.target in MEL_TARGETS

    @property
    def says_text(self) -> bool:
        return self.target == "tts"

    @property
    def condition_hop(self) -> int:
        """The steps in time that one frame of the condition stands for."""
        return 1 if self.step_shape else self.hop_length

    @property
    def steps_per_second(self) -> float:
        return self.sample_rate * self.condition_hop / self.hop_length

    def steps_in(self, seconds: float) -> int:
        return round(min(seconds * self.steps_per_second, 2**62))

    def describe_rate(self) -> str:
        return (
            f"{self.steps_per_second:g} frames/s" if self.step_shape else f"{self.sample_rate} Hz"
        )

    @property
    def input_channels(self) -> int:
        return self.target_channels if self.scalar_input else self.quantization_channels

    @property
    def input_width(self) -> int:
        """The taps of the first layer."""
        return self.initial_filter_width if self.scalar_input else self.filter_width

    @property
    def receptive_field(self) -> int:
        return receptive_field(
            self.filter_width, self.dilations, self.scalar_input, self.initial_filter_width
        )

    @property
    def head(self) -> Head:
        if self.predicts_mels:
            return FLOW_HEAD
        return FRAME_HEAD if self.step_shape else HEADS[self.output]

    @property
    def output_channels(self) -> int:
        return self.head.width(self)

    @property
    def output_levels(self) -> int:
        """How many values a sample can take. Blind guessing costs the logarithm of this."""
        return 2**16 if self.head.is_continuous else self.quantization_channels

    @property
    def has_frames(self) -> bool:
        return self.local_condition != "none"

    @property
    def takes_frames(self) -> bool:
        """Whether its frames can come from the user. Those of text cannot."""
        return self.local_condition in ("mel", "npy")

    @property
    def highest_mel(self) -> float:
        return self.mel_fmax or self.sample_rate / 2

    @property
    def mel_settings(self) -> MelSettings:
        if self.mel_format != OWN:
            return MEL_FORMATS[self.mel_format]
        return MelSettings(
            sample_rate=self.sample_rate,
            bands=self.target_channels if self.predicts_mels else self.lc_channels,
            hop=self.hop_length,
            window=self.window_length,
            fft=self.fft_size,
            lowest=self.mel_fmin,
            highest=self.highest_mel,
        )

    @property
    def frame_inputs(self) -> int:
        """The width of a frame as the network takes it: pitch and voicing add two values."""
        return self.lc_channels + (2 if self.mel_pitch else 0)

    @property
    def frame_neighbours(self) -> int:
        """How many frames on each side of its own a sample is conditioned on."""
        return self.lc_filter_width // 2

    @property
    def filter_order(self) -> int:
        """The order of the filter that turns what the network draws into audio, or 0."""
        if self.lpc_order:
            return self.lpc_order
        return 1 if self.pre_emphasis else 0


def _size_problem(params: ModelParams) -> str | None:
    if params.receptive_field > _LONGEST_RECEPTIVE_FIELD:
        return (
            f"the receptive field is {params.receptive_field:,} samples, over the limit of "
            f'{_LONGEST_RECEPTIVE_FIELD:,}. Lower "dilations" or "filter_width"'
        )
    if params.receptive_field * params.residual_channels > _LARGEST_STATE:
        return (
            'the receptive field times "residual_channels" is over the limit of '
            f"{_LARGEST_STATE:,}. Lower one"
        )
    return None


def _signal_problem(params: ModelParams) -> str | None:
    if not params.scalar_input and (params.head.is_continuous or params.signal_gain != 1):
        return f'"output": "{params.output}" and "signal_gain" need "scalar_input": true'
    if params.lpc_order and params.pre_emphasis:
        return '"lpc_order" and "pre_emphasis" exclude each other. Keep one'
    if 2 * params.lpc_order >= params.fft_size:
        return '"lpc_order" must be under half of "fft_size"'
    return None


def _target_problem(params: ModelParams) -> str | None:
    if params.contrast and not params.predicts_mels:
        return '"contrast" needs "target": "mel"'
    if params.predicts_mels and params.takes_frames:
        return f'"target": "{params.target}" takes no "local_condition". Leave that out'
    if params.local_condition == "text" and not params.says_text:
        return '"local_condition": "text" needs "target": "tts"'
    if not params.step_shape:
        return '"target_channels" needs "target": "npy"' if params.target_channels > 1 else None
    if params.local_condition == "mel" or params.pre_emphasis or params.signal_gain != 1:
        return (
            f'"target": "{params.target}" has no audio for mels, "pre_emphasis" or "signal_gain" '
            "to apply to"
        )
    if params.output == "logistic":
        return f'"target": "{params.target}" always has its own Gaussians. Leave "output" out'
    return None


def _format_problem(params: ModelParams) -> str | None:
    if params.mel_format == OWN:
        return None
    for name, value in format_parameters(params.mel_format, params.target).items():
        if getattr(params, name) != value:
            return (
                f'"mel_format": "{params.mel_format}" needs "{name}": {json.dumps(value)}. '
                f'Leave "{name}" out'
            )
    return None


def _frame_problem(params: ModelParams) -> str | None:
    has_mels = params.local_condition == "mel"
    if not has_mels and (params.lpc_order or params.mel_pitch):
        return '"lpc_order" and "mel_pitch" are derived from our mels. Set "local_condition": "mel"'
    if params.refine and not (has_mels or params.predicts_mels):
        return '"refine" matches the audio to its mels. Set "local_condition": "mel"'
    has_high_band = params.lpc_order and params.highest_mel < params.sample_rate / 2
    if params.fill_high_band and not has_high_band:
        return '"fill_high_band" needs "lpc_order", and a "mel_fmax" under half of "sample_rate"'
    if not params.mel_pitch and params.voiced_temperature != 1:
        return '"voiced_temperature" needs "mel_pitch": true'
    if params.lc_filter_width % 2 == 0:
        return '"lc_filter_width" must be odd, to have a frame in its middle'
    has_windows = has_mels or params.predicts_mels
    if has_windows and not params.hop_length <= params.window_length <= params.fft_size:
        return '"hop_length", "window_length" and "fft_size" must each be at most the next'
    if not params.mel_fmin < params.highest_mel <= params.sample_rate / 2:
        return '"mel_fmin" must be under "mel_fmax", and that at most half of "sample_rate"'
    return None


_PROBLEM_FINDERS = (
    _size_problem,
    _target_problem,
    _signal_problem,
    _format_problem,
    _frame_problem,
)
PARAMETER_NAMES = tuple(parameter.name for parameter in fields(ModelParams))
CLASSIC_NAMES = PARAMETER_NAMES[: PARAMETER_NAMES.index("output")]
# From the classic tool's early days.
FORMER_NAMES = {"quantization_steps": "quantization_channels"}


def parse_params(values: Mapping[str, Any], source: str) -> ModelParams:
    """Build parameters from a file's keys. Unknown ones only warn, since forks add their own."""
    values = dict(values)
    for former, name in FORMER_NAMES.items():
        if former in values and name in values:
            log.warning(f'{source}: ignoring "{former}", as "{name}" is given too.')
        if former in values:
            values.setdefault(name, values.pop(former))
    known = known_settings(ModelParams, values, source, noun="key")
    if str(known.get("mel_format")) in MEL_FORMATS:
        known = {**format_parameters(known["mel_format"], known.get("target")), **known}
    try:
        return ModelParams(**known)
    except InputError as error:
        raise InputError(f"{source}: {error.with_flags}") from None
