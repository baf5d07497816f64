"""Cutting a step's chunks in time into pieces that fit in memory.

Each piece carries its own receptive field of context, so the pieces' gradients add up to the
uncut batch's. The cut depends on the plan alone, never on the machine: that keeps a resume exact.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from wavenet.corpus.chunks import Chunk
from wavenet.spec.params import ModelParams
from wavenet.storage.run_directory import PiecePlan

SMALLEST_PIECE = 64
_FASTEST_ON_A_CPU = 7_680
_LARGEST_ON_A_GPU = 262_144


class Piece(NamedTuple):
    audio: np.ndarray  # [streams, context + targets + padding]
    lengths: np.ndarray
    speakers: np.ndarray
    frames: np.ndarray | None = None  # [streams, frames, channels]
    offsets: np.ndarray | None = None


def piece_bytes(params: ModelParams, size: int) -> int:
    """An estimate of the activations that a piece holds at the start of its backward pass."""
    kept_in_a_layer = params.filter_width * params.residual_channels + 3 * params.dilation_channels
    layers = len(params.dilations)
    head = 3 * (layers * params.dilation_channels + params.skip_channels)
    head += 3 * params.output_channels
    return 4 * (layers * kept_in_a_layer * (size + params.receptive_field // 2) + head * size)


def choose_size(params: ModelParams, memory: int, on_gpu: bool) -> int:
    """The fastest piece size whose activations fit in `memory` bytes."""
    # On a CPU, longer pieces save little: the repeated context is already a small share.
    size = _LARGEST_ON_A_GPU if on_gpu else max(_FASTEST_ON_A_CPU, 3 * params.receptive_field // 2)
    while size > SMALLEST_PIECE and piece_bytes(params, size) > memory:
        size = size * 3 // 4
    return max(size - size % _unit(size), SMALLEST_PIECE)


def _unit(length: int) -> int:
    """Lengths are 8 to 16 units, so there are few of them: oneDNN compiles a kernel for each."""
    return 1 << max(length.bit_length() - 4, 0)


def _piece_counts(lengths: Sequence[int], plan: PiecePlan, context: int) -> list[int]:
    size = plan.size - plan.size % _unit(plan.size)
    counts = [-(-length // size) for length in lengths]
    while sum(counts) % plan.multiple:
        longest = max(range(len(counts)), key=lambda i: lengths[i] / counts[i])
        if lengths[longest] // (counts[longest] + 1) < max(context // 8, SMALLEST_PIECE):
            break  # More pieces would be mostly context.
        counts[longest] += 1
    return counts


def _cut_chunk(chunk: Chunk, count: int) -> list[Chunk]:
    unit = _unit(-(-chunk.length // count))
    units = -(-chunk.length // unit)
    edges = [min(unit * (units * k // count), chunk.length) for k in range(count + 1)]
    parts = [chunk.part(start, stop) for start, stop in zip(edges, edges[1:])]
    return [part._replace(audio=np.pad(part.audio, (0, -part.length % unit))) for part in parts]


def _padded_stack(arrays: Sequence[np.ndarray]) -> np.ndarray:
    stack = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.float32)
    for row, array in zip(stack, arrays):
        row[: len(array)] = array
    return stack


def _stack(parts: Sequence[Chunk]) -> Piece:
    frames = [part.frames for part in parts if part.frames]
    return Piece(
        _padded_stack([part.audio for part in parts]),
        np.array([part.length for part in parts], np.int32),
        np.array([part.speaker for part in parts], np.int32),
        _padded_stack([each.values for each in frames]) if frames else None,
        np.array([each.offset for each in frames], np.int32) if frames else None,
    )


def cut(chunks: Sequence[Chunk], plan: PiecePlan, context: int) -> list[Piece]:
    """Longest first, which leaves the short ones to even out the lanes."""
    counts = _piece_counts([chunk.length for chunk in chunks], plan, context)
    parts = [part for chunk, n in zip(chunks, counts) for part in _cut_chunk(chunk, n)]
    parts.sort(key=lambda part: -len(part.audio))
    most_streams = -(-len(parts) // plan.multiple) if plan.batched else 1
    pieces, start = [], 0
    while start < len(parts):
        streams = max(1, min(most_streams, (plan.size + context) // len(parts[start].audio)))
        pieces.append(_stack(parts[start : start + streams]))
        start += streams
    return pieces
