"""Declaring and checking settings: a model's parameters, and the options of commands.

One dataclass field gives a setting's JSON key, its keyword, its flag, its help and its check.
"""

from __future__ import annotations

import builtins
import difflib
import inspect
import logging
import os
import re
import sys
from dataclasses import field, fields, is_dataclass
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Collection,
    Iterable,
    Mapping,
    NamedTuple,
    TypeVar,
    Union,
)

from wavenet.config.checks import Check
from wavenet.errors import InputError, printable, suggestion

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    Keywords = ParamSpec("Keywords")

log = logging.getLogger(__name__)

_NEAR_MISS = 0.8  # "sampling_rate" is this like "sample_rate", and a fork's "sample_size" is not.
_LIKE_WORDS = 0.6

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
PathLike = Union[str, "os.PathLike[str]"]


class Setting(NamedTuple):
    default: Any
    check: Check
    help: str = ""
    section: str = ""  # A heading of the help, which starts with this flag.
    classic: bool = False  # The classic tool had it, so its abbreviations take precedence.
    per_machine: bool = False  # The workers of a cluster may differ in it.
    given_by: str = "flag"  # Or "keyword" if only Python can give it, or "run" if nobody can.
    repeats: bool = False  # The flag can be given several times.
    alone: str | None = None  # Its value when the next word has none of these `suffixes`.
    suffixes: tuple[str, ...] = ()


def setting(default: Any, check: Check, help: str = "", **traits: Any) -> Any:
    """Declare a field of a dataclass of settings. `traits` are the other fields of `Setting`."""
    return field(default=default, metadata={"setting": Setting(default, check, help, **traits)})


def declared_in(settings_class: Any, *given_by: str) -> dict[str, Setting]:
    """Return all settings by their names, or only those that are given in these ways."""
    declared = {each.name: each.metadata["setting"] for each in fields(settings_class)}
    return {name: own for name, own in declared.items() if own.given_by in given_by or not given_by}


def known_settings(
    settings_class: Any, values: Mapping[str, Any], source: str = "", noun: str = "option"
) -> dict[str, Any]:
    """Drop unknown names with a warning if they come from a file, `source`, or else refuse them."""
    declared = declared_in(settings_class, *(() if source else ("flag", "keyword")))
    for name in values:
        if name in declared:
            continue
        hint = suggestion(str(name), declared)
        if not source:
            raise InputError(f"there is no {noun} {name}.{hint}")
        log.warning(f'{source}: ignoring the unknown {noun} "{printable(str(name))}".{hint}')
    return {name: value for name, value in values.items() if name in declared}


def refuse_typos(keys: Iterable[Any], known: Collection[str], source: str) -> None:
    """Refuse a mistyped key in a new run's parameters. Any other unknown key may be a fork's."""
    for key in (key for key in map(str, keys) if key not in known):
        hint = suggestion(key, (name for name in known if _is_typo(key, name)), _NEAR_MISS)
        if hint:
            raise InputError(
                f'{source}: there is no key "{printable(key)}".{hint} Correct it, or take it out.'
            )


def _is_typo(key: str, name: str) -> bool:
    """Compare only the words that differ: a fork's "MFSC_channels" is no "lc_channels"."""
    typed, meant = re.split("[-_ ]", key.lower()), name.split("_")
    own = "".join(word for word in typed if word not in meant)
    other = "".join(word for word in meant if word not in typed)
    is_shortened = len(own) > 2 and other.startswith(own)
    return is_shortened or difflib.SequenceMatcher(None, own, other).ratio() >= _LIKE_WORDS


def check_options(
    options_class: Any, values: Mapping[str, Any], source: str = ""
) -> dict[str, Any]:
    """Check flags or keywords, or with a `source` the options in that JSON file.

    A keyword that is None counts as not given.
    """
    declared = declared_in(options_class)
    checked: dict[str, Any] = {}
    for name, value in known_settings(options_class, values, source).items():
        own = declared[name]
        label = f'{source}: "{name}"' if source else f"--{name}"
        if isinstance(value, bool) and own.alone is not None:
            value = own.alone if value else None
        if value is None and not source:
            continue
        if value is None and own.default is None:
            checked[name] = None
        elif own.repeats:
            checked[name] = [own.check.read(each, label) for each in value]
        else:
            checked[name] = own.check.read(value, label)
    return checked


def lists_keywords_of(options_class: Any) -> Callable[[Function], Function]:
    """Make `help` show the options of that class in place of a function's `**keywords`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        for name, own in declared_in(options_class, "flag", "keyword").items():
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=own.default))
        function.__signature__ = signature.replace(parameters=parameters)
        return function

    return decorate


def takes_keywords_of(
    options_class: Callable[Keywords, Any],
) -> Callable[[Callable[..., Result]], Callable[Keywords, Result]]:
    """Do as `lists_keywords_of`, for type checkers too. The function takes keywords alone."""
    return lists_keywords_of(options_class)


def from_json(record_class: Any, values: Mapping[str, Any]) -> Any:
    """Rebuild a dataclass that `asdict` stored. A value of another type raises TypeError."""
    types = {**vars(builtins), **vars(sys.modules[record_class.__module__])}
    read: dict[str, Any] = {}
    for each in fields(record_class):
        if each.name not in values:
            continue
        value = read[each.name] = values[each.name]
        kind = types[re.split(r"\W", str(each.type))[0]]  # The int of "int | None".
        if is_dataclass(kind) and isinstance(value, dict):
            read[each.name] = from_json(kind, value)
        elif (kind, type(value)) in ((float, int), (tuple, list)):
            read[each.name] = kind(value)
        elif not isinstance(value, kind) and not (value is None and "None" in str(each.type)):
            raise TypeError(f"{each.name} is not of the type {kind.__name__}")
    return record_class(**read)
