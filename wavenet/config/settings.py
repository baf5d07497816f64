"""Declaring options. One dataclass field gives the flag, its help, the keyword and its check."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import inspect
import os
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
    cast,
)

from wavenet.config import checks
from wavenet.config.values import boolean, path
from wavenet.errors import InputError, suggestion

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    Keywords = ParamSpec("Keywords")


Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

PathLike = Union[str, "os.PathLike[str]"]


class Option(NamedTuple):
    default: Any
    convert: Callable[[str], Any]  # From the flag's text: one of `spec/values.py`.
    help: str
    metavar: str | None = None
    classic: bool = False  # The classic tool had it, so its abbreviations take precedence.
    is_recent: bool = False  # Added since the first release, whose abbreviations come next.
    per_machine: bool = False  # The workers of a cluster may differ in it.
    repeats: bool = False  # The flag can be given several times.
    alone: str | None = None  # Its value when the next word has none of these `suffixes`.
    suffixes: tuple[str, ...] = ()


DEBUG = Option(False, boolean, "show TensorFlow's own log, and an error's traceback")


def option(default: Any, convert: Callable[[str], Any], help: str, **traits: Any) -> Any:
    """A field of an options class. `traits` are the other fields of `Option`."""
    return declared(Option(default, convert, help, **traits))


def declared(declaration: Option) -> Any:
    return dataclasses.field(default=declaration.default, metadata={"option": declaration})


def options_of(options_class: Any) -> dict[str, Option]:
    fields = dataclasses.fields(options_class)
    return {field.name: field.metadata["option"] for field in fields if field.metadata}


def converted(value: object, declaration: Option, name: str) -> Any:
    """A value from Python or from JSON, held to the rules of its flag."""
    if declaration.convert is path:
        checks.path(value, name)
    text = os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)
    try:
        return declaration.convert(text)
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{name} {error}.") from None


def checked_keywords(options_class: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a Python caller gave. One that is None counts as not given."""
    declarations = options_of(options_class)
    _require_known(keywords, declarations)
    given: dict[str, Any] = {}
    for name, value in keywords.items():
        if name == "wavenet_params" and isinstance(value, Mapping):
            given[name] = dict(value)
        elif isinstance(value, bool) and declarations[name].alone is not None:
            given[name] = declarations[name].alone if value else None
        elif value is not None:
            given[name] = converted(value, declarations[name], name)
    return given


def _require_known(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"there is no option {name}.{suggestion(name, known)}")


def refusing_unknown_keywords(function: Function) -> Function:
    """With an InputError and a suggestion, where Python would raise a TypeError."""

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        _require_known(keywords, inspect.signature(function).parameters)
        return function(*arguments, **keywords)

    return cast(Function, checked)


def refuse_together(given: Mapping[str, Any], first: str, *others: str, why: str) -> None:
    for other in others:
        if given.get(first) not in (None, False) and given.get(other) not in (None, False):
            raise InputError(f"--{first} and --{other} cannot be used together: {why}")


def takes_keywords_of(
    options_class: Callable[Keywords, Any],
) -> Callable[[Callable[..., Result]], Callable[Keywords, Result]]:
    """Gives a function of `**options` the signature of the class, for `help` and type checkers."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration.default)
            for name, declaration in options_of(options_class).items()
        ]
        signature = inspect.signature(function).replace(parameters=keywords)
        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    return decorate
