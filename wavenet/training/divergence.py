"""Telling a run that has blown up from one that has had a bad step."""

from __future__ import annotations

import logging
import math

from wavenet.errors import WaveNetError
from wavenet.spec.params import ModelParams

log = logging.getLogger(__name__)

_MOST_BAD_STEPS_IN_A_ROW = 5
_ADVICE = "Resume with a lower --learning_rate, or with --clip_norm 1 and --warmup_steps 500."


class Diverged(WaveNetError):
    """Unlike after other errors, the present weights are not worth saving."""

    def __init__(self, sign: str) -> None:
        super().__init__(f"{sign}. No checkpoint holds these weights. {_ADVICE}")


class DivergenceWatch:
    def __init__(self, params: ModelParams) -> None:
        # Far above blind guessing, which costs the logarithm of the levels.
        self.limit = 2 * math.log(params.output_levels) + 10
        self._is_first, self._bad_steps = True, 0

    def observe(self, step: int, loss: float, applied: bool) -> None:
        if self._is_first and applied:  # Restored weights may be far off for new audio.
            self.limit, self._is_first = max(self.limit, 2 * loss), False
        if not applied:
            log.warning(f"step {step} changed nothing, as its loss or gradient was not finite.")
        self._bad_steps = 0 if applied and loss <= self.limit else self._bad_steps + 1
        if self._bad_steps == _MOST_BAD_STEPS_IN_A_ROW:
            sign = (
                f"has exploded: it was over {self.limit:.0f}"
                if applied
                else "or its gradient was not finite"
            )
            raise Diverged(f"the loss {sign} for {self._bad_steps} steps in a row")
