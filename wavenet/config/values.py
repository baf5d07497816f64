"""Checked conversions from text, for flags and for the same options in a file or a keyword."""

from __future__ import annotations

import os
import re
from argparse import ArgumentTypeError
from typing import Any, Callable, NamedTuple

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

_LARGEST_FLOAT32 = 3e38
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATIONS = (
    "".join(rf"(?:(?P<{unit}>[0-9]+\.?[0-9]*|\.[0-9]+){unit})?" for unit in _SECONDS_IN),
    # Slurm's forms, but for 1:30, which is minutes to Slurm and hours to most people.
    r"(?P<h>[0-9]+):(?P<m>[0-5]?[0-9]):(?P<s>[0-5]?[0-9])",
    r"(?P<d>[0-9]+)-(?P<h>[0-9]{1,2})(?::(?P<m>[0-5]?[0-9])(?::(?P<s>[0-5]?[0-9]))?)?",
)


def boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise ArgumentTypeError(f"must be true, false, 1 or 0, not {text!r}")
    return BOOLEANS[text.lower()]


def _checked(kind: type, accepts: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = None
        if value is None or not accepts(value):
            raise ArgumentTypeError(f"must be {wanted}, not {text!r}")
        return value

    return convert


def whole(low: int, high: int = 2**31 - 2) -> Callable[[str], int]:
    return _checked(int, lambda n: low <= n <= high, f"a whole number from {low} to {high:,}")


def one_of(*names: str) -> Callable[[str], str]:
    return _checked(str, lambda name: name in names, f"one of {', '.join(names)}")


non_negative = _checked(float, lambda x: 0 <= x < _LARGEST_FLOAT32, "a finite number, 0 or more")
positive = _checked(float, lambda x: 1e-37 < x < _LARGEST_FLOAT32, "a finite number above 0")
fraction = _checked(float, lambda x: 0 <= x < 1, "a number from 0 up to, but not including, 1")
share = _checked(float, lambda x: 0 < x <= 1, "a number above 0 and at most 1")
text_value = _checked(str, lambda text: text != "" and "\0" not in text, "some text")


def path(text: str) -> str:
    """Absolute, so that a stored option means the same from any working directory."""
    return os.path.abspath(os.path.expanduser(text_value(text)))


def duration(text: str) -> float:
    """Seconds, from the likes of 45, 45s, 90m, 1.5h, 1h30m, 2d, 02:00:00 or 1-12:00:00."""
    for form in _DURATIONS if 0 < len(text) <= 32 else ():
        match = re.fullmatch(form, text.lower())
        if match:
            return sum(float(n) * _SECONDS_IN[unit] for unit, n in match.groupdict("0").items())
    try:
        return non_negative(text)  # Stored seconds may have an exponent.
    except ArgumentTypeError:
        raise ArgumentTypeError(
            "must be a time such as 45s, 90m or 1h30m, with a unit on each part, or hours, minutes "
            f"and seconds such as 01:30:00, not {text!r}"
        ) from None


class Drop(NamedTuple):
    """Once the smoothed loss has been under `loss`, the learning rate is multiplied by `factor`."""

    loss: float
    factor: float


def parse_drops(text: str) -> list[Drop]:
    """From the likes of 1.5:0.1,0.5:0.1. A loss without a factor means 0.1."""
    found = []
    for part in text.split(","):
        if part.strip():
            loss, colon, factor = part.partition(":")
            found.append(Drop(non_negative(loss), share(factor) if colon else 0.1))
    return found


def drops(text: str) -> str:
    parse_drops(text)
    return text


def pattern_with_a_group(text: str) -> str:
    try:
        has_group = re.compile(text).groups > 0
    except (re.error, OverflowError, RecursionError) as error:
        raise ArgumentTypeError(f"is not a regular expression ({error})") from None
    if not has_group:
        raise ArgumentTypeError(r"needs a group in brackets, such as ^(\d+)-")
    return text


def two_columns(text: str) -> str:
    names = {name.strip() for name in text.split(",")}
    if text.count(",") != 1 or len(names - {""}) != 2:
        raise ArgumentTypeError(f"must be two columns, such as path,client_id or 1,3, not {text!r}")
    return text
