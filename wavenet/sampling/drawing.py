"""Drawing a code from logits."""

from __future__ import annotations

import math

import numpy as np

from wavenet.sampling.compiling import entry_point


@entry_point
def draw_code(logits: np.ndarray, temperature: float, uniform: float, odds: np.ndarray) -> int:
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
    remaining = uniform * total
    for code in range(len(odds)):
        remaining -= odds[code]
        if remaining < 0:
            return code
    return best
