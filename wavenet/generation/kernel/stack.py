"""The compiled network: one sample at a time, for a group of streams.

In the loops, s is a stream, c a channel and t a time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.generation.kernel.drawing import draw_sample
from wavenet.generation.kernel.packing import Matrices, Network, State
from wavenet.generation.kernel.products import add_product
from wavenet.generation.kernel.second_core import STAGES, add_shared_product, stage_arrays
from wavenet.generation.kernel.simd import load, maximum, minimum, multiply_add, splat, store
from wavenet.system.arrays import VECTOR_SIZE
from wavenet.system.compiling import entry_point, helper
from wavenet.system.tanh import TANH_DENOMINATOR, TANH_NUMERATOR, TANH_SATURATES


@helper
def _tanh(x: Any) -> Any:
    """Return tanh to within float32's rounding."""
    x = minimum(maximum(x, splat(-TANH_SATURATES)), splat(TANH_SATURATES))
    square = x * x
    numerator = splat(TANH_NUMERATOR[0])
    denominator = splat(TANH_DENOMINATOR[0])
    for i in range(1, len(TANH_NUMERATOR)):
        numerator = multiply_add(numerator, square, splat(TANH_NUMERATOR[i]))
        denominator = multiply_add(denominator, square, splat(TANH_DENOMINATOR[i]))
    return x * numerator / denominator


@helper
def _first_layer(net: Network, state: State) -> None:
    for s in range(len(state.inputs)):
        for c in range(0, state.residual.shape[1], VECTOR_SIZE):
            total = splat(0.0)
            for tap in range(state.inputs.shape[1]):
                value = state.inputs[s, tap]
                if net.scalar_input:
                    total = multiply_add(load(net.first, (tap, 0, c)), splat(value), total)
                else:
                    # Whatever the input, nothing outside the table is read.
                    code = min(max(int(value), 0), net.first.shape[1] - 1)
                    total = total + load(net.first, (tap, code, c))
            store(state.residual, (s, c), total)


@helper
def _remember_and_gather(state: State, ring: int, size: int, dilation: int) -> None:
    """Put a layer's input into its ring, and line up the inputs that its taps see."""
    channels = state.residual.shape[1]
    time = state.time[0]
    newest = time % size
    for s in range(len(state.residual)):
        for c in range(0, channels, VECTOR_SIZE):
            value = load(state.residual, (s, c))
            # The first input is silence, and so was every one before it.
            for slot in range(newest, size if time == 0 else newest + 1):
                store(state.rings, (s, ring + slot, c), value)
            slot = newest + 1
            for tap in range(c, state.taps.shape[1], channels):
                slot -= size if slot >= size else 0
                store(state.taps, (s, tap), load(state.rings, (s, ring + slot, c)))
                slot += dilation


@helper
def _dilated_stack(net: Network, state: State) -> None:
    streams, residual = state.residual.shape
    width = state.taps.shape[1] // residual
    gated = state.gates.shape[1] // 2
    half = splat(0.5)
    ring = 0  # Where the layer's ring buffer starts.
    for layer in range(len(net.dilations)):
        size = (width - 1) * net.dilations[layer] + 1
        _remember_and_gather(state, ring, size, net.dilations[layer])
        ring += size
        for s in range(streams):
            for c in range(0, 2 * gated, VECTOR_SIZE):
                store(state.gates, (s, c), load(state.gate_bias, (s, layer, c)))
        add_product(state.gates, state.taps, 0, net.gates, layer, state.rounded, state.quanta)
        for s in range(streams):
            for c in range(0, gated, VECTOR_SIZE):
                sigmoid = multiply_add(_tanh(load(state.gates, (s, gated + c)) * half), half, half)
                output = _tanh(load(state.gates, (s, c))) * sigmoid
                store(state.outputs, (s, layer * gated + c), output)
            for c in range(0, residual, VECTOR_SIZE):
                biased = load(state.residual, (s, c)) + load(net.dense_bias, (layer, c))
                store(state.residual, (s, c), biased)
        add_product(
            state.residual,
            state.outputs,
            layer * gated,
            net.dense,
            layer,
            state.rounded,
            state.quanta,
        )
    state.time[0] += 1


@helper
def _affine(
    state: State, out: np.ndarray, x: np.ndarray, weights: Matrices, bias: np.ndarray, stage: int
) -> None:
    """Compute one stage after the stack. Each but the last ends in a ReLU."""
    for s in range(len(out)):
        for c in range(0, out.shape[1], VECTOR_SIZE):
            store(out, (s, c), load(bias, (0, c)))
    if len(out) == 1:
        add_shared_product(state, out, x, weights, stage)
    else:
        add_product(out, x, 0, weights, 0, state.rounded, state.quanta)
    if stage == STAGES - 1:
        return
    for s in range(len(out)):
        for c in range(0, out.shape[1], VECTOR_SIZE):
            store(out, (s, c), maximum(load(out, (s, c)), splat(0.0)))


@helper
def _postprocess(net: Network, state: State) -> None:
    for stage in range(STAGES):
        out, x, weights, bias = stage_arrays(net, state, stage)
        _affine(state, out, x, weights, bias, stage)


@entry_point
def advance(
    net: Network,
    state: State,
    given: np.ndarray,
    logits: np.ndarray,
    uniforms: np.ndarray,
    temperatures: np.ndarray,
    top_p: float,
    drawn: np.ndarray,
) -> None:
    """Advance over the `given` inputs, then draw an amplitude into `drawn` for each of `uniforms`.

    These are [stream, time]. Unless it is empty, `logits` gets the prediction of each given input.
    """
    fed = given.shape[1]
    window = state.inputs.shape[1]
    for t in range(fed + uniforms.shape[1]):
        _first_layer(net, state)
        _dilated_stack(net, state)
        if t >= fed or logits.size:
            _postprocess(net, state)
        for s in range(len(given)):
            if t < fed:
                newest = given[s, t]
                for code in range(logits.shape[2]):
                    logits[s, t, code] = state.logits[s, code]
            else:
                uniform = uniforms[s, t - fed]
                drawn[s, t - fed], newest = draw_sample(
                    net.head, state.logits[s], temperatures[s], top_p, uniform, state.masses
                )
            for tap in range(window - 1):
                state.inputs[s, tap] = state.inputs[s, tap + 1]
            state.inputs[s, window - 1] = newest


@entry_point
def advance_from_first_layer(net: Network, state: State) -> None:
    """Advance one moment, from the first layer's output in `state.residual` to `state.logits`."""
    _dilated_stack(net, state)
    _postprocess(net, state)
