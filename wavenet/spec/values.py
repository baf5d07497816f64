"""Checked conversions from text, for flags and for the same options in a file."""

from __future__ import annotations

import argparse
import os
import re
from typing import Any, Callable

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise argparse.ArgumentTypeError(f"must be true, false, 1 or 0, not {text!r}")
    return BOOLEANS[text.lower()]


def _checked(kind: type, accepts: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = None
        if value is None or not accepts(value):
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")
        return value

    return convert


def whole(low: int, high: int = 2**31 - 2) -> Callable[[str], int]:
    return _checked(int, lambda n: low <= n <= high, f"a whole number from {low} to {high:,}")


def one_of(*names: str) -> Callable[[str], str]:
    return _checked(str, names.__contains__, f"one of {', '.join(names)}")


# Anything larger is infinite in float32.
non_negative = _checked(float, lambda x: 0 <= x < 3e38, "a finite number, 0 or more")
positive = _checked(float, lambda x: 1e-37 < x < 3e38, "a finite number above 0")
fraction = _checked(float, lambda x: 0 <= x < 1, "a number from 0 up to, but not including, 1")
share = _checked(float, lambda x: 0 < x <= 1, "a number above 0 and at most 1")
text_value = _checked(str, bool, "some text")


def path(text: str) -> str:
    """Absolute, so that a stored option means the same from any working directory."""
    return os.path.abspath(os.path.expanduser(text_value(text)))


def duration(text: str) -> float:
    """Seconds, from the likes of 45, 45s, 90m, 1.5h, 1h30m or 2d."""
    part = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([smhd]|$)"
    if len(text) > 32 or not re.fullmatch(f"(?:{part})+", text.lower()):
        raise argparse.ArgumentTypeError(f"must be a time such as 45s, 90m or 1h30m, not {text!r}")
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    return sum(float(number) * units[unit] for number, unit in re.findall(part, text.lower()))


def parse_drops(text: str) -> list[tuple[float, float]]:
    """Pairs of a loss and a factor, from the likes of 1.5:0.1,0.5:0.1. A lone loss means 0.1."""
    pairs = [part.split(":", 1) for part in text.split(",") if part.strip()]
    return [(non_negative(level), share(rest[0]) if rest else 0.1) for level, *rest in pairs]


def drops(text: str) -> str:
    parse_drops(text)
    return text
