"""The model's parameters: what a `wavenet_params.json` holds, and which one applies."""

from __future__ import annotations

import json
import logging
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Mapping, Sequence

from wavenet.errors import InputError, printable, suggestion
from wavenet.files import read_json_object

log = logging.getLogger(__name__)

PARAMS_FILE = "wavenet_params.json"
_PRESETS = Path(__file__).parent / "presets"

# Far above real use; they turn a typo into an error instead of an exhausted machine.
_RANGES = {
    "filter_width": (1, 64),
    "sample_rate": (100, 768_000),
    "residual_channels": (1, 16_384),
    "dilation_channels": (1, 16_384),
    "quantization_channels": (2, 65_536),
    "skip_channels": (1, 16_384),
    "initial_filter_width": (1, 16_384),
}
_MOST_LAYERS = 1_000
_LONGEST_RECEPTIVE_FIELD = 2_000_000


def receptive_field(
    filter_width: int, dilations: Sequence[int], scalar_input: bool, initial_filter_width: int
) -> int:
    input_width = initial_filter_width if scalar_input else filter_width
    return (filter_width - 1) * sum(dilations) + input_width


@dataclass(frozen=True)
class ModelParams:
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

    @property
    def input_width(self) -> int:
        return self.initial_filter_width if self.scalar_input else self.filter_width

    @property
    def receptive_field(self) -> int:
        return receptive_field(
            self.filter_width, self.dilations, self.scalar_input, self.initial_filter_width
        )


def _shown(value: object) -> str:
    text = json.dumps(value, default=repr)
    return text if len(text) <= 80 else text[:77] + "..."


def _whole_number(value: Any, low: int, high: int, what: str) -> int:
    # The range goes first: it rules out the NaN and infinity that int() would choke on.
    if type(value) not in (int, float) or not low <= value <= high or value != int(value):
        raise InputError(
            f"{what} must be a whole number from {low} to {high:,}, not {_shown(value)}."
        )
    return int(value)


def _checked(key: str, value: Any, source: str) -> Any:
    what = f'{source}: "{key}"'
    if key in _RANGES:
        return _whole_number(value, *_RANGES[key], what)
    if key == "dilations":
        if not isinstance(value, (list, tuple)) or not 1 <= len(value) <= _MOST_LAYERS:
            raise InputError(
                f"{what} must be a list of 1 to {_MOST_LAYERS:,} numbers, such as [1, 2, 4], "
                f"not {_shown(value)}."
            )
        each = f'{source}: each of "dilations"'
        return tuple(_whole_number(item, 1, _LONGEST_RECEPTIVE_FIELD, each) for item in value)
    if value not in (True, False):
        raise InputError(f"{what} must be true or false, without quotes, not {_shown(value)}.")
    return bool(value)


def parse_params(values: Mapping[str, Any], source: str) -> ModelParams:
    known = [field.name for field in fields(ModelParams)]
    for key in values:
        if key not in known:
            log.warning(
                f'{source}: ignoring the unknown key "{printable(key)}".{suggestion(key, known)}'
            )
    params = ModelParams(**{k: _checked(k, v, source) for k, v in values.items() if k in known})
    if params.receptive_field > _LONGEST_RECEPTIVE_FIELD:
        raise InputError(
            f"{source}: the receptive field is {params.receptive_field:,} samples, over the limit "
            f'of {_LONGEST_RECEPTIVE_FIELD:,}. Lower "dilations" or "filter_width".'
        )
    return params


def preset_names() -> list[str]:
    return ["default", *sorted(path.stem for path in _PRESETS.glob("*.json"))]


@dataclass(frozen=True)
class ChosenParams:
    """Parameters, and where they came from: weights cannot reveal dilations or sample rate."""

    params: ModelParams
    source: str


def read_params(given: str | os.PathLike | Mapping[str, Any]) -> ChosenParams:
    """Read a parameter file, a preset by name, or a mapping."""
    if isinstance(given, Mapping):
        return ChosenParams(parse_params(given, "the given parameters"), "the given parameters")
    name = source = os.fspath(given)
    path = Path(name)
    if name in preset_names() and not path.is_file():
        path, source = _PRESETS / f"{name}.json", f"the packaged {name} preset"
        if name == "default":
            return ChosenParams(ModelParams(), source)
    elif not path.exists():
        raise InputError(
            f"there is no parameter file or preset called {name}. Give the path of a JSON file, "
            f"or one of: {', '.join(preset_names())}."
        )
    return ChosenParams(parse_params(read_json_object(path), source), source)


def choose_params(
    given: str | os.PathLike | Mapping[str, Any] | None,
    stored: ChosenParams | None = None,
    checkpoint_folder: Path | None = None,
) -> ChosenParams:
    """The first of: given, stored, beside the checkpoint, in the working directory, default."""
    if given is not None:
        chosen = read_params(given)
        if stored is not None:
            _require_same(chosen, stored)
        return chosen
    if stored is not None:
        return stored
    for folder in (checkpoint_folder, Path.cwd()):
        if folder is not None and (folder / PARAMS_FILE).is_file():
            return read_params(folder / PARAMS_FILE)
    return read_params("default")


def _require_same(chosen: ChosenParams, stored: ChosenParams) -> None:
    old = asdict(stored.params)
    differences = [
        f"{key} is {_shown(value)}, not {_shown(old[key])}"
        for key, value in asdict(chosen.params).items()
        if value != old[key]
    ]
    if differences:
        raise InputError(
            f"{chosen.source} contradicts {stored.source}: {'; '.join(differences)}. "
            "Leave out --wavenet_params to use the stored parameters."
        )
