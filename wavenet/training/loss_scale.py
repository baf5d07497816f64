"""Dynamic loss scaling, which keeps small gradients within float16's range."""

from __future__ import annotations

from typing import NamedTuple

_LOWEST = 2.0**-10
_HIGHEST = 2.0**24
_STEPS_BEFORE_DOUBLING = 500


class LossScale(NamedTuple):
    factor: float = 2.0**15  # Of a piece's mean loss, for the backward pass.
    good_steps: float = 0  # Since the factor last changed.

    @property
    def can_fall(self) -> bool:
        return self.factor > _LOWEST

    def after(self, overflowed: bool) -> LossScale:
        if overflowed:
            return LossScale(max(self.factor / 2, _LOWEST))
        if self.good_steps + 1 >= _STEPS_BEFORE_DOUBLING:
            return LossScale(min(self.factor * 2, _HIGHEST))
        return LossScale(self.factor, self.good_steps + 1)
