"""Cutting a step's examples in time into pieces that fit in memory, and dealing them to slots.

Each piece carries its own receptive field of context, so the pieces' gradients add up to the
uncut batch's. The cut depends on the plan alone, never on the machine: that keeps a resume exact.
"""

from __future__ import annotations

import itertools
import math
import sys
from functools import partial
from typing import Callable, NamedTuple, Sequence

from wavenet.config.params import ModelParams
from wavenet.data.example import Example, context_length, slice_example, stacked
from wavenet.runs.directory import PiecePlan
from wavenet.system.arrays import ceil_div, round_up

SMALLEST_PIECE = 64
_FASTEST_CPU_PIECE = 7_680
_MAX_GPU_PIECE = 262_144
_MIN_SHARED_PART = 128  # Targets. For fewer, a lane would mostly repeat context.
_MAX_PADDING = 0.05  # Of a tower's targets. More would keep the other towers waiting.


class _Span(NamedTuple):
    """Some of the targets of one of the step's examples."""

    example: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


def piece_bytes(params: ModelParams, size: int, activation_bytes: int = 4) -> int:
    """Estimate the activations that a piece holds at the start of its backward pass."""
    layers = len(params.dilations)
    in_a_layer = params.filter_width * params.residual_channels + 3 * params.dilation_channels
    in_the_stack = layers * in_a_layer * (size + params.receptive_field // 2)
    after_the_stack = 3 * (layers * params.dilation_channels + params.skip_channels) * size
    in_the_loss = 3 * params.head.width * size  # Always float32.
    return activation_bytes * (in_the_stack + after_the_stack) + 4 * in_the_loss


def choose_size(params: ModelParams, memory: int, on_gpu: bool, activation_bytes: int = 4) -> int:
    """Return the fastest piece size whose activations fit in `memory` bytes."""
    # On a CPU, longer pieces save little: the repeated context is already a small share.
    size = _MAX_GPU_PIECE if on_gpu else max(_FASTEST_CPU_PIECE, 3 * params.receptive_field // 2)
    while size > SMALLEST_PIECE and piece_bytes(params, size, activation_bytes) > memory:
        size = size * 3 // 4
    return max(size - size % _unit(size), SMALLEST_PIECE)


def max_lanes(batch_size: int, sample_size: int) -> int:
    """Return how many lanes a tower's chunks can keep busy."""
    return batch_size * max((sample_size or sys.maxsize) // _MIN_SHARED_PART, 1)


def cut(
    examples: Sequence[Example], plan: PiecePlan, params: ModelParams, longest: int = sys.maxsize
) -> list[list[Example]]:
    """Return the pieces of each slot. Their loads, with context, are as even as they can be.

    For few shapes, nothing is padded past the `longest` example that any step can have.
    """
    context = params.receptive_field
    size = plan.size - plan.size % _unit(plan.size)
    first_context = context_length(examples[0])

    def padded(length: int) -> int:
        if plan.few_shapes:  # Far under the context, a shorter piece saves too little.
            return min(_rung_above(max(length, context // 8, SMALLEST_PIECE)), size, longest)
        return round_up(length, _unit(length))

    def max_streams(length: int, before: int) -> int:
        if plan.batched:  # Each piece costs a GPU a thousand launches, so fill its memory.
            return piece_bytes(params, size) // piece_bytes(params, padded(length))
        return (size + before) // (padded(length) + before) if plan.grouped else 1

    def own_context(span: _Span) -> int:
        return min(first_context + span.start, context)

    def make_piece(streams: Sequence[_Span]) -> Example:
        parts = [slice_example(examples[s.example], s.start, s.stop, params) for s in streams]
        time = padded(streams[0].length)
        return stacked(parts, time, _max_frames(time, params) if plan.few_shapes else 0)

    # In order of length, the examples that share a slot need little padding.
    whole = [_Span(index, 0, each.length) for index, each in enumerate(examples)]
    whole.sort(key=lambda span: -span.length)
    are_alike = plan.few_shapes and padded(whole[len(whole) // 2].length) == longest
    if first_context < context and whole[0].length <= context:
        shares = _short_context_shares(whole, plan.slots)
    elif are_alike and not len(whole) % plan.slots:
        shares = _dealt(whole, plan.slots)  # It is as even as cutting, and makes no new shape.
    else:
        shares = _even_shares(whole, plan.slots, size, context)
    slots = []
    for share in shares:
        spans = sorted((part for span in share for part in _split(span, size)), key=own_context)
        groups = [
            group
            for before, alike in itertools.groupby(spans, own_context)
            for group in _side_by_side(list(alike), plan, partial(max_streams, before=before))
        ]
        slots.append([make_piece(group) for group in groups])
    return slots


def _rung_above(length: int) -> int:
    """Return the first of ..., 64, 96, 128, 192, 256, ... that holds `length`."""
    return round_up(length, 1 << ((length - 1).bit_length() - 2))


def _power_of_two_in(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _in_powers_of_two(streams: list[_Span]) -> list[list[_Span]]:
    if not streams:
        return []
    first = _power_of_two_in(len(streams))
    return [streams[:first], *_in_powers_of_two(streams[first:])]


def _max_frames(time: int, params: ModelParams) -> int:
    """Return the most frames that `time` targets can need, wherever in a frame they start."""
    if not params.has_frames:
        return 0
    return ceil_div(time + params.receptive_field, params.condition_hop) + params.lc_filter_width


def _unit(length: int) -> int:
    """Return 1/8 to 1/16 of a length. Few lengths are wanted, as oneDNN compiles for each."""
    return 1 << max(length.bit_length() - 4, 0)


def _dealt(spans: list[_Span], slots: int) -> list[list[_Span]]:
    return [spans[slot::slots] for slot in range(slots)]


def _short_context_shares(spans: list[_Span], slots: int) -> list[list[_Span]]:
    """Deal whole examples, and cut them only for slots that would be idle.

    A later part repeats the stack's work on all before it, and shares only the last layers'.
    """
    parts = max(min(slots // len(spans), ceil_div(spans[0].length, _MIN_SHARED_PART)), 1)
    size = ceil_div(spans[0].length, parts)
    return _dealt([part for span in spans for part in _split(span, size)], slots)


def _even_shares(spans: list[_Span], slots: int, size: int, context: int) -> list[list[_Span]]:
    """Lay the examples end to end, and find the least load at which they fit in the slots."""
    shortest = min(max(context // 8, SMALLEST_PIECE), size)  # Less would be nearly all context.

    too_little = context + shortest - 1
    enough = max(sum(_load(span.length, size, context) for span in spans), too_little + 1)
    while enough - too_little > 1:
        capacity = (too_little + enough) // 2
        if _fill(spans, slots, capacity, size, context, shortest) is None:
            too_little = capacity
        else:
            enough = capacity
    shares = _fill(spans, slots, enough, size, context, shortest)
    assert shares is not None
    return shares


def _load(targets: int, size: int, context: int) -> int:
    """Return the samples that are computed for a stretch of targets."""
    return targets + ceil_div(targets, size) * context


def _fill(
    spans: Sequence[_Span], slots: int, capacity: int, size: int, context: int, shortest: int
) -> list[list[_Span]] | None:
    """Fill one slot after another up to a load of `capacity`. None if the slots run out."""
    shares: list[list[_Span]] = [[] for _ in range(slots)]
    slot = 0
    room = capacity
    for span in spans:
        while _load(span.length, size, context) > room:
            whole_pieces, rest = divmod(room, size + context)
            fitting = whole_pieces * size + max(rest - context, 0)
            if fitting >= shortest:
                shares[slot].append(span._replace(stop=span.start + fitting))
                span = span._replace(start=span.start + fitting)
            slot = slot + 1
            room = capacity
            if slot == slots:
                return None
        shares[slot].append(span)
        room -= _load(span.length, size, context)
    return shares


def _split(span: _Span, size: int) -> list[_Span]:
    """Split into nearly equal parts of at most `size`. All but the last need no padding."""
    parts = ceil_div(span.length, size)
    typical = ceil_div(span.length, parts)
    unit = _unit(typical) if round_up(typical, _unit(typical)) <= size else 1
    units = ceil_div(span.length, unit)
    starts = [span.start + unit * (units * part // parts) for part in range(parts)]
    stops = [*starts[1:], span.stop]
    return [span._replace(start=start, stop=stop) for start, stop in zip(starts, stops)]


def _side_by_side(
    spans: list[_Span], plan: PiecePlan, max_streams: Callable[[int], int]
) -> list[list[_Span]]:
    """Group spans as the streams of one piece, the longest first: each op has a fixed cost."""
    # A new shape costs XLA far more than any padding.
    is_limited = plan.slots > 1 and not plan.few_shapes
    spare_padding = _MAX_PADDING * sum(span.length for span in spans) if is_limited else math.inf
    groups: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: -span.length):
        if groups:
            longest = groups[-1][0].length
            room = max_streams(longest)
            fits = len(groups[-1]) < (_power_of_two_in(room) if plan.few_shapes else room)
            if fits and longest - span.length <= spare_padding:
                spare_padding -= longest - span.length
                groups[-1].append(span)
                continue
        groups.append([span])
    if plan.few_shapes:
        return [part for group in groups for part in _in_powers_of_two(group)]
    return groups
