"""Cutting a step's examples in time into pieces that fit in memory, and dealing them to slots.

Each piece carries its own receptive field of context, so the pieces' gradients add up to the
uncut batch's. The cut depends on the plan alone, never on the machine: that keeps a resume exact.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from wavenet.corpus.example import Example, part_of, stacked
from wavenet.runtime.arithmetic import ceil_div, round_up
from wavenet.spec.params import ModelParams
from wavenet.storage.run_directory import PiecePlan

SMALLEST_PIECE = 64
_FASTEST_ON_A_CPU = 7_680
_LARGEST_ON_A_GPU = 262_144
_MOST_PADDING = 0.05  # Of a tower's targets. More would keep the other towers waiting.


class _Span(NamedTuple):
    """Some of the targets of one of the step's examples."""

    example: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


def piece_bytes(params: ModelParams, size: int) -> int:
    """An estimate of the activations that a piece holds at the start of its backward pass."""
    layers = len(params.dilations)
    in_a_layer = params.filter_width * params.residual_channels + 3 * params.dilation_channels
    in_the_stack = layers * in_a_layer * (size + params.receptive_field // 2)
    head_widths = layers * params.dilation_channels + params.skip_channels + params.output_channels
    return 4 * (in_the_stack + 3 * head_widths * size)


def choose_size(params: ModelParams, memory: int, on_gpu: bool) -> int:
    """The fastest piece size whose activations fit in `memory` bytes."""
    # On a CPU, longer pieces save little: the repeated context is already a small share.
    size = _LARGEST_ON_A_GPU if on_gpu else max(_FASTEST_ON_A_CPU, 3 * params.receptive_field // 2)
    while size > SMALLEST_PIECE and piece_bytes(params, size) > memory:
        size = size * 3 // 4
    return max(size - size % _unit(size), SMALLEST_PIECE)


def cut(examples: Sequence[Example], plan: PiecePlan, params: ModelParams) -> list[list[Example]]:
    """The pieces of each slot. The slots' loads, context included, are as even as they can be."""
    context = params.receptive_field
    size = plan.size if plan.batched else plan.size - plan.size % _unit(plan.size)

    def piece_of(streams: Sequence[_Span]) -> Example:
        parts = [part_of(examples[s.example], s.start, s.stop, params) for s in streams]
        longest = streams[0].length
        return stacked(parts, longest if plan.batched else round_up(longest, _unit(longest)))

    slots = []
    for share in _even_shares([each.length for each in examples], plan.slots, size, context):
        spans = [part for span in share for part in _split(span, size)]
        if plan.batched:
            groups = _side_by_side(spans, size, context, has_peers=plan.slots > 1)
        else:
            groups = [[span] for span in spans]
        slots.append([piece_of(group) for group in groups])
    return slots


def _unit(length: int) -> int:
    """Lengths are 8 to 16 units, so there are few of them: oneDNN compiles a kernel for each."""
    return 1 << max(length.bit_length() - 4, 0)


def _even_shares(lengths: Sequence[int], slots: int, size: int, context: int) -> list[list[_Span]]:
    """Lays the examples end to end, and finds the least load at which they fit in the slots."""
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
    """The samples that are computed for a stretch of targets."""
    return targets + ceil_div(targets, size) * context


def _fill(
    spans: Sequence[_Span], slots: int, capacity: int, size: int, context: int, shortest: int
) -> list[list[_Span]] | None:
    """Fills one slot after another up to a load of `capacity`. None if the slots run out."""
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
    """Nearly equal parts of at most `size`. All but the last are whole units, with no padding."""
    parts = ceil_div(span.length, size)
    typical = ceil_div(span.length, parts)
    unit = _unit(typical) if round_up(typical, _unit(typical)) <= size else 1
    units = ceil_div(span.length, unit)
    starts = [span.start + unit * (units * part // parts) for part in range(parts)]
    stops = [*starts[1:], span.stop]
    return [span._replace(start=start, stop=stop) for start, stop in zip(starts, stops)]


def _side_by_side(
    spans: Sequence[_Span], size: int, context: int, has_peers: bool
) -> list[list[_Span]]:
    """Groups spans as the streams of one piece, the longest first: a GPU pays for each launch."""
    spare_padding = _MOST_PADDING * sum(span.length for span in spans) if has_peers else math.inf
    groups: list[list[_Span]] = []
    for span in sorted(spans, key=lambda span: -span.length):
        if groups:
            longest = groups[-1][0].length
            fits = (len(groups[-1]) + 1) * (longest + context) <= size + context
            if fits and longest - span.length <= spare_padding:
                spare_padding -= longest - span.length
                groups[-1].append(span)
                continue
        groups.append([span])
    return groups
