"""Which parameters apply: a file's, a preset's, or those stored with a model."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, Union

from wavenet.config import checks
from wavenet.config.checks import shown
from wavenet.config.mel_formats import MEL_FORMATS, MEL_TARGETS, OWN, format_parameters
from wavenet.config.params import FORMER_NAMES, PARAMETER_NAMES, ModelParams, parse_params
from wavenet.config.recipes import CLASSIC, FAST, without_recipe_options
from wavenet.config.settings import refuse_typos
from wavenet.errors import InputError
from wavenet.system.files import read_json_object

GivenParams = Union[str, "os.PathLike[str]", Mapping[str, Any]]  # A file, a preset or the keys.

PARAMS_FILE = "wavenet_params.json"
_PRESETS = Path(__file__).parents[1] / "presets"
_MAX_MEBIBYTES = 1
_MAX_EXTENDS = 32

_HOW_IT_PLAYS = ("refine", "vocoder", "frame_passes")
_LENGTHS = {"num_steps", "time_budget"}  # Either one sets the length of a run.


def preset_names() -> list[str]:
    return ["default", *sorted(path.stem for path in _PRESETS.glob("*.json"))]


@dataclass(frozen=True)
class ChosenParams:
    """Parameters, and where they came from: weights cannot reveal dilations or sample rate."""

    params: ModelParams
    source: str
    file: Path | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)  # All that its file sets, known or not.


def read_params(given: GivenParams | ChosenParams, for_new_run: bool = False) -> ChosenParams:
    """Read a parameter file, a preset by its name, or a mapping."""
    if isinstance(given, ChosenParams):
        return given
    if isinstance(given, Mapping):
        file, source = None, "the given parameters"
        keys = _extended(given, source, files=())
    else:
        file, source = _find(os.fspath(given), folder=Path())
        keys = _read_keys(file, source, extended_by=())
    if for_new_run:
        refuse_typos(keys, (*PARAMETER_NAMES, *FORMER_NAMES, "extends"), source)
    return ChosenParams(parse_params(keys, source), source, file, keys)


def _find(name: str, folder: Path, asker: str = "") -> tuple[Path | None, str]:
    """Return the file, if any, and its name in messages. A file goes before a preset."""
    path = folder / name
    if name in preset_names() and not path.is_file():
        file = None if name == "default" else _PRESETS / f"{name}.json"
        return file, f"the packaged {name} preset"
    source = name if folder == Path() else str(path)
    if not (os.path.isfile(path) if asker else os.path.exists(path)):
        raise InputError(
            f"{asker}there is no parameter file or preset called {source}. Give the path of a "
            f"JSON file, or one of: {', '.join(preset_names())}."
        )
    return path, source


def _read_keys(file: Path | None, source: str, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if file is None:
        return {}
    if any(file.samefile(other) for other in extended_by):
        raise InputError(f'{source} extends itself, in a circle. Take one "extends" out.')
    if len(extended_by) > _MAX_EXTENDS:
        raise InputError(
            f'{extended_by[0]} has a chain of over {_MAX_EXTENDS} "extends". Merge some files.'
        )
    return _extended(read_json_object(file, _MAX_MEBIBYTES), source, (*extended_by, file))


def _extended(values: Mapping[str, Any], source: str, files: tuple[Path, ...]) -> dict[str, Any]:
    """Follow "extends". `files` are those read so far, of which the last holds `values`."""
    own = dict(values)
    voice = _PRESETS / ("tts.json" if own.get("target") == "tts" else "voice.json")
    if "extends" not in own and own.get("target") in MEL_TARGETS and voice not in files:
        own["extends"] = voice  # The classic defaults are those of a waveform.
    if "extends" not in own:
        return own
    name = checks.path(own.pop("extends"), f'{source}: "extends"')
    folder = files[-1].parent if files else Path()
    base = _find(name, folder, asker=f'{source}: "extends" fails, as ')
    return overlaid(_read_keys(*base, extended_by=files), own)


def apply_flags(chosen: ChosenParams, options: Mapping[str, Any]) -> ChosenParams:
    """Apply the flags that change parameters: --mel_format, --language and --sample_rate."""
    # With no mels to read, the format says which a new vocoder computes.
    if options.get("mel_format") in MEL_FORMATS and not options.get("features_dir"):
        chosen = with_mel_format(chosen, options["mel_format"])
    chosen = with_language(chosen, options.get("language"))
    return with_sample_rate(chosen, options.get("sample_rate"))


def with_language(chosen: ChosenParams, language: str | None) -> ChosenParams:
    if language is None:
        return chosen
    if not chosen.params.says_text:
        raise InputError(
            f"--language needs a model that says text, which {chosen.source} is not. "
            "Try --wavenet_params tts."
        )
    return replace(chosen, params=replace(chosen.params, language=language))


def with_mel_format(chosen: ChosenParams, name: str) -> ChosenParams:
    """Return the parameters with the sample rate and the frames of that format."""
    if chosen.params.local_condition != "mel" and not chosen.params.predicts_mels:
        raise InputError(
            f"--mel_format needs a vocoder, and {chosen.source} has no mels. "
            "Try --wavenet_params anyvoice."
        )
    values = overlaid(asdict(chosen.params), {"mel_format": name})
    source = f"{chosen.source}, in the {name} format at {MEL_FORMATS[name].sample_rate} Hz"
    return replace(chosen, params=parse_params(values, source), source=source)


def with_sample_rate(chosen: ChosenParams, sample_rate: int | None) -> ChosenParams:
    if sample_rate in (None, chosen.params.sample_rate):
        return chosen
    source = f"{chosen.source}, with --sample_rate {sample_rate}"
    if chosen.params.mel_format != OWN:
        raise InputError(
            f"--sample_rate {sample_rate} does not fit the {chosen.params.mel_format} mels of "
            f"{chosen.source}, which are at {chosen.params.sample_rate} Hz. Leave it out, or "
            "give a --mel_format of that rate."
        )
    values = {**asdict(chosen.params), "sample_rate": sample_rate}
    return replace(chosen, params=parse_params(values, source), source=source)


def choose_params(
    given: GivenParams | ChosenParams | None,
    stored: ChosenParams | None = None,
    checkpoint_folder: Path | None = None,
    for_new_run: bool = False,
) -> ChosenParams:
    """Take the first of: given, stored, beside the checkpoint, in the working folder, default."""
    if given is not None:
        chosen = read_params(given)
        return chosen if stored is None else _agreeing_with(chosen, stored)
    if stored is not None:
        return stored
    for folder in (checkpoint_folder, Path.cwd()):
        if folder is not None and (folder / PARAMS_FILE).is_file():
            return read_params(folder / PARAMS_FILE, for_new_run)
    return read_params("default")


def _agreeing_with(chosen: ChosenParams, stored: ChosenParams) -> ChosenParams:
    # A stored model sounds as it did, whatever its preset says today.
    if chosen.params.local_condition == stored.params.local_condition:
        own = {key: getattr(stored.params, key) for key in _HOW_IT_PLAYS}
        chosen = replace(chosen, params=replace(chosen.params, **own))
    if "language" not in chosen.keys:
        chosen = replace(chosen, params=replace(chosen.params, language=stored.params.language))
    differences = [
        f"{key} is {shown(value)}, not {shown(getattr(stored.params, key))}"
        for key, value in asdict(chosen.params).items()
        if value != getattr(stored.params, key) and key != "training"
    ]
    if differences:
        raise InputError(
            f"{chosen.source} contradicts {stored.source}: {'; '.join(differences)}. "
            "Leave out --wavenet_params to use the stored parameters."
        )
    return chosen


def overlaid(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Lay a file's `own` keys over those of its `base`, however the base spells them."""
    replaced = {new for old, new in FORMER_NAMES.items() if old in own}
    replaced |= {old for old, new in FORMER_NAMES.items() if new in own}
    if str(own.get("mel_format")) in MEL_FORMATS:
        replaced |= format_parameters(own["mel_format"], {**base, **own}.get("target")).keys()
        settings = MEL_FORMATS[own["mel_format"]]
        if settings.highest >= settings.sample_rate / 2:
            replaced.add("fill_high_band")  # There is no band left to fill.
    keys = {**_without(base, replaced), **own}
    if isinstance(base.get("training"), Mapping) and isinstance(own.get("training"), Mapping):
        keys["training"] = _overlaid_flags(base["training"], own["training"])
    return keys


def _overlaid_flags(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Lay flags over a base's. One for all recipes also replaces the base's for each recipe."""
    if own.get("recipe") == FAST and base.get("recipe") == CLASSIC:
        base = without_recipe_options(base)  # As --recipe does.
    replaced = set(own)
    if replaced & _LENGTHS:
        replaced |= _LENGTHS
    flags = {**_without(base, replaced), **own}
    for recipe, inherited in base.items():
        if isinstance(inherited, Mapping) and isinstance(own.get(recipe, {}), Mapping):
            flags[recipe] = {**_without(inherited, replaced), **own.get(recipe, {})}
    return flags


def _without(values: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key not in keys}
