"""Drawing a code from logits."""

from __future__ import annotations

import math

import numpy as np

from wavenet.sampling.compiling import entry_point, helper


@helper
def _keep_nucleus(odds: np.ndarray, wanted: float) -> float:
    """Zero all but the likeliest codes whose odds add up to `wanted`, and return their sum."""
    # The cut is one of the odds, and at least `low`. Searching for it needs no sorted copy.
    low, high = 0.0, math.inf
    for turn in range(len(odds)):
        # A large prime stride visits every code, in an order unlike a smooth distribution's.
        cut = odds[turn * 1_000_003 % len(odds)]
        if low < cut < high:
            mass = 0.0
            for value in odds:
                mass += value if value >= cut else 0.0
            low, high = (cut, high) if mass >= wanted else (low, cut)
    total = 0.0
    for code in range(len(odds)):
        odds[code] = odds[code] if odds[code] >= low else 0.0
        total += odds[code]
    return total


@entry_point
def draw_code(
    logits: np.ndarray, temperature: float, top_p: float, uniform: float, odds: np.ndarray
) -> int:
    """Invert the distribution at `uniform`. `odds` is scratch space, one value a code."""
    best = 0
    for code in range(len(odds)):
        if logits[code] > logits[best]:
            best = code
    if temperature == 0:
        return best
    total = 0.0
    for code in range(len(odds)):
        odds[code] = math.exp((logits[code] - logits[best]) / temperature)
        total += odds[code]
    if top_p < 1:
        total = _keep_nucleus(odds, top_p * total)
    remaining = uniform * total
    for code in range(len(odds)):
        remaining -= odds[code]
        if remaining < 0:
            return code
    return best
