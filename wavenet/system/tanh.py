"""tanh as a fraction of two polynomials, for compiled code. The C library's is not vectorised."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import polynomial


def _tanh_fraction(depth: int) -> tuple[tuple[float, ...], ...]:
    """Return Lambert's x / (1 + x^2 / (3 + ...)) as two polynomials in x^2, highest first."""
    numerator = np.ones(1)
    denominator = np.full(1, 2.0 * depth + 1)
    for k in reversed(range(depth)):
        numerator, denominator = (
            denominator,
            polynomial.polyadd((2 * k + 1) * denominator, np.append(0, numerator)),
        )
    return tuple(
        tuple(float(c / denominator[0]) for c in part[::-1]) for part in (numerator, denominator)
    )


TANH_NUMERATOR, TANH_DENOMINATOR = _tanh_fraction(14)
TANH_SATURATES = 9.0
