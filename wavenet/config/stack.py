"""The parameters of the stack: the causal layer, and the dilated layers on it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Iterable, Mapping, Sequence

from wavenet.config.checks import Check, boolean, whole
from wavenet.config.settings import setting

# These and the ranges of the parameters are far above real use. They turn a typo into an error
# instead of an exhausted machine.
_MAX_LAYERS = 1_000
_LARGEST_STATE = 500_000_000  # Activations that generation remembers for each stream.
_LONGEST_RECEPTIVE_FIELD = 2_000_000
channels = whole(1, 16_384)


def _dilations(value: Any) -> tuple[int, ...] | None:
    is_listed = isinstance(value, Iterable) and not isinstance(value, (str, bytes, Mapping))
    is_listed = is_listed and getattr(value, "ndim", 1) > 0
    dilations = list(itertools.islice(value, _MAX_LAYERS + 1)) if is_listed else []
    if not 1 <= len(dilations) <= _MAX_LAYERS:
        return None
    check = whole(1, _LONGEST_RECEPTIVE_FIELD)
    return tuple(check(dilation, 'each of "dilations"') for dilation in dilations)


_DILATIONS = Check(f"a list of 1 to {_MAX_LAYERS:,} numbers, such as [1, 2, 4]", _dilations)


def receptive_field(
    filter_width: int, dilations: Sequence[int], scalar_input: bool, initial_filter_width: int
) -> int:
    input_width = initial_filter_width if scalar_input else filter_width
    return (filter_width - 1) * sum(dilations) + input_width


@dataclass(frozen=True)
class StackParams:
    filter_width: int = setting(2, whole(1, 64))
    dilations: tuple[int, ...] = setting(tuple(2**i for i in range(10)) * 5, _DILATIONS)
    residual_channels: int = setting(32, channels)
    dilation_channels: int = setting(32, channels)
    skip_channels: int = setting(512, channels)
    use_biases: bool = setting(True, boolean)
    scalar_input: bool = setting(False, boolean)
    initial_filter_width: int = setting(32, whole(1, 16_384))

    @property
    def input_width(self) -> int:
        """The taps of the first layer."""
        return self.initial_filter_width if self.scalar_input else self.filter_width

    @property
    def receptive_field(self) -> int:
        return receptive_field(
            self.filter_width, self.dilations, self.scalar_input, self.initial_filter_width
        )

    def stack_problem(self) -> str | None:
        if self.receptive_field > _LONGEST_RECEPTIVE_FIELD:
            return (
                f"the receptive field is {self.receptive_field:,} samples, over the limit of "
                f'{_LONGEST_RECEPTIVE_FIELD:,}. Lower "dilations" or "filter_width"'
            )
        if self.receptive_field * self.residual_channels > _LARGEST_STATE:
            return (
                'the receptive field times "residual_channels" is over the limit of '
                f"{_LARGEST_STATE:,}. Lower one"
            )
        return None
