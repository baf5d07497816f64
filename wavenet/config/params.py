"""The model's parameters: what a `wavenet_params.json` holds."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass, field, fields
from typing import Any, Mapping

from wavenet.config.checks import Check
from wavenet.config.condition import TEXT_CHANNELS, ConditionParams
from wavenet.config.heads import HeadParams
from wavenet.config.mel_formats import MEL_FORMATS, OWN, MelSettings, format_parameters
from wavenet.config.settings import Setting, declared_in, known_settings
from wavenet.config.stack import StackParams
from wavenet.errors import InputError

log = logging.getLogger(__name__)


def _flags(value: Any) -> dict[str, Any] | None:
    """Return the flags as a run will store them. Their own checks come later, and read text too."""
    if not isinstance(value, Mapping):
        return None
    return json.loads(json.dumps(dict(value), default=str, skipkeys=True))


_TRAINING = Setting({}, Check('an object of flags, such as {"batch_size": 4}', _flags))


@dataclass(frozen=True)
class ModelParams(HeadParams, ConditionParams, StackParams):
    """The three records under the flat keys of a file, with what depends on more than one.

    The defaults are the classic model, and docs/models.md explains each key. Building one
    checks it, so every `ModelParams` describes a model that can exist.
    """

    # New defaults for the training flags.
    training: dict[str, Any] = field(
        default_factory=dict, compare=False, metadata={"setting": _TRAINING}
    )

    def __post_init__(self) -> None:
        for name, own in declared_in(self).items():
            object.__setattr__(self, name, own.check(getattr(self, name), f'"{name}"'))
        if self.sample_shape:  # Frames have no codes.
            object.__setattr__(self, "scalar_input", True)
        if self.says_text and self.local_condition in ("none", "text"):
            object.__setattr__(self, "local_condition", "text")
            object.__setattr__(self, "lc_channels", TEXT_CHANNELS)
        problem = (
            self.stack_problem()
            or self.head_problem()
            or self._problem_between_parts()
            or self.condition_problem(self.predicts_mels)
        )
        if problem:
            raise InputError(f"{problem}.")

    @property
    def condition_hop(self) -> int:
        """The samples that one frame of the condition stands for."""
        return 1 if self.sample_shape else self.hop_length

    @property
    def samples_per_second(self) -> float:
        return self.sample_rate * self.condition_hop / self.hop_length

    def samples_in(self, seconds: float) -> int:
        return round(min(seconds * self.samples_per_second, 2**62))

    def describe_rate(self) -> str:
        return (
            f"{self.samples_per_second:g} frames/s"
            if self.sample_shape
            else f"{self.sample_rate} Hz"
        )

    @property
    def input_channels(self) -> int:
        return self.target_channels if self.scalar_input else self.quantization_channels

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
    def filter_order(self) -> int:
        """The order of the filter that turns what the network draws into audio, or 0."""
        if self.lpc_order:
            return self.lpc_order
        return 1 if self.pre_emphasis else 0

    def _problem_between_parts(self) -> str | None:
        if self.predicts_mels and self.takes_frames:
            return f'"target": "{self.target}" takes no "local_condition". Leave that out'
        if self.local_condition == "text" and not self.says_text:
            return '"local_condition": "text" needs "target": "tts"'
        if self.sample_shape and self.local_condition == "mel":
            return f'"target": "{self.target}" has no audio to compute mels from'
        if not self.scalar_input and (self.head.is_continuous or self.signal_gain != 1):
            return f'"output": "{self.output}" and "signal_gain" need "scalar_input": true'
        if self.lpc_order and self.pre_emphasis:
            return '"lpc_order" and "pre_emphasis" exclude each other. Keep one'
        fixed = {} if self.mel_format == OWN else format_parameters(self.mel_format, self.target)
        for name, value in fixed.items():
            if getattr(self, name) != value:
                return (
                    f'"mel_format": "{self.mel_format}" needs "{name}": {json.dumps(value)}. '
                    f'Leave "{name}" out'
                )
        return None


PARAMETER_NAMES = tuple(parameter.name for parameter in fields(ModelParams))
CLASSIC_NAMES = ("sample_rate", *declared_in(StackParams), "quantization_channels")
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
