"""The network one sample at a time, with its recent activations kept in the graph."""

from __future__ import annotations

from typing import Callable, List, NamedTuple

from wavenet.config.params import ModelParams
from wavenet.network import layers
from wavenet.network.stack import gated_unit
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf

# From (input, number of taps, dilation) to the input as each tap sees it, oldest first.
Taps = Callable[[Tensor, int, int], List[Tensor]]


class IncrementalStep(NamedTuple):
    logits: Tensor
    init_ops: list[Tensor]
    push_ops: list[Tensor]


def _state(initial: Tensor, name: str) -> Tensor:
    # Local, so that a Saver of the global variables still fits a checkpoint.
    local = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(initial, trainable=False, collections=local, name=name, use_resource=True)


def build_step(
    params: ModelParams,
    weights: Weights,
    newest: Tensor,
    silence: Tensor,
    speaker_vectors: Tensor | None,
    streams: int,
) -> IncrementalStep:
    """Build one step. `newest` and `silence` are network inputs, one for each stream.

    Scripts run the init ops before restoring weights and without feeding a speaker, so those cannot
    compute the activations of silence. They only mark the state as fresh, and a fresh step reads
    these activations in its place.
    """
    stack = layers.stack_weights_for(weights, speaker_vectors)
    each_layer = list(
        zip(params.dilations, stack.gates_by_tap(), stack.biases, tf.unstack(stack.dense))
    )

    def layer_outputs(inputs: Tensor, get_taps: Taps) -> Tensor:
        residual = layers.causal_layer(params, weights, get_taps(inputs, params.input_width, 1))
        outputs = []
        for dilation, gates, bias, dense in each_layer:
            taps = get_taps(residual, params.filter_width, dilation)
            outputs.append(tf.multiply(*gated_unit(taps, gates, bias)))
            residual += tf.matmul(outputs[-1], dense)
        return tf.concat(outputs, axis=1)

    silent_inputs = []

    def constant_taps(value: Tensor, taps: int, _dilation: int) -> list[Tensor]:
        silent_inputs.append(value)
        return [value] * taps

    with tf.name_scope("silence"):
        layer_outputs(silence, constant_taps)

    fresh = _state(True, "fresh")
    is_fresh = fresh.read_value()
    updates = [(fresh, False)]

    def remembered_taps(value: Tensor, taps: int, dilation: int) -> list[Tensor]:
        silent = silent_inputs.pop(0)
        span = (taps - 1) * dilation
        if not span:
            return [value]
        channels = [params.residual_channels] if len(value.shape) == 2 else []
        history = _state(tf.zeros([span, streams, *channels], value.dtype), "history")
        past = tf.where_v2(is_fresh, silent, history.read_value())
        updates.append((history, tf.concat([past[1:], value[None]], axis=0)))
        return [past[tap * dilation] for tap in range(taps - 1)] + [value]

    logits = layers.postprocess(params, weights, layer_outputs(newest, remembered_taps))
    with tf.control_dependencies([logits]):
        push_ops = [state.assign(value, read_value=False) for state, value in updates]
    return IncrementalStep(logits, [state.initializer for state, _ in updates], push_ops)
