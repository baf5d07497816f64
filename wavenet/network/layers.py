"""The network from its inputs to its logits: all that comes before and after the stack."""

from __future__ import annotations

from typing import NamedTuple

from wavenet.config.params import ModelParams
from wavenet.network.fused_stack import can_fuse, fused_stack
from wavenet.network.rows import add_bias, affine, extended_back, shifted_rows
from wavenet.network.stack import StackWeights, dilated_stack
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf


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
    fuses: bool = False  # It runs on a CPU, outside XLA, and so may use `fused_stack`.
    keeps: Tensor = True  # False in a run that needs no gradient, and so fewer activations.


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
            matrix = tf.reshape(weights.causal, [-1, params.residual_channels])
            return affine(window, matrix * params.signal_gain)
        # Looking a code up equals multiplying by its one-hot vector.
        tables = tf.unstack(weights.causal)
        return tf.add_n([tf.gather(t, tf.cast(tap, tf.int64)) for t, tap in zip(tables, taps)])


def stack_weights_for(
    weights: Weights,
    speaker_vectors: Tensor | None,
    frames: FrameCondition | None = None,
    precision: Precision = FLOAT32,
) -> StackWeights:
    """Fold all that a layer adds to its product into one bias. Speakers are [streams, G]."""
    count, taps_by_channels, _ = weights.gates.shape.as_list()

    def each(stack: Tensor | None) -> list[Tensor | None]:
        return [None] * count if stack is None else tf.unstack(stack)

    with tf.name_scope("biases"):
        shared = None
        if weights.dense_biases is not None:
            # The residuals go without their biases, which matter only to later layers' gates.
            so_far = tf.cumsum(weights.dense_biases, exclusive=True)
            window = tf.concat([so_far] * (taps_by_channels // int(so_far.shape[1])), axis=1)
            through_gates = tf.matmul(window[:, None], weights.gates)
            shared = weights.gate_biases + tf.reshape(through_gates, [count, -1])
        if speaker_vectors is None:
            biases = each(shared)
        else:
            flat = None if shared is None else tf.reshape(shared, [-1])
            biases = tf.split(affine(speaker_vectors, weights.speaker_gates, flat), count, axis=1)
        if frames is None:
            biases = [precision.as_activation(bias) for bias in biases]
        else:  # Projected once a frame, and only then spread over its samples.
            biases = [affine(frames.hidden, *own) for own in zip(each(weights.frame_gates), biases)]
    narrow = precision.as_activation
    return StackWeights(narrow(weights.gates), narrow(weights.dense), biases)


def postprocess(
    params: ModelParams, weights: Weights, outputs: Tensor, precision: Precision = FLOAT32
) -> Tensor:
    """Return the head's inputs in float32, from all layers' outputs side by side."""
    with tf.name_scope("skip"):
        bias = None if weights.skip_biases is None else tf.reduce_sum(weights.skip_biases, axis=0)
        skips = precision.affine(outputs, weights.skip, bias)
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
    shortcuts: Shortcuts = NO_SHORTCUTS,
    targets: Tensor | None = None,
) -> Tensor:
    """Return a row of logits for each input that has a whole receptive field behind it.

    Given a number of `targets`, there are that many for each stream. The inputs may then be fewer,
    if they begin with silence: that is taken to go on for ever.
    """
    precision = shortcuts.precision
    short_context = targets is not None
    span = params.input_width - 1
    with tf.name_scope("input"):
        moments = tf.shape(inputs)[0] // streams
        if targets is None:
            targets = moments - params.receptive_field + 1
        else:
            wanted = tf.minimum(moments + span, targets + params.receptive_field - 1)
            inputs = extended_back(inputs, wanted - moments, streams)
        taps = shifted_rows(inputs, params.input_width, streams)
    residual = precision.as_activation(causal_layer(params, weights, taps))
    stack = stack_weights_for(weights, speaker_vectors, frames, precision)
    frame_rows = None if frames is None else frames.rows[span * streams :]
    if shortcuts.fuses and can_fuse(params):
        outputs = fused_stack(
            params, stack, residual, targets, streams, frame_rows, shortcuts.keeps
        )
    else:
        outputs = dilated_stack(
            params, stack, residual, targets, streams, frame_rows, short_context
        )
    return postprocess(params, weights, outputs, precision)
