"""The dilated causal network, over activations of [time x streams, channels].

The streams are interleaved. A shift in time is then a contiguous run of rows, and a convolution is
a matrix product for each tap.
"""

from __future__ import annotations

from typing import Callable, List, NamedTuple

from wavenet.config.params import ModelParams
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf

# From (input, number of taps, dilation) to the input as each tap sees it, oldest first.
Taps = Callable[[Tensor, int, int], List[Tensor]]


class Precision(NamedTuple):
    narrow_type: str | None = None  # "bfloat16" or "float16". With None, nothing is narrowed.
    narrows_activations: bool = False  # Else only the products after the stack are narrowed.
    is_emulated: bool = False  # Those products round like 16-bit ones, but run in float32.

    @property
    def activation_type(self) -> Tensor:
        return tf.as_dtype(self.narrow_type if self.narrows_activations else "float32")

    def affine(self, value: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Return a narrow product, from and to the `activation_type`."""
        if self.narrow_type is None:
            return affine(value, weight, bias)
        factors = [tf.cast(factor, self.narrow_type) for factor in (value, weight)]
        if self.is_emulated:
            factors = [tf.cast(factor, tf.float32) for factor in factors]
        product = tf.cast(tf.matmul(*factors), self.narrow_type)
        return add_bias(self.as_activation(product), self.as_activation(bias))

    def as_activation(self, value: Tensor | None) -> Tensor | None:
        return None if value is None else tf.cast(value, self.activation_type)


FLOAT32 = Precision()


class FrameCondition(NamedTuple):
    """Local conditioning, still at the rate of frames."""

    hidden: Tensor  # [frames x streams, channels]
    rows: Tensor  # For each row of the network's input, the row of `hidden` that it reads.


class Shortcuts(NamedTuple):
    """Ways for a tower to save work."""

    precision: Precision = FLOAT32
    # Inputs may be under a receptive field long, if they begin with a silent sample.
    short_context: bool = False


NO_SHORTCUTS = Shortcuts()


def frame_condition(
    params: ModelParams, weights: Weights, frames: Tensor, offsets: Tensor, times: Tensor
) -> FrameCondition:
    """Convolve `frames` of [streams, frames, channels], with `offsets` of [streams] as in `Frames`.

    The input at each of `times` gets the frame of the sample that follows it.
    """
    assert weights.frame_log_deviation is not None
    with tf.name_scope("local_condition"):
        streams = tf.shape(frames)[0]
        normalised = (frames - weights.frame_mean) * tf.exp(-weights.frame_log_deviation)
        by_time = tf.transpose(tf.stop_gradient(normalised), [1, 0, 2])
        interleaved = tf.reshape(by_time, [-1, params.frame_inputs])
        window = tf.concat(shifted_rows(interleaved, params.lc_filter_width, streams), axis=1)
        hidden = tf.tanh(affine(window, weights.frame_filter, weights.frame_bias))

        last_frame = tf.cast(tf.shape(frames)[1] - params.lc_filter_width, tf.int64)
        frame = (times[:, None] + 1 + tf.cast(offsets, tf.int64)) // params.condition_hop
        frame = tf.minimum(tf.maximum(frame, 0), last_frame)
        rows = frame * tf.cast(streams, tf.int64) + tf.cast(tf.range(streams), tf.int64)
        return FrameCondition(hidden, tf.reshape(rows, [-1]))


def causal_layer(params: ModelParams, weights: Weights, taps: list[Tensor]) -> Tensor:
    with tf.name_scope("causal_layer"):
        if params.scalar_input:
            window = tf.reshape(tf.stack(taps, axis=1), [-1, len(taps) * params.input_channels])
            return affine(window, weights.causal * params.signal_gain)
        # Looking a code up equals multiplying by its one-hot vector.
        tables = tf.unstack(weights.causal)
        return tf.add_n([tf.gather(t, tf.cast(tap, tf.int64)) for t, tap in zip(tables, taps)])


class _Layer(NamedTuple):
    gates: list[Tensor]  # One for each tap.
    gate_bias: Tensor | None  # [2D], or [streams, 2D] with the speakers folded in.
    frame_gates: Tensor | None
    dense: Tensor
    dense_bias: Tensor | None


def _layers(weights: Weights, speaker_vectors: Tensor | None, precision: Precision) -> list[_Layer]:
    count = int(weights.dense.shape[0])
    width = int(weights.gates.shape[0]) // count

    def each(stack: Tensor | None) -> list[Tensor | None]:
        return [None] * count if stack is None else tf.unstack(stack)

    biases = weights.gate_biases
    if speaker_vectors is not None:
        own = None if biases is None else tf.reshape(biases, [-1])
        biases = affine(speaker_vectors, weights.speaker_gates, own)
    if weights.frame_gates is None:  # Else they join the frames' product, which is float32.
        biases = precision.as_activation(biases)
    gate_biases = each(biases) if speaker_vectors is None else tf.split(biases, count, axis=1)
    gates = each(precision.as_activation(weights.gates))
    frame_gates = each(weights.frame_gates)
    dense = each(precision.as_activation(weights.dense))
    dense_biases = each(precision.as_activation(weights.dense_biases))
    return [
        _Layer(
            gates=gates[i * width : (i + 1) * width],
            gate_bias=gate_biases[i],
            frame_gates=frame_gates[i],
            dense=dense[i],
            dense_bias=dense_biases[i],
        )
        for i in range(count)
    ]


def gated_unit(taps: list[Tensor], layer: _Layer, frames: FrameCondition | None) -> Tensor:
    """Return tanh(filter) x sigmoid(gate), with one product a tap for both.

    Joining the taps for a single product would cost more in copies than it saves.
    """
    terms = [affine(tap, weight) for tap, weight in zip(taps, layer.gates)]
    if frames is None:
        both = add_bias(tf.add_n(terms), layer.gate_bias)
    else:
        # Projected once a frame, and only then spread over its samples.
        by_frame = affine(frames.hidden, layer.frame_gates, layer.gate_bias)
        rows = frames.rows[-tf.shape(taps[0])[0] :]
        both = tf.add_n([*terms, tf.cast(spread(by_frame, rows), terms[0].dtype)])
    filter_, gate = tf.split(both, 2, axis=1)
    return tf.tanh(filter_) * tf.sigmoid(gate)


def dilated_stack(
    params: ModelParams,
    weights: Weights,
    inputs: Tensor,
    speaker_vectors: Tensor | None,
    get_taps: Taps,
    frames: FrameCondition | None = None,
    precision: Precision = FLOAT32,
) -> list[Tensor]:
    """Return each layer's gated output. `speaker_vectors` is [streams, channels]."""
    with tf.name_scope("input"):
        taps = get_taps(inputs, params.input_width, 1)
    residual = precision.as_activation(causal_layer(params, weights, taps))
    outputs = []
    with tf.name_scope("dilated_stack"):
        layers = _layers(weights, speaker_vectors, precision)
        for index, (layer, dilation) in enumerate(zip(layers, params.dilations)):
            with tf.name_scope(f"layer{index}"):
                taps = get_taps(residual, params.filter_width, dilation)
                output = gated_unit(taps, layer, frames)
                outputs.append(output)
                if layer is not layers[-1]:
                    residual = tf.add_n([taps[-1], affine(output, layer.dense, layer.dense_bias)])
    return outputs


def postprocess(
    params: ModelParams, weights: Weights, outputs: list[Tensor], precision: Precision = FLOAT32
) -> Tensor:
    """Return the head's inputs in float32, from layers' outputs that cover the same times."""
    with tf.name_scope("skip"):
        skips = precision.affine(tf.concat(outputs, axis=1), weights.skip, weights.skip_bias)
    with tf.name_scope("postprocessing"):
        hidden = tf.nn.relu(
            precision.affine(tf.nn.relu(skips), weights.hidden, weights.hidden_bias)
        )
        if params.head.is_continuous:  # Its outputs are amplitudes.
            return affine(tf.cast(hidden, tf.float32), weights.output, weights.output_bias)
        return tf.cast(precision.affine(hidden, weights.output, weights.output_bias), tf.float32)


def logits(
    params: ModelParams,
    weights: Weights,
    inputs: Tensor,
    speaker_vectors: Tensor | None,
    streams: Tensor,
    frames: FrameCondition | None = None,
    precision: Precision = FLOAT32,
    targets: Tensor | None = None,
) -> Tensor:
    """Return a row of logits for each input that has a whole receptive field behind it.

    Given a number of `targets`, there are that many for each stream. The inputs may then be fewer,
    if they begin with silence: that is taken to go on for ever, and is computed only once.
    """
    still_needed = params.receptive_field - 1  # By the layers that are yet to be built.

    def get_taps(value: Tensor, taps: int, dilation: int) -> list[Tensor]:
        nonlocal still_needed
        span = (taps - 1) * dilation
        still_needed -= span
        if targets is not None:
            outputs = tf.minimum(tf.shape(value)[0], (targets + still_needed) * streams)
            value = extended_back(value, outputs + span * streams, streams)
        return shifted_rows(value, taps, dilation * streams)

    outputs = dilated_stack(params, weights, inputs, speaker_vectors, get_taps, frames, precision)
    with tf.name_scope("align"):
        aligned = []
        for index, output in enumerate(outputs):
            if targets is None:
                surplus = (params.filter_width - 1) * sum(params.dilations[index + 1 :]) * streams
            else:
                surplus = tf.shape(output)[0] - targets * streams
            aligned.append(drop_rows(output, surplus, 0))
    return postprocess(params, weights, aligned, precision)


def interleave(value: Tensor) -> Tensor:
    """Turn [streams, time, ...] into [time x streams, ...]."""
    by_time = _swap_first_axes(value)
    return tf.reshape(by_time, [-1, *by_time.shape.as_list()[2:]])


def deinterleave(value: Tensor, streams: Tensor) -> Tensor:
    """Turn [time x streams, ...] into [streams, time, ...]."""
    return _swap_first_axes(tf.reshape(value, [-1, streams, *value.shape.as_list()[1:]]))


def _swap_first_axes(value: Tensor) -> Tensor:
    return tf.transpose(value, [1, 0, *range(2, len(value.shape))])


def time_indices(value: Tensor) -> Tensor:
    """Return 0, 1, 2, ... along the time of [streams, time], in int64, which stays on a GPU."""
    return tf.cast(tf.range(tf.shape(value)[1]), tf.int64)


def drop_rows(value: Tensor, head: Tensor, tail: Tensor) -> Tensor:
    """Return `value[head:-tail]` as a split: no copy forwards, and a far cheaper gradient."""
    if isinstance(head, int) and isinstance(tail, int) and head == tail == 0:
        return value
    return tf.split(value, [head, -1, tail])[1]


def shifted_rows(value: Tensor, taps: int, stride: Tensor) -> list[Tensor]:
    """Return equally long views of `value`, `stride` rows apart, oldest first."""
    return [drop_rows(value, tap * stride, (taps - 1 - tap) * stride) for tap in range(taps)]


def extended_back(value: Tensor, rows: Tensor, streams: Tensor) -> Tensor:
    """Return `value` with its first moment repeated in front, until it has `rows` rows."""
    first = tf.split(value, [streams, -1])[0]
    missing = (rows - tf.shape(value)[0]) // streams
    repeated = tf.broadcast_to(first[None], tf.concat([[missing], tf.shape(first)], axis=0))
    return tf.concat([tf.reshape(repeated, [-1, *value.shape.as_list()[1:]]), value], axis=0)


def spread(value: Tensor, rows: Tensor) -> Tensor:
    """Return `value[rows]`. The reshape sums its sparse gradient once, not once for each use."""
    return tf.gather(tf.reshape(value, [-1, int(value.shape[-1])]), rows)


def affine(value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Multiply rows by [inputs, outputs], or taps side by side by [taps, inputs, outputs]."""
    if len(weight.shape) > 2:
        weight = tf.reshape(weight, [-1, int(weight.shape[-1])])
    return add_bias(tf.matmul(value, weight), bias)


def add_bias(value: Tensor, bias: Tensor | None) -> Tensor:
    """Add a bias. One of [streams, channels] gives each interleaved stream its own."""
    if bias is None:
        return value
    if len(bias.shape) == 1:
        return tf.nn.bias_add(value, bias)
    bias = tf.reshape(bias, [-1])
    by_time = tf.reshape(value, [-1, tf.size(bias)])
    return tf.reshape(tf.nn.bias_add(by_time, bias), [-1, int(value.shape[-1])])
