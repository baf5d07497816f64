"""Cutting a step's examples in time into pieces that fit in memory, and dealing them to slots.

Each piece carries its own receptive field of context, so the pieces' gradients add up to the
uncut batch's. The cut depends on the plan alone, never on the machine: that keeps a resume exact.
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

from wavenet.config.params import ModelParams
from wavenet.data.example import Example, context_length, slice_example, stacked
from wavenet.runs.directory import PiecePlan
from wavenet.system.arrays import ceil_div, round_up

SMALLEST_PIECE = 64
_FASTEST_CPU_PIECE = 7_680
_MAX_GPU_PIECE = 262_144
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
    in_the_loss = 3 * params.output_channels * size  # Always float32.
    return activation_bytes * (in_the_stack + after_the_stack) + 4 * in_the_loss


def choose_size(params: ModelParams, memory: int, on_gpu: bool, activation_bytes: int = 4) -> int:
    """Return the fastest piece size whose activations fit in `memory` bytes."""
    # On a CPU, longer pieces save little: the repeated context is already a small share.
    size = _MAX_GPU_PIECE if on_gpu else max(_FASTEST_CPU_PIECE, 3 * params.receptive_field // 2)
    while size > SMALLEST_PIECE and piece_bytes(params, size, activation_bytes) > memory:
        size = size * 3 // 4
    return max(size - size % _unit(size), SMALLEST_PIECE)


def cut(examples: Sequence[Example], plan: PiecePlan, params: ModelParams) -> list[list[Example]]:
    """Return the pieces of each slot. Their loads, with context, are as even as they can be."""
    context = params.receptive_field
    size = plan.size if plan.batched else plan.size - plan.size % _unit(plan.size)

    def padded(length: int) -> int:
        if plan.few_shapes:  # Far under the context, a shorter piece saves too little.
            return min(_rung_above(max(length, context // 8, SMALLEST_PIECE)), size)
        return length if plan.batched else round_up(length, _unit(length))

    def make_piece(streams: Sequence[_Span]) -> Example:
        parts = [slice_example(examples[s.example], s.start, s.stop, params) for s in streams]
        time = padded(streams[0].length)
        return stacked(parts, time, _max_frames(time, params) if plan.few_shapes else 0)

    def side_by_side(spans: list[_Span], context: int) -> list[list[_Span]]:
        if not plan.has_streams:
            return [[span] for span in spans]
        return _side_by_side(spans, size, context, padded, has_peers=plan.slots > 1)

    lengths = [each.length for each in examples]
    first_context = context_length(examples[0])
    if first_context < context and max(lengths) <= context:
        shares = _whole_shares(lengths, plan.slots)
    else:
        shares = _even_shares(lengths, plan.slots, size, context)
    slots = []
    for share in shares:
        spans = [part for span in share for part in _split(span, size)]
        if first_context < context:  # Only an example's first part has its short context.
            groups = side_by_side([span for span in spans if not span.start], first_context)
            groups += side_by_side([span for span in spans if span.start], context)
        else:
            groups = side_by_side(spans, context)
        if plan.few_shapes:
            groups = [part for group in groups for part in _in_powers_of_two(group)]
        slots.append([make_piece(group) for group in groups])
    return slots


def _rung_above(length: int) -> int:
    """Return the first of ..., 64, 96, 128, 192, 256, ... that holds `length`."""
    return round_up(length, 1 << ((length - 1).bit_length() - 2))


def _in_powers_of_two(streams: list[_Span]) -> list[list[_Span]]:
    if not streams:
        return []
    first = 1 << (len(streams).bit_length() - 1)
    return [streams[:first], *_in_powers_of_two(streams[first:])]


def _max_frames(time: int, params: ModelParams) -> int:
    """Return the most frames that `time` targets can need, wherever in a frame they start."""
    if not params.has_frames:
        return 0
    return ceil_div(time + params.receptive_field, params.condition_hop) + params.lc_filter_width


def _unit(length: int) -> int:
    """Return 1/8 to 1/16 of a length. Few lengths are wanted, as oneDNN compiles for each."""
    return 1 << max(length.bit_length() - 4, 0)


def _whole_shares(lengths: Sequence[int], slots: int) -> list[list[_Span]]:
    """Deal whole examples in turn, as cutting one with short context costs more than it holds."""
    spans = [_Span(index, 0, length) for index, length in enumerate(lengths)]
    spans.sort(key=lambda span: -span.length)
    return [spans[slot::slots] for slot in range(slots)]


def _even_shares(lengths: Sequence[int], slots: int, size: int, context: int) -> list[list[_Span]]:
    """Lay the examples end to end, and finds the least load at which they fit in the slots."""
    # In order of length, the examples that share a slot need little padding.
    spans = [_Span(index, 0, length) for index, length in enumerate(lengths)]
    spans.sort(key=lambda span: -span.length)
    shortest = min(max(context // 8, SMALLEST_PIECE), size)  # Less would be nearly all context.

    too_little = context + shortest - 1
    enough = max(sum(_load(length, size, context) for length in lengths), too_little + 1)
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
    spans: Sequence[_Span], size: int, context: int, padded: Callable[[int], int], has_peers: bool
) -> list[list[_Span]]:
    """Group spans as the streams of one piece, the longest first: each op has a fixed cost."""
    spare_padding = _MAX_PADDING * sum(span.length for span in spans) if has_peers else math.inf
    groups: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: -span.length):
        if groups:
            longest = groups[-1][0].length
            fits = (len(groups[-1]) + 1) * (padded(longest) + context) <= size + context
            if fits and longest - span.length <= spare_padding:
                spare_padding -= longest - span.length
                groups[-1].append(span)
                continue
        groups.append([span])
    return groups
