"""Which parameters apply: a file's, a preset's, or those stored with a model."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Mapping, Union

from wavenet.errors import InputError
from wavenet.runtime.files import read_json_object
from wavenet.spec.params import ModelParams, parse_params, shown

GivenParams = Union[str, "os.PathLike[str]", Mapping[str, Any]]  # A file, a preset or the keys.

PARAMS_FILE = "wavenet_params.json"
_PRESETS = Path(__file__).parents[1] / "presets"
_MOST_MEBIBYTES = 1


def preset_names() -> list[str]:
    return ["default", *sorted(path.stem for path in _PRESETS.glob("*.json"))]


@dataclass(frozen=True)
class ChosenParams:
    """Parameters, and where they came from: weights cannot reveal dilations or sample rate."""

    params: ModelParams
    source: str


def read_params(given: GivenParams) -> ChosenParams:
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
    return ChosenParams(parse_params(read_json_object(path, _MOST_MEBIBYTES), source), source)


def choose_params(
    given: GivenParams | None,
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
        f"{key} is {shown(value)}, not {shown(old[key])}"
        for key, value in asdict(chosen.params).items()
        if value != old[key] and key != "training"
    ]
    if differences:
        raise InputError(
            f"{chosen.source} contradicts {stored.source}: {'; '.join(differences)}. "
            "Leave out --wavenet_params to use the stored parameters."
        )
