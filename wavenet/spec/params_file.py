"""Which parameters apply: a file's, a preset's, or those stored with a model."""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Mapping, Union

from wavenet.errors import InputError
from wavenet.runtime.files import read_json_object
from wavenet.spec.checks import shown
from wavenet.spec.mel_formats import MEL_FORMATS, parameters_of_format
from wavenet.spec.params import FORMER_NAMES, ModelParams, parse_params

log = logging.getLogger(__name__)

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
    file: Path | None = None
    # Set under a former name, which earlier releases ignored. A run of theirs has the default.
    once_ignored: tuple[str, ...] = ()


def read_params(given: GivenParams | ChosenParams) -> ChosenParams:
    """Read a parameter file, a preset by name, or a mapping."""
    if isinstance(given, ChosenParams):
        return given
    if isinstance(given, Mapping):
        return _parsed(given, "the given parameters", file=None)
    name = source = os.fspath(given)
    path = Path(name)
    if name in preset_names() and not path.is_file():
        path = _PRESETS / f"{name}.json"
        source = f"the packaged {name} preset"
        if name == "default":
            return ChosenParams(ModelParams(), source)
    elif not path.exists():
        raise InputError(
            f"there is no parameter file or preset called {name}. Give the path of a JSON file, "
            f"or one of: {', '.join(preset_names())}."
        )
    return _parsed(read_json_object(path, _MOST_MEBIBYTES), source, path)


def _parsed(values: Mapping[str, Any], source: str, file: Path | None) -> ChosenParams:
    renamed = tuple(new for old, new in FORMER_NAMES.items() if old in values and new not in values)
    return ChosenParams(parse_params(values, source), source, file, once_ignored=renamed)


def with_mel_format(chosen: ChosenParams, name: str) -> ChosenParams:
    """A vocoder's parameters with the sample rate and the frames of that format."""
    if chosen.params.local_condition != "mel":
        raise InputError(
            f"--mel_format needs a vocoder, and {chosen.source} has no mels. "
            "Try --wavenet_params anyvoice."
        )
    settings = MEL_FORMATS[name]
    values = {**asdict(chosen.params), **parameters_of_format(name), "mel_format": name}
    values["fill_high_band"] &= settings.highest < settings.sample_rate / 2
    source = f"{chosen.source}, in the {name} format at {settings.sample_rate} Hz"
    return replace(chosen, params=parse_params(values, source), source=source)


def choose_params(
    given: GivenParams | ChosenParams | None,
    stored: ChosenParams | None = None,
    checkpoint_folder: Path | None = None,
) -> ChosenParams:
    """The first of: given, stored, beside the checkpoint, in the working directory, default."""
    if given is not None:
        chosen = read_params(given)
        return chosen if stored is None else _agreeing_with(chosen, stored)
    if stored is not None:
        return stored
    for folder in (checkpoint_folder, Path.cwd()):
        if folder is not None and (folder / PARAMS_FILE).is_file():
            return read_params(folder / PARAMS_FILE)
    return read_params("default")


def _agreeing_with(chosen: ChosenParams, stored: ChosenParams) -> ChosenParams:
    # A stored model sounds as it did, whatever its preset says today.
    if chosen.params.local_condition == stored.params.local_condition:
        chosen = replace(chosen, params=replace(chosen.params, refine=stored.params.refine))
    differences = []
    for key, value in asdict(chosen.params).items():
        stored_value = getattr(stored.params, key)
        if value == stored_value or key == "training":
            continue
        if key in chosen.once_ignored and stored_value == getattr(ModelParams, key):
            log.warning(
                f"{chosen.source} sets {key} to {value} under its former name, but "
                f"{stored.source} has {stored_value}, which stays."
            )
            chosen = replace(chosen, params=replace(chosen.params, **{key: stored_value}))
        else:
            differences.append(f"{key} is {shown(value)}, not {shown(stored_value)}")
    if differences:
        raise InputError(
            f"{chosen.source} contradicts {stored.source}: {'; '.join(differences)}. "
            "Leave out --wavenet_params to use the stored parameters."
        )
    return chosen
