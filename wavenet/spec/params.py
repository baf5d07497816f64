"""The model's parameters: what a `wavenet_params.json` holds."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass, field, fields
from typing import Any, Mapping, Sequence

from wavenet.errors import InputError, printable, suggestion

log = logging.getLogger(__name__)

STEP_OF_16_BITS = 2.0**-15
LOWEST_LOG_SCALE = -11.0  # Half a step: digital silence would drive a scale down without end.

# Far above real use; they turn a typo into an error instead of an exhausted machine.
_WHOLE_RANGES = {
    "filter_width": (1, 64),
    "sample_rate": (100, 768_000),
    "residual_channels": (1, 16_384),
    "dilation_channels": (1, 16_384),
    "quantization_channels": (2, 65_536),
    "skip_channels": (1, 16_384),
    "initial_filter_width": (1, 16_384),
    "mixture_components": (1, 256),
    "lc_channels": (1, 4_096),
    "lc_hidden_channels": (1, 4_096),
    "lc_filter_width": (1, 63),
    "hop_length": (1, 16_384),
    "window_length": (4, 16_384),
    "fft_size": (4, 16_384),
    "lpc_order": (0, 128),
}
_REAL_RANGES = {
    "signal_gain": (0.01, 1_000),
    "mel_fmin": (0, 384_000),
    "mel_fmax": (0, 384_000),
    "pre_emphasis": (0, 0.999),
    "voiced_temperature": (0, 2),
}
_CHOICES = {
    "output": ("softmax", "logistic", "gaussian"),
    "local_condition": ("none", "mel", "npy"),
}
_MOST_LAYERS = 1_000
_LARGEST_STATE = 500_000_000  # Activations that generation remembers for each stream.
_LONGEST_RECEPTIVE_FIELD = 2_000_000


def receptive_field(
    filter_width: int, dilations: Sequence[int], scalar_input: bool, initial_filter_width: int
) -> int:
    input_width = initial_filter_width if scalar_input else filter_width
    return (filter_width - 1) * sum(dilations) + input_width


@dataclass(frozen=True)
class ModelParams:
    """The defaults are the classic model. docs/parameters.md explains each."""

    filter_width: int = 2
    sample_rate: int = 16000
    dilations: tuple[int, ...] = tuple(2**i for i in range(10)) * 5
    residual_channels: int = 32
    dilation_channels: int = 32
    quantization_channels: int = 256
    skip_channels: int = 512
    use_biases: bool = True
    scalar_input: bool = False
    initial_filter_width: int = 32

    output: str = "softmax"
    mixture_components: int = 10
    signal_gain: float = 1.0
    pre_emphasis: float = 0.0

    local_condition: str = "none"
    lc_channels: int = 80
    lc_hidden_channels: int = 128
    lc_filter_width: int = 5
    hop_length: int = 200

    window_length: int = 800
    fft_size: int = 1024
    mel_fmin: float = 0.0
    mel_fmax: float = 0.0  # Half the sample rate.
    lpc_order: int = 0
    mel_pitch: bool = False
    voiced_temperature: float = 1.0

    training: dict[str, Any] = field(default_factory=dict, compare=False)  # Defaults of flags.

    @property
    def input_width(self) -> int:
        return self.initial_filter_width if self.scalar_input else self.filter_width

    @property
    def receptive_field(self) -> int:
        return receptive_field(
            self.filter_width, self.dilations, self.scalar_input, self.initial_filter_width
        )

    @property
    def output_channels(self) -> int:
        continuous = {"logistic": 3 * self.mixture_components, "gaussian": 2}
        return continuous.get(self.output, self.quantization_channels)

    @property
    def output_levels(self) -> int:
        """How many values a loss is the price of choosing among."""
        return self.quantization_channels if self.output == "softmax" else 2**16

    @property
    def has_frames(self) -> bool:
        return self.local_condition != "none"

    @property
    def highest_mel(self) -> float:
        return self.mel_fmax or self.sample_rate / 2

    @property
    def frame_inputs(self) -> int:
        """The width of a frame as the network takes it."""
        return self.lc_channels + 2 * self.mel_pitch

    @property
    def filter_order(self) -> int:
        """Of the filter that turns what the network draws into audio. 0 if there is none."""
        return self.lpc_order or int(self.pre_emphasis > 0)


def shown(value: object) -> str:
    text = json.dumps(value, default=repr)
    return text if len(text) <= 80 else text[:77] + "..."


def _whole_number(value: Any, low: int, high: int, what: str) -> int:
    # The range goes first: it rules out the NaN and infinity that int() would choke on.
    if type(value) not in (int, float) or not low <= value <= high or value != int(value):
        raise InputError(
            f"{what} must be a whole number from {low} to {high:,}, not {shown(value)}."
        )
    return int(value)


def _checked(key: str, value: Any, source: str) -> Any:
    def require(holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f'{source}: "{key}" must be {wanted}, not {shown(value)}.')

    if key in _WHOLE_RANGES:
        return _whole_number(value, *_WHOLE_RANGES[key], f'{source}: "{key}"')
    if key in _REAL_RANGES:
        low, high = _REAL_RANGES[key]
        is_number = type(value) in (int, float)
        require(is_number and low <= value <= high, f"a number from {low} to {high:,}")
        return float(value)
    if key in _CHOICES:
        require(value in _CHOICES[key], f"one of {shown(_CHOICES[key])}")
        return value
    if key == "dilations":
        fits = isinstance(value, (list, tuple)) and 1 <= len(value) <= _MOST_LAYERS
        require(fits, f"a list of 1 to {_MOST_LAYERS:,} numbers, such as [1, 2, 4]")
        each = f'{source}: each of "dilations"'
        return tuple(_whole_number(item, 1, _LONGEST_RECEPTIVE_FIELD, each) for item in value)
    if key == "training":
        require(isinstance(value, dict), 'an object of flags, such as {"batch_size": 4}')
        return dict(value)
    require(value in (True, False), "true or false, without quotes")
    return bool(value)


def _contradiction(p: ModelParams) -> str | None:
    has_mels = p.local_condition == "mel"
    rules = {
        f"the receptive field is {p.receptive_field:,} samples, over the limit of "
        f'{_LONGEST_RECEPTIVE_FIELD:,}. Lower "dilations" or "filter_width"': (
            p.receptive_field <= _LONGEST_RECEPTIVE_FIELD
        ),
        f'the receptive field times "residual_channels" is over the limit of '
        f"{_LARGEST_STATE:,}. Lower one": p.receptive_field * p.residual_channels <= _LARGEST_STATE,
        f'"output": "{p.output}" and "signal_gain" need "scalar_input": true': (
            p.scalar_input or (p.output == "softmax" and p.signal_gain == 1)
        ),
        '"lpc_order" and "mel_pitch" are derived from our mels. Set "local_condition": "mel"': (
            has_mels or not (p.lpc_order or p.mel_pitch)
        ),
        '"lpc_order" and "pre_emphasis" exclude each other. Keep one': (
            not (p.lpc_order and p.pre_emphasis)
        ),
        '"voiced_temperature" needs "mel_pitch": true': p.mel_pitch or p.voiced_temperature == 1,
        '"lc_filter_width" must be odd, to have a frame in its middle': p.lc_filter_width % 2 == 1,
        '"hop_length", "window_length" and "fft_size" must each be at most the next': (
            not has_mels or p.hop_length <= p.window_length <= p.fft_size
        ),
        '"lpc_order" must be under half of "fft_size"': 2 * p.lpc_order < p.fft_size,
        '"mel_fmin" must be under "mel_fmax", and that at most half of "sample_rate"': (
            p.mel_fmin < p.highest_mel <= p.sample_rate / 2
        ),
    }
    return next((problem for problem, holds in rules.items() if not holds), None)


def parse_params(values: Mapping[str, Any], source: str) -> ModelParams:
    known = [field.name for field in fields(ModelParams)]
    for key in values:
        if key not in known:
            log.warning(
                f'{source}: ignoring the unknown key "{printable(key)}".{suggestion(key, known)}'
            )
    params = ModelParams(**{k: _checked(k, v, source) for k, v in values.items() if k in known})
    problem = _contradiction(params)
    if problem:
        raise InputError(f"{source}: {problem}.")
    return params
