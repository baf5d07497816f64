"""The network one sample at a time, with its recent activations kept in the graph."""

from __future__ import annotations

from typing import NamedTuple

from wavenet.config.params import ModelParams
from wavenet.network import layers
from wavenet.network.weights import Weights
from wavenet.system.tf_compat import Tensor, tf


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
    silent_inputs = []

    def constant_taps(value: Tensor, taps: int, _dilation: int) -> list[Tensor]:
        silent_inputs.append(value)
        return [value] * taps

    with tf.name_scope("silence"):
        layers.dilated_stack(params, weights, silence, speaker_vectors, constant_taps)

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

    outputs = layers.dilated_stack(params, weights, newest, speaker_vectors, remembered_taps)
    logits = layers.postprocess(params, weights, outputs)
    with tf.control_dependencies([logits]):
        push_ops = [state.assign(value, read_value=False) for state, value in updates]
    return IncrementalStep(logits, [state.initializer for state, _ in updates], push_ops)
