"""`Example`: the one record in which training data travels, from a file to a tower."""

from __future__ import annotations

from itertools import accumulate
from typing import Any, NamedTuple, Sequence

import numpy as np

from wavenet.config.heads import HeadParams
from wavenet.config.params import ModelParams
from wavenet.features.frames import Frames
from wavenet.system.arrays import pad_time


class Example(NamedTuple):
    """Arrays or tensors. In a piece, each field has one more axis in front, for the streams.

    The inputs begin a receptive field before the first target, and end just before the last.
    Those of an example with short context begin later, with one sample that stands for endless
    silence. For a model that predicts frames, inputs and targets have a last axis of channels. Its
    inputs have one channel more, which is 1 for a real frame and 0 for padding.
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


class FlowTargets(NamedTuple):
    """The targets of a model that predicts mels. Each field is [time, channels].

    They travel as one array, as each array in a queue costs a GPU a copy of its own.
    """

    frames: Any
    is_last: Any  # 1 if the utterance ends with this frame.
    noise: Any  # Where the flow starts. Only training draws this and the time. Else they are 0.
    time: Any  # On the flow, from 0 at the noise to 1 at the frame.
    ripple: Any  # The harmonics of the pitch. It has no channels unless the model says text.

    @classmethod
    def widths(cls, params: HeadParams) -> FlowTargets:
        bands = params.target_channels
        return cls(frames=bands, is_last=1, noise=bands, time=1, ripple=bands * params.says_text)

    @classmethod
    def split(cls, joined: Any, params: HeadParams, library: Any = np) -> FlowTargets:
        """Name the parts of an example's `targets`. For a tensor, give `tf` as the `library`."""
        widths = cls.widths(params)
        if library is not np:
            return cls(*library.split(joined, list(widths), axis=1))
        return cls(*(joined[:, end - own : end] for own, end in zip(widths, accumulate(widths))))

    def joined(self) -> np.ndarray:
        return np.concatenate(self, axis=1).astype(np.float32, copy=False)


def example_shapes(params: ModelParams) -> Example:
    """Return the shape of each field of an example, with None where it varies."""
    inputs = [None, params.target_channels + 1] if params.sample_shape else [None]
    targets = [sum(FlowTargets.widths(params))] if params.predicts_mels else params.sample_shape
    return Example(inputs, [None, *targets], [], [], [None, params.frame_inputs], [])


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
