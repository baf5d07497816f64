"""An accelerator: the stock `Network.dilated_stack` for a CPU, as one compiled op each way.

With 32 channels, TensorFlow's ops spend longer carrying activations to memory and back than
multiplying them. Here a block of rows goes through a whole layer while it is in the core's cache.
The letters are those of `weights.py`.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Callable, Iterator, NamedTuple, cast

import numpy as np

from wavenet.config.stack import StackParams
from wavenet.network.base import NetworkBase
from wavenet.network.rows import WholeRows, affine, reaches
from wavenet.system.arrays import VECTOR_SIZE, aligned_array
from wavenet.system.jit import Kernel, Value
from wavenet.system.tanh import TANH_DENOMINATOR, TANH_NUMERATOR, TANH_SATURATES
from wavenet.system.tf_compat import Tensor, tf, with_gradient

_BLOCK = 48  # Rows.
# The graph's collection of [forward and backward, L, start and end], in seconds of `time.time`.
LAYER_TIMES = "layer_times"


class _Shape(NamedTuple):
    layers: int
    taps: int
    residual: int
    dilation: int


def why_unfusable(params: StackParams) -> str:
    """Return why a model's shape does not suit the fused stack, or nothing if it does."""
    if params.residual_channels % VECTOR_SIZE == params.dilation_channels % VECTOR_SIZE == 0:
        return ""
    return f'"residual_channels" and "dilation_channels" are not both multiples of {VECTOR_SIZE}'


def fused_stack(network: NetworkBase, keeps: Tensor, residual: Tensor) -> Tensor:
    """Return what the stock `dilated_stack` does, with a short context or a whole one.

    There is a gradient only if it `keeps` all layers' activations.
    """
    params, rows = network.params, cast(WholeRows, network.rows)
    shape = _Shape(
        len(params.dilations),
        params.filter_width,
        params.residual_channels,
        params.dilation_channels,
    )
    forward, backward = _compile_forward(shape), _compile_backward(shape)

    def run_forward(
        residual: np.ndarray,
        gates: np.ndarray,
        dense: np.ndarray,
        biases: np.ndarray,
        targets: int,
        streams: int,
        keeps: bool,
        frame_rows: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        plan, kept_rows = _plan(params, len(residual), targets, streams, biases.shape[1], keeps)
        # Each row's stream, and its row of the biases.
        by_row = np.arange(len(residual), dtype=np.int64)[:, None] % [streams, biases.shape[1]]
        if frame_rows is not None:
            by_row[:, 1] = frame_rows
        residuals = aligned_array([kept_rows + _BLOCK, shape.residual], zeroed=False)
        residuals[: len(residual)] = residual
        activations = aligned_array([kept_rows, 2 * shape.dilation], zeroed=False)
        outputs = aligned_array(
            [targets * streams + 1, shape.layers * shape.dilation], zeroed=False
        )
        clocks = np.zeros((2 * shape.layers, 4), np.int64)
        kept = [plan, by_row, clocks, residuals, activations]
        forward(*kept, *_scratch(shape), gates, dense, biases, outputs)
        return [outputs[1:], *kept]

    def run_backward(
        d_outputs: np.ndarray, gates_t: np.ndarray, dense_t: np.ndarray, *kept: np.ndarray
    ) -> list[np.ndarray]:
        rows, _, bias_rows, _ = kept[0][-1]
        d_residual = aligned_array([rows + _BLOCK, shape.residual])
        d_weights = [aligned_array(each.swapaxes(1, 2).shape) for each in (gates_t, dense_t)]
        d_weights.append(aligned_array([shape.layers, bias_rows, 2 * shape.dilation]))
        backward(*kept, *_scratch(shape), gates_t, dense_t, d_outputs, d_residual, *d_weights)
        times = kept[2].reshape(2, shape.layers, 2, 2)
        return [d_residual[:rows], *d_weights, times[..., 0] + times[..., 1] / 1e9]

    matrices = [network.weights["gates"], network.weights["dense"]]
    inputs = [residual, *matrices, _gate_biases(network)]
    frame_rows = rows.frame_rows(residual)
    sizes = [rows.targets, rows.streams, keeps] + ([] if frame_rows is None else [frame_rows])
    dtypes = [tf.float32, tf.int64, tf.int64, tf.int64, tf.float32, tf.float32]
    outputs, *kept = tf.numpy_function(run_forward, inputs + sizes, dtypes, name="forward")
    outputs.set_shape([None, shape.layers * shape.dilation])

    def gradients(d_outputs: Tensor) -> list[Tensor]:
        arguments = [d_outputs, *map(tf.linalg.matrix_transpose, matrices), *kept]
        dtypes = [tf.float32] * 4 + [tf.float64]
        *found, times = tf.numpy_function(run_backward, arguments, dtypes, name="backward")
        tf.add_to_collection(LAYER_TIMES, times)
        return found

    return with_gradient(outputs, inputs, gradients)


def _gate_biases(network: NetworkBase) -> Tensor:
    """Return all that is added to the gates, as [L, rows, 2D].

    There is a row for each stream if there are speakers, and for each frame if there are frames.
    """
    weights = network.weights
    layers, _, both = weights["gates"].shape.as_list()
    biases = tf.zeros([layers, 1, both])
    if "dense_biases" in weights:
        # The kernel's residuals go without their biases, which matter only to later layers' gates.
        so_far = tf.cumsum(weights["dense_biases"], exclusive=True)
        window = tf.concat([so_far] * network.params.filter_width, axis=1)
        biases = weights["gate_biases"][:, None] + tf.matmul(window[:, None], weights["gates"])
    if network.speaker is not None:
        by_stream = affine(network.speaker, weights["speaker_gates"])
        biases += tf.transpose(tf.reshape(by_stream, [-1, layers, both]), [1, 0, 2])
    if network.frames is None:
        return biases
    by_frame = [affine(network.frames, own) for own in tf.unstack(weights["frame_gates"])]
    add = tf.add if network.speaker is None else network.rows.add_by_stream
    return tf.stack(list(map(add, by_frame, tf.unstack(biases))))


def _plan(
    params: StackParams, rows: int, targets: int, streams: int, bias_rows: int, keeps: bool
) -> tuple[np.ndarray, int]:
    """Return a table for the kernels, and how many rows the input and all layers keep.

    It has, for each layer: its first row, its stride, and where row 0 of its input and of its
    output would be kept. Its last line has the rows, the first target's row, and `bias_rows`.
    """
    assert 0 < targets * streams <= rows
    later = np.array([reach.later for reach in reaches(params)[1:]], np.int64)
    made = np.minimum(rows, (targets + later) * streams)
    origins = np.append(0, made.cumsum())
    if not keeps:  # Each layer writes over the input of the one before.
        origins = np.arange(len(origins)) % 2 * (rows + _BLOCK)
    strides = np.array(params.dilations) * streams
    layers = np.stack([rows - made, strides, origins[:-1], origins[1:]], axis=1)
    plan = np.append(layers, [[rows, rows - targets * streams, bias_rows, 0]], axis=0)
    return plan, rows + origins.max()


def _scratch_widths(shape: _Shape) -> list[int]:
    return [shape.taps * shape.residual, 2 * shape.dilation, shape.dilation]


def _scratch(shape: _Shape) -> list[np.ndarray]:
    """Return room for a block's window of taps, its filter and gate, and its output."""
    # Zeros, as a last block multiplies its unused rows too, and stray denormals would be slow.
    return [aligned_array([_BLOCK, width]) for width in _scratch_widths(shape)]


class _Pass(Kernel):
    """What the two directions share. Rows are numbered as those of the stack's input."""

    def __init__(self, shape: _Shape, is_backward: bool) -> None:
        super().__init__()
        self.shape = shape
        self._plan = self.array(4, np.int64)
        self._by_row = self.array(2, np.int64)
        self._clocks = self.array(4, np.int64).from_row(is_backward * shape.layers)
        self._residuals = self.array(shape.residual)
        self._activations = self.array(2 * shape.dilation)
        self.window, self.both, self.output = map(self.array, _scratch_widths(shape))
        self._rows, self.first_target, self._bias_rows = (
            self._plan.integer(shape.layers, column) for column in range(3)
        )

    def blocks(self, layer: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over a layer's blocks, and yield the first row and the number of rows of each."""
        start, self._stride, before, own = (self._plan.integer(layer, k) for k in range(4))
        self.inputs = self._residuals.from_row(before)
        self.next_inputs = self._residuals.from_row(own)
        self.activations = self._activations.from_row(own)
        self._first_bias_row = layer * self._bias_rows
        self._clocks.note_the_time(layer, 0)
        for first in self.range(start, self._rows, _BLOCK):
            yield first, (self._rows - first).unless(">", _BLOCK, _BLOCK)
        self._clocks.note_the_time(layer, 2)

    def window_columns(self, row: Value) -> Iterator[tuple[int, tuple[Value, int]]]:
        """Pair each vector of a row's window with its place among the layer's inputs."""
        taps, channels = self.shape.taps, self.shape.residual
        for tap in range(taps):
            # Before the first moment, which is silence, all moments are the same.
            source = row - self._stride * (taps - 1 - tap)
            source = source.unless("<", 0, self._by_row.integer(row, 0))
            for column in range(0, channels, VECTOR_SIZE):
                yield tap * channels + column, (source, column)

    def bias_row(self, row: Value) -> Value:
        return self._first_bias_row + self._by_row.integer(row, 1)


def _tanh(x: Value) -> Value:
    x = x.unless(">", TANH_SATURATES, TANH_SATURATES).unless("<", -TANH_SATURATES, -TANH_SATURATES)
    square = x * x

    def polynomial(coefficients: tuple[float, ...]) -> Value:
        total = x.constant(coefficients[0])
        for coefficient in coefficients[1:]:
            total = total.times_plus(square, coefficient)
        return total

    return x * polynomial(TANH_NUMERATOR) / polynomial(TANH_DENOMINATOR)


@lru_cache(maxsize=None)
def _compile_forward(shape: _Shape) -> Callable[..., None]:
    """For each block: gather its taps, multiply, gate, and add the dense product to the input."""
    layers, taps, residual, dilation = shape
    k = _Pass(shape, is_backward=False)
    gates, dense, biases = k.array(2 * dilation), k.array(residual), k.array(2 * dilation)
    outputs = k.array(layers * dilation)  # Row 0 takes the context's, which nothing reads.

    for layer in k.range(0, layers):
        for first, count in k.blocks(layer):
            for i in k.range(0, count):
                row = first + i
                for column, source in k.window_columns(row):
                    k.window[i, column] = k.inputs[source]
                bias = k.bias_row(row)
                for c in range(0, 2 * dilation, VECTOR_SIZE):
                    k.both[i, c] = biases[bias, c]
            own_gates = gates.from_row(layer * (taps * residual))
            k.add_product(k.both, k.window, own_gates, _BLOCK, taps * residual)

            for i in k.range(0, count):
                row = first + i
                target = (row - k.first_target + 1).unless("<", 0, 0)
                own_outputs = outputs.from_row(target).from_column(layer * dilation)
                # Else each of these stores would wait for memory.
                own_outputs.prefetch(_BLOCK, dilation)
                k.activations.prefetch(row + _BLOCK, 2 * dilation)
                k.next_inputs.prefetch(row + _BLOCK, residual)
                for c in range(0, dilation, VECTOR_SIZE):
                    filter_ = _tanh(k.both[i, c])
                    gate = _tanh(k.both[i, dilation + c] * 0.5).times_plus(0.5, 0.5)
                    k.activations[row, c], k.activations[row, dilation + c] = filter_, gate
                    k.output[i, c] = own_outputs[0, c] = filter_ * gate
                for c in range(0, residual, VECTOR_SIZE):
                    k.next_inputs[row, c] = k.inputs[row, c]
            own_dense = dense.from_row(layer * dilation)
            k.add_product(k.next_inputs.from_row(first), k.output, own_dense, _BLOCK, dilation)
    return k.compile()


@lru_cache(maxsize=None)
def _compile_backward(shape: _Shape) -> Callable[..., None]:
    """The same in reverse. The scratch arrays hold values and their gradients in turn."""
    layers, taps, residual, dilation = shape
    k = _Pass(shape, is_backward=True)
    window_width = taps * residual
    gates_t, dense_t = k.array(window_width), k.array(dilation)
    d_outputs = k.array(layers * dilation)
    # Each layer turns this from its output's gradient into its input's. Taps reach only back in
    # time, and so only to rows that it has read already.
    d_residual = k.array(residual)
    d_gates, d_dense, d_biases = k.array(2 * dilation), k.array(residual), k.array(2 * dilation)

    for done in k.range(0, layers):
        layer = done.constant(layers - 1) - done
        for first, count in k.blocks(layer):
            for i in k.range(0, count):
                row = first + i
                for column, source in k.window_columns(row):
                    k.window[i, column] = k.inputs[source]
                target = row - k.first_target
                own = d_outputs.from_row(target.unless("<", 0, 0)).from_column(layer * dilation)
                for c in range(0, dilation, VECTOR_SIZE):
                    k.output[i, c] = own[0, c].zeroed_if_negative(target)
            d_next = d_residual.from_row(first)
            k.add_product(k.output, d_next, dense_t.from_row(layer * residual), _BLOCK, residual)

            for i in k.range(0, count):
                row = first + i
                bias = k.bias_row(row)
                for c in range(0, dilation, VECTOR_SIZE):
                    filter_, gate = k.activations[row, c], k.activations[row, dilation + c]
                    output, d_output = filter_ * gate, k.output[i, c]
                    d_filter = d_output * (gate - output * filter_)
                    d_gate = d_output * (output - output * gate)
                    for column, gradient in ((c, d_filter), (dilation + c, d_gate)):
                        k.both[i, column] = gradient
                        d_biases[bias, column] += gradient
                    k.output[i, c] = output
            own_d_dense = d_dense.from_row(layer * dilation)
            k.add_product(own_d_dense, k.output, d_next, dilation, count, transpose_left=True)
            own_d_gates = d_gates.from_row(layer * window_width)
            k.add_product(own_d_gates, k.window, k.both, window_width, count, transpose_left=True)

            own_gates_t = gates_t.from_row(layer * (2 * dilation))
            k.add_product(k.window, k.both, own_gates_t, _BLOCK, 2 * dilation, replace=True)
            for i in k.range(0, count):
                for column, source in k.window_columns(first + i):
                    d_residual[source] += k.window[i, column]
    return k.compile()
