"""How the network's rows relate in time: over whole pieces, or one moment after another.

Activations are [time x streams, channels], with the streams interleaved. A shift in time is then a
contiguous run of rows, and a convolution is one matrix product.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from wavenet.config.stack import StackParams
from wavenet.system.tf_compat import Tensor, tf, with_gradient


class Reach(NamedTuple):
    """How far back one causal convolution looks."""

    taps: int
    dilation: int
    later: int  # How many more moments of the past the convolutions after this one need.

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation


def reaches(params: StackParams) -> list[Reach]:
    """Return the reach of the causal layer, and then of each dilated layer."""
    found = [Reach(params.input_width, 1, params.receptive_field - params.input_width)]
    for dilation in params.dilations:
        span = (params.filter_width - 1) * dilation
        found.append(Reach(params.filter_width, dilation, found[-1].later - span))
    return found


class Rows(ABC):
    streams: Tensor

    @abstractmethod
    def taps(self, x: Tensor, reach: Reach) -> list[Tensor]:
        """Return `x` as each tap of a causal convolution sees it. The last tap is the present."""

    @abstractmethod
    def of_targets(self, x: Tensor) -> Tensor:
        """Return the rows that predict a target, without those that are only their context."""

    @abstractmethod
    def add_by_frame(self, x: Tensor, values: Tensor) -> Tensor:
        """Add to each row of `x` its own row of `values`, which is [frames x streams, channels]."""

    def add_by_stream(self, x: Tensor, values: Tensor) -> Tensor:
        """Add to each row of `x` its own row of `values`, which is [streams, channels]."""
        moment = tf.reshape(tf.cast(values, x.dtype), [-1])
        by_time = tf.reshape(x, [-1, tf.size(moment)])
        return tf.reshape(by_time + moment, [-1, int(x.shape[-1])])


class WholeRows(Rows):
    """All moments at once. Convolutions are not padded, so each one's output has fewer rows."""

    def __init__(
        self, streams: Tensor, targets: Tensor, frame_rows: Tensor | None, has_short_context: bool
    ) -> None:
        """There are `targets` in each stream. `frame_rows` gives each input its row of the frames.

        With a short context, the first moment is silence, and stands for all moments before it.
        """
        self.streams = streams
        self.targets = targets
        self.reaches: list[Reach] = []  # Those of the calls to `taps` so far.
        self._frame_rows = frame_rows
        self._has_short_context = has_short_context
        self._target_rows = targets * streams

    def taps(self, x: Tensor, reach: Reach) -> list[Tensor]:
        self.reaches.append(reach)
        if self._has_short_context:
            moments = tf.shape(x)[0] // self.streams
            wanted = tf.minimum(moments, self.targets + reach.later) + reach.span
            x = _extended_back(x, wanted - moments, self.streams)
        return shifted_rows(x, reach.taps, self.streams * reach.dilation)

    def of_targets(self, x: Tensor) -> Tensor:
        return _trimmed(x, tf.shape(x)[0] - self._target_rows, 0)

    def frame_rows(self, x: Tensor) -> Tensor | None:
        """Return the row of the frames that each row of `x` has, if there are frames."""
        return None if self._frame_rows is None else self._frame_rows[-tf.shape(x)[0] :]

    def add_by_frame(self, x: Tensor, values: Tensor) -> Tensor:
        rows = self.frame_rows(x)

        def backward(upstream: Tensor) -> list[Tensor]:  # TensorFlow's own is sparse, and warns.
            return [tf.unsorted_segment_sum(upstream, rows, tf.shape(values)[0])]

        return x + tf.cast(with_gradient(tf.gather(values, rows), [values], backward), x.dtype)


class MomentRows(Rows):
    """One moment, with a row for each stream. Earlier moments wait in ring buffers.

    A pass at a `time` of -1 must come first. It stands for the endless silence before time 0.
    """

    def __init__(self, streams: int, time: Tensor, rings: list[Tensor]) -> None:
        """Passes that share `rings` share their past. The first pass fills that list."""
        self.streams = streams
        self._time = time
        self._rings = rings
        self._rings_used = 0
        self._slots: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}

    def taps(self, x: Tensor, reach: Reach) -> list[Tensor]:
        if self._rings_used == len(self._rings):
            shape = [reach.span + 2, self.streams, *x.shape.as_list()[1:]]
            self._rings.append(local_variable(np.zeros(shape, np.float32), "ring"))
        ring = self._rings[self._rings_used]
        self._rings_used += 1

        newest, slots = self._slots_of(reach)
        write = tf.raw_ops.ResourceScatterUpdate(resource=ring.handle, indices=newest, updates=x)
        with tf.control_dependencies([write]):
            return tf.unstack(ring.sparse_read(slots), reach.taps)

    def _slots_of(self, reach: Reach) -> tuple[Tensor, Tensor]:
        """Return the slot of the present, and of each tap. Slot 0 keeps the silence."""
        if reach[:2] not in self._slots:
            moments = self._time - np.arange(reach.span, -1, -reach.dilation)
            slots = (1 + moments % (reach.span + 1)) * tf.cast(moments >= 0, tf.int64)
            self._slots[reach[:2]] = slots[-1], slots
        return self._slots[reach[:2]]

    def of_targets(self, x: Tensor) -> Tensor:
        return x

    def add_by_frame(self, x: Tensor, values: Tensor) -> Tensor:
        return x + values


def local_variable(initial: np.ndarray, name: str) -> Tensor:
    """Return a variable that a `Saver` of the global variables does not look for."""
    local = [tf.GraphKeys.LOCAL_VARIABLES]
    with tf.control_dependencies(None):
        return tf.Variable(
            initial, trainable=False, collections=local, name=name, use_resource=True
        )


def interleave(value: Tensor) -> Tensor:
    """Turn [streams, time, ...] into [time x streams, ...]."""
    by_time = tf.transpose(value, [1, 0, *range(2, len(value.shape))])
    return tf.reshape(by_time, [-1, *by_time.shape.as_list()[2:]])


def shifted_rows(value: Tensor, taps: int, stride: Tensor) -> list[Tensor]:
    """Return equally long views of `value`, `stride` rows apart, oldest first."""
    return [_trimmed(value, tap * stride, (taps - 1 - tap) * stride) for tap in range(taps)]


def _trimmed(value: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Drop that many rows at each end. Unlike a slice, a split copies nothing."""
    view = tf.split(value, [before, -1, after])[1]
    view.set_shape([None, *value.shape.as_list()[1:]])
    paddings = [[before, after]] + [[0, 0]] * (len(value.shape) - 1)
    # TensorFlow's own gradient would make zeros for the dropped rows, and then copy it all.
    return with_gradient(view, [value], lambda upstream: [tf.pad(upstream, paddings)])


def _extended_back(value: Tensor, moments: Tensor, streams: Tensor) -> Tensor:
    """Return `value` after that many more copies of its first moment."""
    first = _trimmed(value, 0, tf.shape(value)[0] - streams)
    copies = tf.broadcast_to(tf.reshape(first, [-1]), [moments, tf.size(first)])
    return tf.concat([tf.reshape(copies, [-1, *value.shape.as_list()[1:]]), value], axis=0)


def affine(value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = tf.matmul(value, weight)
    # Not `bias_add`: for its gradient, a GPU stops to time kernels on every new shape.
    return product if bias is None else product + bias


def row_sums(value: Tensor) -> Tensor:
    """Add up the last axis. Without `keepdims`, the host would wait for a shape from the GPU."""
    sums = tf.reduce_sum(value, axis=-1, keepdims=True)
    return tf.squeeze(sums, axis=-1)


def row_means(value: Tensor) -> Tensor:
    return row_sums(value) * (1 / int(value.shape[-1]))
