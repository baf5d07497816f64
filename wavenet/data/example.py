"""`Example`: the one record in which training data travels, from a file to a tower."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.features.frames import Frames
from wavenet.system.arrays import pad_time


class Example(NamedTuple):
    """Arrays or tensors. In a piece, each field has one more axis in front, for the streams.

    The inputs begin a receptive field before the first target, and end just before the last.
    Those of an example with short context begin later, with one sample that stands for endless
    silence. For a model that predicts frames, inputs and targets have a last axis of channels.
    """

    inputs: Any  # [receptive field + time - 1]
    targets: Any  # [time], which may end in padding.
    length: Any  # Of the real targets.
    speaker: Any  # A row of the speaker table, or 0 if there is none.
    frames: Any  # [frames, channels]: `Frames.values`. No rows without local conditioning.
    frame_offset: Any  # `Frames.offset`


# Integers are 64-bit: on a GPU, TensorFlow would keep 32-bit ones on the host.
DTYPES = Example(
    inputs=np.float32,
    targets=np.float32,
    length=np.int64,
    speaker=np.int64,
    frames=np.float32,
    frame_offset=np.int64,
)


def slice_example(example: Example, start: int, stop: int, params: ModelParams) -> Example:
    """Return targets `start` to `stop`, with their own context and frames."""
    context = context_length(example)
    first = max(start + context - params.receptive_field, 0)
    part = example._replace(
        inputs=example.inputs[first : stop + context - 1],
        targets=example.targets[start:stop],
        length=stop - start,
    )
    if not len(example.frames):
        return part
    whole = Frames(
        example.frames, example.frame_offset, params.condition_hop, params.frame_neighbours
    )
    frames = whole.between(start, stop + context)
    return part._replace(frames=frames.values, frame_offset=frames.offset)


def with_short_context(example: Example, samples: int) -> Example:
    """Silence all but the last `samples` before the targets of an example without frames."""
    dropped = context_length(example) - samples
    if dropped <= 0:
        return example
    return example._replace(inputs=pad_time(example.inputs[dropped:], 1, 0))


def stacked(examples: Sequence[Example], time: int, frames: int = 0) -> Example:
    """Stack examples as the streams of a piece, padded to `time` targets and `frames` frames."""
    context = context_length(examples[0])
    # At least one, as TensorFlow 2.19's queues crash on an empty tensor.
    max_frames = max(frames, 1, *(len(example.frames) for example in examples))
    return Example(
        inputs=_padded_stack([example.inputs for example in examples], time + context - 1),
        targets=_padded_stack([example.targets for example in examples], time),
        length=np.array([example.length for example in examples], DTYPES.length),
        speaker=np.array([example.speaker for example in examples], DTYPES.speaker),
        frames=_padded_stack([example.frames for example in examples], max_frames),
        frame_offset=np.array([example.frame_offset for example in examples], DTYPES.frame_offset),
    )


def context_length(example: Example) -> int:
    return len(example.inputs) - len(example.targets) + 1


def _padded_stack(arrays: Sequence[np.ndarray], length: int) -> np.ndarray:
    stack = np.zeros((len(arrays), length, *arrays[0].shape[1:]), np.float32)
    for row, array in zip(stack, arrays):
        row[: len(array)] = array
    return stack
