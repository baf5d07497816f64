"""What a setting or an argument may be. One `Check` serves a flag, a keyword and a JSON key."""

from __future__ import annotations

import json
import math
import numbers
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Callable

import numpy as np

from wavenet.errors import InputError, printable

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

_MAX_FLOAT32 = 3e38
_UNDER_ONE = 1 - sys.float_info.epsilon / 2
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATIONS = (
    "".join(rf"(?:(?P<{unit}>[0-9]+\.?[0-9]*|\.[0-9]+){unit})?" for unit in _SECONDS_IN),
    # Slurm's forms, but for 1:30, which is minutes to Slurm and hours to most people.
    r"(?P<h>[0-9]+):(?P<m>[0-5]?[0-9]):(?P<s>[0-5]?[0-9])",
    r"(?P<d>[0-9]+)-(?P<h>[0-9]{1,2})(?::(?P<m>[0-5]?[0-9])(?::(?P<s>[0-5]?[0-9]))?)?",
)


@dataclass(frozen=True)
class Check:
    """Called with a value and its name, it returns the value in its plain type, or raises."""

    wanted: str  # It completes "NAME must be ...".
    plain: Callable[[Any], Any]  # It gives None for a value that is refused.
    parse: Callable[[str], Any] = str  # From a flag's text. It may raise ValueError.
    metavar: str = "NAME"

    def __call__(self, value: Any, name: str) -> Any:
        plain = self.plain(value)
        if plain is None:
            is_quoted = self.plain(self._parsed(value)) is not None
            raise refusal(name, self.wanted + (", without quotes" if is_quoted else ""), value)
        return plain

    def read(self, value: Any, name: str) -> Any:
        """Check a value that may also be spelt as text, as on a command line."""
        return self(self._parsed(value), name)

    def optional(self, value: Any, name: str) -> Any:
        return None if value is None else self(value, name)

    def _parsed(self, value: Any) -> Any:
        with suppress(ValueError):
            return self.parse(value) if isinstance(value, str) else value
        return value


def shown(value: object) -> str:
    """Spell a value as a parameter file would, shortened for a message."""
    try:
        text = json.dumps(value, default=repr, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        text = f"this {type(value).__name__}"
    return printable(text if len(text) <= 80 else text[:77] + "...")


def refusal(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name} must be {wanted}, not {'None' if value is None else shown(value)}.")


def _number_within(value: Any, low: float, high: float) -> Any:
    """Return the number, or None. An array with no axes counts as its value."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return value if is_number and low <= value <= high else None


def whole(low: int, high: int = 2**31 - 2) -> Check:
    def plain(value: Any) -> int | None:
        number = _number_within(value, low, high)
        return None if number is None or number != int(number) else int(number)

    return Check(f"a whole number from {low} to {high:,}", plain, int, "N")


def real(low: float, high: float, wanted: str = "") -> Check:
    def plain(value: Any) -> float | None:
        number = _number_within(value, low, high)
        return None if number is None else float(number)

    return Check(wanted or f"a number from {low} to {high:,}", plain, float, "N")


def one_of(*choices: str) -> Check:
    def plain(value: Any) -> str | None:
        return value if isinstance(value, str) and value in choices else None

    return Check(f"one of {', '.join(choices)}", plain)


def text_that(accepts: Callable[[str], Any], wanted: str, metavar: str = "NAME") -> Check:
    """Make a check of text, for which a path or a number may stand. `accepts` may raise."""

    def plain(value: Any) -> str | None:
        with suppress(TypeError, ValueError, re.error, OverflowError, RecursionError):
            is_number = _number_within(value, -math.inf, math.inf) is not None
            spelt = str(value) if is_number else os.fsdecode(value)
            return spelt if "\0" not in spelt and accepts(spelt) else None
        return None

    return Check(wanted, plain, metavar=metavar)


def _boolean(value: Any) -> bool | None:
    is_boolean = isinstance(value, (numbers.Real, np.bool_)) and value in (True, False)
    return bool(value) if is_boolean else None


def _path(value: Any) -> str | None:
    return text.plain(value) if isinstance(value, (str, os.PathLike)) else None


def _absolute_path(value: Any) -> str | None:
    """Make a path absolute, so that a stored option means the same from any folder."""
    given = _path(value)
    return given and os.path.abspath(os.path.expanduser(given))


def _seconds(spelt: str) -> float:
    for form in _DURATIONS if 0 < len(spelt) <= 32 else ():
        match = re.fullmatch(form, spelt.lower())
        if match:
            return sum(float(n) * _SECONDS_IN[unit] for unit, n in match.groupdict("0").items())
    return float(spelt)


def copied_array(value: Any, name: str) -> np.ndarray:
    """Copy an argument, as the caller's own array could change after it has been checked."""
    try:
        return np.array(value)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from None


boolean = Check("true or false", _boolean, lambda word: BOOLEANS.get(word.lower(), word), "BOOL")
non_negative = real(0, _MAX_FLOAT32, "a finite number, 0 or more")
positive = real(1e-37, _MAX_FLOAT32, "a finite number above 0")
fraction = real(0, _UNDER_ONE, "a number from 0 up to, but not including, 1")
share = real(sys.float_info.min, 1, "a number above 0 and at most 1")
text = text_that(bool, "some text")
language_code = text_that(
    re.compile(r"[a-zA-Z]{2,8}(-[a-zA-Z0-9]+)*").fullmatch,
    "a language, such as en-us or de",
    "CODE",
)
_class_in_a_file = text_that(re.compile(r".+\.py:\w+").fullmatch, "")
network = Check(
    "a subclass of wavenet.Network, or its file and name, such as relu.py:Relu",
    lambda value: value if isinstance(value, type) else _class_in_a_file.plain(value),
    metavar="FILE.py:CLASS",
)
path = Check("a path", _path, metavar="PATH")
absolute_path = replace(path, plain=_absolute_path)
duration = Check(
    "a time such as 45s, 90m or 1h30m, with a unit on each part, or hours, minutes and seconds "
    "such as 01:30:00",
    non_negative.plain,
    _seconds,
    "TIME",
)
