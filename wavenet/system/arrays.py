"""Counting in blocks, and the array containers that several parts share."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

Count = TypeVar("Count", int, np.ndarray)


def ceil_div(dividend: Count, divisor: int | Count) -> Count:
    """How many blocks of `divisor` it takes to cover `dividend`."""
    return (dividend + divisor - 1) // divisor


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit
