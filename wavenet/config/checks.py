"""Checks of Python values, for arguments and for the keys of a parameter file.

Each takes a value and what to call it. It gives the value in its plain type, or an InputError.
"""

from __future__ import annotations

import json
import numbers
import os
from typing import Any, Callable, Iterable

import numpy as np

from wavenet.errors import InputError

Check = Callable[[Any, str], Any]


def shown(value: object) -> str:
    """A value as a parameter file would spell it, shortened for a message."""
    try:
        text = json.dumps(value, default=repr)
    except (TypeError, ValueError, RecursionError):
        text = f"this {type(value).__name__}"
    return text if len(text) <= 80 else text[:77] + "..."


def refusal(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name} must be {wanted}, not {'None' if value is None else shown(value)}.")


def _number_within(value: Any, low: float, high: float) -> Any:
    """The number, or None. An array with no axes counts as its value."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return value if is_number and low <= value <= high else None


def whole(low: int, high: int) -> Check:
    def check(value: Any, name: str) -> int:
        number = _number_within(value, low, high)
        if number is None or number != int(number):
            raise refusal(name, f"a whole number from {low} to {high:,}", value)
        return int(number)

    return check


def real(low: float, high: float, wanted: str | None = None) -> Check:
    def check(value: Any, name: str) -> float:
        number = _number_within(value, low, high)
        if number is None:
            raise refusal(name, wanted or f"a number from {low} to {high:,}", value)
        return float(number)

    return check


def one_of(choices: Iterable[str]) -> Check:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise refusal(name, f"one of {shown(list(choices))}", value)
        return value

    return check


def optional(check: Check) -> Check:
    return lambda value, name: None if value is None else check(value, name)


def boolean(value: Any, name: str) -> bool:
    if not isinstance(value, (numbers.Real, np.bool_)) or value not in (True, False):
        raise refusal(name, "true or false, without quotes", value)
    return bool(value)


def path(value: Any, name: str) -> str:
    if not isinstance(value, (str, os.PathLike)) or "\0" in os.fsdecode(value):
        raise refusal(name, "a path", value)
    return os.fsdecode(value)


def copied_array(value: Any, name: str) -> np.ndarray:
    """The caller's own array could change after it has been checked."""
    try:
        return np.array(value)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from None
