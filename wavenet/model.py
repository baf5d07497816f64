"""`WaveNetModel`: the classic class, as a facade over `Network` with classic variables."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Sequence

import numpy as np

from wavenet.config import checks
from wavenet.config.architecture import (
    SCOPE,
    STATISTICS,
    Architecture,
    Shape,
    Variant,
    is_bias,
    readable_name,
)
from wavenet.config.params import ModelParams
from wavenet.config.settings import known_settings
from wavenet.config.stack import receptive_field
from wavenet.data.example import Example
from wavenet.errors import InputError
from wavenet.network.choice import changed_network, network_name
from wavenet.network.heads import mu_law_decode
from wavenet.network.passes import (
    WholePass,
    find_extra_weights,
    moment_outputs,
    network_inputs,
    speaker_vectors,
)
from wavenet.network.rows import MomentRows, local_variable
from wavenet.network.weights import merge_weights
from wavenet.system.tf_compat import Tensor, tf

_optional_size = checks.whole(0, 2**31 - 1).optional


class WaveNetModel:
    """A dilated causal network that predicts the next sample of a waveform.

    With `global_condition_channels` it is conditioned: on speaker ids, given a cardinality, and
    otherwise on a dense vector. `network` is a subclass of `Network`, and `more_params` are any of
    the other keys of a parameter file.
    """

    def __init__(
        self,
        batch_size: int,
        dilations: Sequence[int],
        filter_width: int,
        residual_channels: int,
        dilation_channels: int,
        skip_channels: int,
        quantization_channels: int = 256,
        use_biases: bool = False,
        scalar_input: bool = False,
        initial_filter_width: int = 32,
        histograms: bool = False,
        global_condition_channels: int | None = None,
        global_condition_cardinality: int | None = None,
        network: type | str | None = None,
        **more_params: Any,
    ) -> None:
        self.params = ModelParams(
            dilations=dilations,  # type: ignore[arg-type]
            filter_width=filter_width,
            residual_channels=residual_channels,
            dilation_channels=dilation_channels,
            skip_channels=skip_channels,
            quantization_channels=quantization_channels,
            use_biases=use_biases,
            scalar_input=scalar_input,
            initial_filter_width=initial_filter_width,
            **known_settings(ModelParams, more_params, noun="parameter"),
        )
        self.architecture = Architecture(
            self.params,
            gc_channels=_optional_size(global_condition_channels, "global_condition_channels"),
            gc_cardinality=_optional_size(
                global_condition_cardinality, "global_condition_cardinality"
            ),
        )
        network_class = changed_network(network)
        if network_class is not None:
            variant = Variant(network_name(network_class), network=network_class)
            weights = find_extra_weights(replace(self.architecture, variant=variant))
            variant = replace(variant, weights=weights)
            self.architecture = replace(self.architecture, variant=variant)

        # Classic scripts read these, and set `batch_size` to 1 before they generate.
        self.batch_size = batch_size
        self.dilations = dilations
        self.filter_width = filter_width
        self.residual_channels = residual_channels
        self.dilation_channels = dilation_channels
        self.skip_channels = skip_channels
        self.quantization_channels = quantization_channels
        self.use_biases = use_biases
        self.scalar_input = scalar_input
        self.initial_filter_width = initial_filter_width
        self.histograms = histograms
        self.global_condition_channels = global_condition_channels
        self.global_condition_cardinality = global_condition_cardinality
        self.receptive_field = self.params.receptive_field
        self.init_ops: list[Tensor] = []
        self.push_ops: list[Tensor] = []

        # By their names in a checkpoint, whatever TensorFlow calls them in a shared graph.
        self.named_variables: dict[str, Tensor] = {}
        with tf.name_scope(SCOPE):
            self.variables = self.architecture.nested(self._create_variable)
        if histograms:
            with tf.name_scope("histograms"):
                for name, variable in self.named_variables.items():
                    # Given the variable itself, TensorBoard cannot colour the graph by time.
                    tf.summary.histogram(readable_name(name), variable.read_value())

    @staticmethod
    def calculate_receptive_field(
        filter_width: int, dilations: Sequence[int], scalar_input: bool, initial_filter_width: int
    ) -> int:
        return receptive_field(filter_width, dilations, scalar_input, initial_filter_width)

    def loss(
        self,
        input_batch: Tensor,
        global_condition_batch: Tensor | None = None,
        l2_regularization_strength: float | None = None,
        name: str = SCOPE,
        lengths: Tensor | None = None,
        frames: Tensor | None = None,
    ) -> Tensor:
        """Return mean nats over the targets, `audio[receptive_field:]`, plus the L2 term.

        `lengths` counts each clip's real targets, so that the padding after them is left out.
        `frames` is [batch, frames, channels], of which sample i of the audio has frame i // hop.
        """
        with tf.name_scope(name):
            audio = tf.reshape(tf.cast(input_batch, tf.float32), [self.batch_size, -1])
            piece = self._piece(audio, global_condition_batch, lengths, frames)
            seed = tf.random.uniform([2], maxval=2**30, dtype=tf.int32)
            weights = merge_weights(self.variables)
            summed = WholePass(self.architecture, weights, piece, seed=seed).summed_loss()

            loss = summed.nats / summed.targets
            tf.summary.scalar("loss", loss)
            for added_name, added in summed.added.items():
                tf.summary.scalar(added_name, added / summed.targets)
                loss += added / summed.targets
            if l2_regularization_strength is None:
                return loss

            matrices = [each for each in self.named_variables.values() if not is_bias(each.shape)]
            l2_loss = tf.add_n(list(map(tf.nn.l2_loss, matrices)))
            total = loss + l2_regularization_strength * l2_loss
            tf.summary.scalar("l2_loss", l2_loss)
            tf.summary.scalar("total_loss", total)
            return total

    def predict_proba(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """Return the probabilities of the code that follows `waveform`, or a batch's last."""
        with tf.name_scope(name):
            # Silence comes before the codes, and a stand-in for the target after them.
            audio = tf.pad(self._decoded(waveform), [(0, 0), (self.receptive_field, 1)])
            piece = self._piece(audio[:, -self.receptive_field - 1 :], global_condition)
            whole = WholePass(self.architecture, merge_weights(self.variables), piece)
            return _probabilities(whole.outputs[-1])

    def predict_proba_incremental(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """Return what `predict_proba` does, from the newest code alone.

        Run `init_ops` first, and `push_ops` along with each step that should be remembered.
        """
        with tf.name_scope(name):
            weights = merge_weights(self.variables)
            speaker = speaker_vectors(weights, self._speakers(global_condition))
            clock = local_variable(np.zeros((), np.int64), "time")
            rings: list[Tensor] = []

            def outputs_at(time: Tensor, audio: Tensor) -> Tensor:
                rows = MomentRows(self.batch_size, time, rings)
                newest = network_inputs(self.params, weights, audio)
                return moment_outputs(self.architecture, weights, rows, newest, speaker)

            # Scripts run `init_ops` before they restore the weights, and feed those ops no
            # speaker. So each step works out the activations of silence for itself.
            of_silence = outputs_at(tf.constant(-1, tf.int64), tf.zeros([self.batch_size]))
            with tf.control_dependencies([of_silence]):
                outputs = outputs_at(clock.read_value(), self._decoded(waveform)[:, -1])
            with tf.control_dependencies([outputs]):
                self.push_ops = [clock.assign_add(1, read_value=False)]
            self.init_ops = [each.initializer for each in (clock, *rings)]
            return _probabilities(outputs[-1])

    def _create_variable(self, name: str, shape: Shape) -> Tensor:
        name_in_scope = name[len(SCOPE) + 1 :]  # A script's own `Saver` finds it by this name.
        with tf.name_scope(f"initial/{name_in_scope}"):
            uniform = partial(tf.random.uniform, minval=-1, maxval=1)
            initial = tf.convert_to_tensor(self.architecture.first_value(name, shape, uniform))
        is_learnt = name not in STATISTICS
        self.named_variables[name] = tf.Variable(initial, trainable=is_learnt, name=name_in_scope)
        return self.named_variables[name]

    def _piece(
        self,
        audio: Tensor,
        condition: Tensor | None,
        lengths: Tensor | None = None,
        frames: Tensor | None = None,
    ) -> Example:
        """Return the piece whose targets are what follows the receptive field of `audio`."""
        if self.params.sample_shape:
            raise InputError("a model that predicts frames takes no audio. Use wavenet.train.")
        if self.params.has_frames != (frames is not None):
            raise InputError('give frames if, and only if, the model has a "local_condition".')
        targets = audio[:, self.receptive_field :]
        lengths = tf.shape(targets)[1] if lengths is None else tf.reshape(lengths, [-1])
        return Example(
            inputs=audio[:, :-1],
            targets=targets,
            length=tf.broadcast_to(lengths, [self.batch_size]),
            speaker=self._speakers(condition),
            frames=None if frames is None else self._with_neighbours(frames),
            frame_offset=0,
        )

    def _speakers(self, condition: Tensor | None) -> Tensor | None:
        """Return an id or a vector for each stream. One alone serves every stream."""
        channels = self.global_condition_channels
        if condition is None:
            return None
        if not channels:
            raise InputError("this model has no global_condition_channels, so give no condition.")
        if self.global_condition_cardinality:
            ids = tf.reshape(tf.cast(condition, tf.int64), [-1])
            return ids + tf.zeros([self.batch_size], tf.int64)
        vectors = tf.cast(condition, tf.float32)
        width = vectors.shape.as_list()[-1] if vectors.shape.ndims else None
        if width not in (None, channels):
            raise InputError(f"the condition has {width} channels, not {channels}.")
        return tf.reshape(vectors, [-1, channels]) + tf.zeros([self.batch_size, channels])

    def _decoded(self, codes: Tensor) -> Tensor:
        """Return the codes' audio, as [streams, time]."""
        if self.params.head.is_continuous or self.params.has_frames:
            raise InputError("only a softmax model without frames takes codes. Use wavenet.load.")
        codes = tf.reshape(tf.cast(codes, tf.int32), [self.batch_size, -1])
        return mu_law_decode(codes, self.quantization_channels)

    def _with_neighbours(self, frames: Tensor) -> Tensor:
        """Repeat the first and the last frame, for the convolution over frames."""
        shape = [self.batch_size, -1, self.params.frame_inputs]
        frames = tf.reshape(tf.cast(frames, tf.float32), shape)
        before = [frames[:, :1]] * self.params.frame_neighbours
        after = [frames[:, -1:]] * self.params.frame_neighbours
        return tf.concat([*before, frames, *after], axis=1)


def _probabilities(logits: Tensor) -> Tensor:
    # In float64, so that the sum is close enough to 1 for `np.random.choice`.
    return tf.cast(tf.nn.softmax(tf.cast(logits, tf.float64)), tf.float32)
