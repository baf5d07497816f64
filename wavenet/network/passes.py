"""Running a `Network`: over a whole piece for its loss and gradient, or for one moment."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from wavenet.config.architecture import Architecture, ExtraWeight
from wavenet.config.params import ModelParams
from wavenet.data.example import Example
from wavenet.data.reader import piece_placeholders
from wavenet.errors import InputError
from wavenet.network.fused_stack import fused_stack
from wavenet.network.heads import Standardisation, float_codes
from wavenet.network.network import Network
from wavenet.network.precision import FLOAT32, Precision
from wavenet.network.rows import MomentRows, WholeRows, interleave
from wavenet.network.weights import Merging, Weights
from wavenet.system.tf_compat import Tensor, tf


class Shortcuts(NamedTuple):
    """Ways for a pass to save work."""

    precision: Precision = FLOAT32
    # Inputs may be under a receptive field long, if they begin with a silent sample.
    short_context: bool = False
    fuses: bool = False  # `fused_stack` runs in place of `Network.dilated_stack`.
    keeps: Tensor = True  # False if `fused_stack` need not keep activations for a gradient.


NO_SHORTCUTS = Shortcuts()


class SummedLoss(NamedTuple):
    """Sums over a piece's real targets, so that the pieces of a step add up to the step."""

    nats: Tensor
    targets: Tensor  # How many there are.
    added: dict[str, Tensor]  # By the names that `Network.add_loss` was given.


class WholePass:
    """The network's outputs and losses for a piece. With a `seed`, it is a pass of training."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Weights,
        piece: Example,
        shortcuts: Shortcuts = NO_SHORTCUTS,
        seed: Tensor | None = None,
    ) -> None:
        params = architecture.params
        self._piece = piece
        with tf.name_scope("input"):
            streams = piece.inputs.shape.as_list()[0] or tf.shape(piece.inputs)[0]
            frame_rows = _frame_rows(params, piece) if params.has_frames else None
            rows = WholeRows(
                streams, tf.shape(piece.targets)[1], frame_rows, shortcuts.short_context
            )
            speaker = speaker_vectors(weights, piece.speaker)
            inputs = network_inputs(params, weights, interleave(piece.inputs))
            frames = _standardised_frames(weights, piece.frames)

        network_class: Any = architecture.network or Network
        network = network_class(params, weights, rows, speaker, shortcuts.precision, seed)
        if shortcuts.fuses:
            network.dilated_stack = partial(fused_stack, network, shortcuts.keeps)
        self.network, self.rows, self.is_training = network, rows, seed is not None
        self.outputs = network.forward(inputs, frames)
        width = self.outputs.shape.as_list()[-1]
        if width not in (None, params.head.width):
            raise InputError(
                f"the head gives {width} channels, and this model needs {params.head.width}."
            )

    def summed_loss(self) -> SummedLoss:
        """Add up the losses, without the padding after each stream's length. Call it once."""
        piece = self._piece
        with tf.name_scope("cross_entropy"):
            nats = self.network.loss(self.outputs, interleave(piece.targets))
            if nats.shape.ndims not in (None, 1):
                raise InputError(
                    f"loss must return a vector with a value for each row, not {nats.shape}."
                )
            is_real = _time_indices(piece.targets)[:, None] < tf.cast(piece.length, tf.int64)
            is_real = tf.reshape(tf.cast(is_real, tf.float32), [-1])
            added = sorted(self.network.added_losses.items())
            return SummedLoss(
                nats=tf.reduce_sum(nats * is_real),
                targets=tf.reduce_sum(is_real),
                added={name: tf.reduce_sum(values * is_real) for name, values in added},
            )


def gradients(loss: SummedLoss, weights: Weights, scale: Tensor | None = None) -> list[Tensor]:
    """Return the flat gradient of each weight. `scale` is float16's loss scale."""
    # The scale is of the mean loss, so that one scale suits pieces of any size.
    factor = None if scale is None else scale / loss.targets
    found = tf.gradients(
        sum(loss.added.values(), loss.nats),
        list(weights.values()),
        factor,
        aggregation_method=tf.AggregationMethod.EXPERIMENTAL_TREE,  # Its sums have a fixed order.
        unconnected_gradients="zero",
    )
    flat = [tf.reshape(gradient, [-1]) for gradient in found]
    return flat if factor is None else [tf.concat(flat, axis=0) / factor]


def moment_outputs(
    architecture: Architecture,
    weights: Weights,
    rows: MomentRows,
    newest: Tensor,
    speaker: Tensor | None,
    frames: Tensor | None = None,
) -> Tensor:
    """Return [streams, outputs], from each stream's `newest` input as `causal_layer` takes it.

    `frames` is [streams, frames, channels]: the present frame, between its neighbours.
    """
    network = (architecture.network or Network)(architecture.params, weights, rows, speaker)
    return network.forward(newest, _standardised_frames(weights, frames))


def find_extra_weights(architecture: Architecture) -> dict[str, ExtraWeight]:
    """Return the weights that a changed network asks for, in training or outside it."""
    found: dict[str, ExtraWeight] = {}
    with tf.Graph().as_default() as graph:
        shapes = Merging(architecture).layout.shapes
        weights = {name: tf.placeholder(tf.float32, shape) for name, shape in shapes.items()}
        piece = piece_placeholders(architecture.params)
        if architecture.gc_channels and not architecture.gc_cardinality:
            vectors = tf.placeholder(tf.float32, [None, architecture.gc_channels])
            piece = piece._replace(speaker=vectors)
        for seed in (tf.constant([0, 0]), None):
            whole = WholePass(architecture, weights, piece, seed=seed)
            whole.summed_loss()
            found.update(whole.network.extra_weights)
        if any(op.type.startswith("Var") for op in graph.get_operations()):
            raise InputError("a tf.Variable would not be trained or saved. Use self.weight.")
    return found


def network_inputs(params: ModelParams, weights: Weights, signal: Tensor) -> Tensor:
    """Turn rows of an example's inputs into what `Network.causal_layer` takes."""
    if params.sample_shape:
        frames, is_real = tf.split(signal, [params.target_channels, 1], axis=1)
        return Standardisation(weights).scores(frames) * is_real
    if params.scalar_input:
        return signal[:, None]
    return float_codes(signal, params.quantization_channels)


def speaker_vectors(weights: Weights, speakers: Tensor | None) -> Tensor | None:
    """Return [streams, channels], from ids if the model has a table, and else from vectors."""
    if speakers is None or "speaker_gates" not in weights:
        return None
    table = weights.get("speaker_table")
    return speakers if table is None else tf.gather(table, speakers)


def _standardised_frames(weights: Weights, frames: Tensor) -> Tensor | None:
    """Turn [streams, frames, channels] into rows of standard scores, if the model has frames."""
    if "frame_mean" not in weights:
        return None
    scores = (frames - weights["frame_mean"]) * tf.exp(-weights["frame_log_deviation"])
    return interleave(tf.stop_gradient(scores))


def _frame_rows(params: ModelParams, piece: Example) -> Tensor:
    """Return each input's row of the convolved frames: that of the sample that follows it."""
    streams, frames = (tf.shape(piece.frames)[axis] for axis in (0, 1))
    following = _time_indices(piece.inputs)[:, None] + 1 + tf.cast(piece.frame_offset, tf.int64)
    last = tf.cast(frames - params.lc_filter_width, tf.int64)
    frame = tf.minimum(tf.maximum(following // params.condition_hop, 0), last)
    rows = frame * tf.cast(streams, tf.int64) + tf.cast(tf.range(streams), tf.int64)
    return tf.reshape(rows, [-1])


def _time_indices(value: Tensor) -> Tensor:
    """Return 0, 1, 2, ... along the time of [streams, time], in int64, which stays on a GPU."""
    return tf.cast(tf.range(tf.shape(value)[1]), tf.int64)
