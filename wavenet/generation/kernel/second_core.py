"""Sharing one stream's three large products with a second core, without ever waiting for it.

The stream works up from a product's first panels, and the assistant down from its last. The
stream takes the assistant's panels where they are ready, and otherwise computes them itself. So
the result is the same whether the assistant is fast, late or absent.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.generation.kernel.packing import Matrices, Network, State
from wavenet.generation.kernel.products import add_two_panels, as_operand, prepared_operand
from wavenet.generation.kernel.simd import load, observe, publish, store
from wavenet.system.arrays import VECTOR_SIZE
from wavenet.system.compiling import entry_point, helper

STAGES = 3
# Rows of `State.signals`. From `_READY` on, a row holds the last job done for its panel.
_WANTED, _JOB, _READY = 0, 1, 2
_MIN_WEIGHTS_TO_SHARE = 400_000


def could_help(net: Network) -> bool:
    weights = net.skip.values.size + net.post1.values.size + net.post2.values.size
    return weights >= _MIN_WEIGHTS_TO_SHARE


def set_wanted(state: State, wanted: bool) -> None:
    state.signals[_WANTED, 0] = wanted


@helper
def stage_arrays(net: Network, state: State, stage: int) -> Any:
    """Return a stage's output, input, weights and bias."""
    if stage == 0:
        return state.skip, state.outputs, net.skip, net.skip_bias
    if stage == 1:
        return state.hidden, state.skip, net.post1, net.post1_bias
    return state.logits, state.hidden, net.post2, net.post2_bias


@helper
def _copy_two_panels(target: np.ndarray, source: np.ndarray, panel: int, panels: int) -> None:
    for c in range(panel * VECTOR_SIZE, min(panel + 2, panels) * VECTOR_SIZE, VECTOR_SIZE):
        store(target, (0, c), load(source, (0, c)))


@helper
def add_shared_product(
    state: State, out: np.ndarray, x: np.ndarray, weights: Matrices, stage: int
) -> None:
    operand, start = as_operand(weights.values, x, 0, state.rounded, state.quanta)
    job = state.time[0] * STAGES + stage
    panels = weights.values.shape[1]
    publish(state.signals, (_JOB, 0), job)
    for panel in range(0, panels, 2):
        if observe(state.signals, (_READY + panel, 0)) == job:
            _copy_two_panels(out, state.assisted, panel, panels)
        else:
            add_two_panels(out, 0, panel, operand, start, weights, 0, state.quanta)


@entry_point
def assist(net: Network, state: State) -> None:
    """Compute panels for the stream, spinning until that is no longer wanted."""
    job = 0
    while observe(state.signals, (_WANTED, 0)):
        if observe(state.signals, (_JOB, 0)) == job:
            continue
        job = observe(state.signals, (_JOB, 0))
        _, x, weights, bias = stage_arrays(net, state, job % STAGES)
        operand = prepared_operand(weights.values, x, state.rounded)
        panels = weights.values.shape[1]
        for panel in range((panels - 1) // 2 * 2, -1, -2):
            # The stream may move on in mid-panel and change the operand, but ignores the result.
            if observe(state.signals, (_JOB, 0)) != job:
                break
            _copy_two_panels(state.assisted, bias, panel, panels)
            add_two_panels(state.assisted, 0, panel, operand, 0, weights, 0, state.quanta)
            publish(state.signals, (_READY + panel, 0), job)
