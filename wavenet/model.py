"""`WaveNetModel`: the variables, and the graphs that train and query them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple, Sequence, TypeVar

from wavenet.config import checks
from wavenet.config.architecture import (
    EMBEDDING,
    SCOPE,
    STATISTICS,
    Architecture,
    Shape,
    is_bias,
    readable_name,
    xavier_limit,
)
from wavenet.config.params import ModelParams, receptive_field
from wavenet.config.settings import known_settings
from wavenet.data.example import Example
from wavenet.errors import InputError
from wavenet.network import heads, incremental, layers
from wavenet.network.heads import float_codes, mu_law_decode
from wavenet.network.layers import NO_SHORTCUTS, Shortcuts
from wavenet.network.rows import deinterleave, interleave, time_indices
from wavenet.network.weights import Weights, stack_weights
from wavenet.system.tf_compat import Tensor, tf

_optional_size = checks.whole(0, 2**31 - 1).optional

Model = TypeVar("Model", bound="WaveNetModel")


class FrameTensors(NamedTuple):
    """The `values` and `offset` of `Frames`, for each stream."""

    values: Tensor  # [streams, frames, channels]
    offsets: Tensor  # [streams]


class SummedLoss(NamedTuple):
    nats: Tensor  # Over the real targets.
    weight: Tensor  # What to divide by for a mean: the number of those targets.
    auxiliary: Tensor = 0.0  # A sum that training lowers too, but that is no likelihood.


class WaveNetModel:
    """A dilated causal network that predicts the next sample of a waveform.

    With `global_condition_channels` it is conditioned: on speaker ids, given a cardinality, and
    otherwise on a dense vector. `more_params` are any of the other keys of a parameter file.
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
            self._create_variables()
        if histograms:
            with tf.name_scope("histograms"):
                for name, variable in self.named_variables.items():
                    # Given the variable itself, TensorBoard cannot colour the graph by time.
                    tf.summary.histogram(readable_name(name), variable.read_value())

    @classmethod
    def from_architecture(
        cls: type[Model], architecture: Architecture, batch_size: int = 1, histograms: bool = False
    ) -> Model:
        return cls(
            batch_size,
            histograms=histograms,
            global_condition_channels=architecture.gc_channels,
            global_condition_cardinality=architecture.gc_cardinality,
            **asdict(architecture.params),
        )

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
            padded_frames = None if frames is None else self._with_neighbours(frames)
            losses = self.sample_losses(
                audio, global_condition_batch, lengths, self.batch_size, padded_frames
            )
            targets = tf.size(losses) if lengths is None else tf.reduce_sum(lengths)
            loss = tf.reduce_sum(losses) / tf.cast(targets, tf.float32)
            tf.summary.scalar("loss", loss)
            if l2_regularization_strength is None:
                return loss
            l2_loss = self.l2_loss()
            total = loss + l2_regularization_strength * l2_loss
            tf.summary.scalar("l2_loss", l2_loss)
            tf.summary.scalar("total_loss", total)
            return total

    def piece_losses(self, piece: Example, weights: Weights, shortcuts: Shortcuts) -> Tensor:
        """Return nats for each of the piece's targets, in their shape."""
        logits = self.piece_logits(piece, weights, shortcuts)
        return self._losses(logits, piece.targets, count_streams(piece))

    def piece_logits(self, piece: Example, weights: Weights, shortcuts: Shortcuts) -> Tensor:
        """Return the head's inputs for each of the piece's targets, as interleaved rows."""
        return self._logits(
            weights,
            self._inputs_from_audio(piece.inputs),
            piece.speaker if self.global_condition_channels else None,
            count_streams(piece),
            FrameTensors(piece.frames, piece.frame_offset) if self.params.has_frames else None,
            shortcuts,
            tf.shape(piece.targets)[1] if shortcuts.short_context else None,
        )

    @staticmethod
    def sum_losses(losses: Tensor, lengths: Tensor) -> SummedLoss:
        """Add up losses of [streams, time], without the padding after each stream's length."""
        with tf.name_scope("cross_entropy"):
            is_real = _real_targets(losses, lengths)
            return SummedLoss(nats=tf.reduce_sum(losses * is_real), weight=tf.reduce_sum(is_real))

    def sample_losses(
        self,
        audio: Tensor,
        condition: Tensor | None,
        lengths: Tensor | None,
        streams: Tensor,
        frames: FrameTensors | None = None,
    ) -> Tensor:
        """Return nats for each target of `audio`, [streams, time], and 0 past each length."""
        if self.params.step_shape:
            raise InputError("a model that predicts frames takes no audio. Use wavenet.train.")
        inputs = self._inputs_from_audio(audio[:, :-1])
        logits = self._logits(self.weights(), inputs, condition, streams, frames)
        losses = self._losses(logits, audio[:, self.receptive_field :], streams)
        return losses if lengths is None else losses * _real_targets(losses, lengths)

    def l2_loss(self) -> Tensor:
        """Return half the sum of the weights' squares, without the biases."""
        variables = self.named_variables.values()
        return tf.add_n([tf.nn.l2_loss(each) for each in variables if not is_bias(each.shape)])

    def predict_proba(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """Return the probabilities of the code that follows `waveform`, or a batch's last."""
        with tf.name_scope(name):
            inputs = self._inputs_from_codes(waveform)
            return _probabilities(self.next_logits(inputs, global_condition))

    def predict_proba_incremental(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """Return what `predict_proba` does, from the newest code alone.

        Run `init_ops` first, and `push_ops` along with each step that should be remembered.
        """
        with tf.name_scope(name):
            streams = self.batch_size
            weights = self.weights()
            step = incremental.build_step(
                self.params,
                weights,
                newest=self._inputs_from_codes(tf.reshape(waveform, [streams, -1])[:, -1]),
                silence=self._inputs_from_audio(tf.zeros([streams])),
                speaker_vectors=self._speaker_vectors(weights, global_condition, streams),
                streams=streams,
            )
            self.init_ops = step.init_ops
            self.push_ops = step.push_ops
            return _probabilities(step.logits[-1])

    def next_logits(
        self, inputs: Tensor, condition: Tensor | None = None, frames: FrameTensors | None = None
    ) -> Tensor:
        """Return the prediction after codes (amplitudes, with scalar input) that follow silence.

        `frames` are those of the receptive field and the sample after it.
        """
        inputs = tf.reshape(tf.cast(inputs, tf.float32), [self.batch_size, -1])
        silence = self._inputs_from_audio(tf.zeros([self.batch_size, self.receptive_field]))
        window = tf.concat([silence, inputs], axis=1)[:, -self.receptive_field :]
        weights = self.weights()
        return self._logits(weights, window, condition, self.batch_size, frames)[-1]

    def frame_placeholders(self) -> FrameTensors | None:
        if not self.params.has_frames:
            return None
        return FrameTensors(
            values=tf.placeholder(tf.float32, [None, None, self.params.frame_inputs], "frames"),
            offsets=tf.placeholder(tf.int32, [None], "offsets"),
        )

    def weights(self) -> Weights:
        return stack_weights(self.variables)

    def _create_variables(self) -> None:
        self.variables = self.architecture.nested(self._create_variable)

    def _create_variable(self, name: str, shape: Shape) -> Tensor:
        name_in_scope = name[len(SCOPE) + 1 :]  # A script's own `Saver` finds it by this name.
        with tf.name_scope(f"initial/{name_in_scope}"):
            if is_bias(shape):
                initial = tf.zeros(shape)
            elif name == EMBEDDING and shape[0] == shape[1]:
                initial = tf.eye(shape[0])
            else:
                initial = tf.random.uniform(shape, -xavier_limit(shape), xavier_limit(shape))
        is_learnt = name not in STATISTICS
        self.named_variables[name] = tf.Variable(initial, trainable=is_learnt, name=name_in_scope)
        return self.named_variables[name]

    def _losses(self, logits: Tensor, targets: Tensor, streams: Tensor) -> Tensor:
        """Return nats in the shape of `targets`, which are values, not codes."""
        with tf.name_scope("cross_entropy"):
            return deinterleave(heads.losses(logits, interleave(targets), self.params), streams)

    def _logits(
        self,
        weights: Weights,
        inputs: Tensor,
        global_condition: Tensor | None,
        streams: Tensor,
        frames: FrameTensors | None,
        shortcuts: Shortcuts = NO_SHORTCUTS,
        targets: Tensor | None = None,
    ) -> Tensor:
        """Map `inputs` of [streams, time] to interleaved rows of logits."""
        if self.params.has_frames != (frames is not None):
            raise InputError('give frames if, and only if, the model has a "local_condition".')
        by_frame = None
        if frames is not None:
            values, offsets = frames
            times = time_indices(inputs)
            by_frame = layers.frame_condition(self.params, weights, values, offsets, times)
        with tf.name_scope("interleave"):
            rows = interleave(inputs)
        vectors = self._speaker_vectors(weights, global_condition, streams)
        return layers.logits(
            self.params, weights, rows, vectors, streams, by_frame, shortcuts, targets
        )

    def _speaker_vectors(
        self, weights: Weights, global_condition: Tensor | None, streams: Tensor
    ) -> Tensor | None:
        """Return [streams, channels], from ids or vectors. One alone serves every stream."""
        channels = self.global_condition_channels
        if global_condition is None:
            return None
        if not channels:
            raise InputError("this model has no global_condition_channels, so give no condition.")
        with tf.name_scope("condition"):
            if self.global_condition_cardinality:
                ids = tf.reshape(tf.cast(global_condition, tf.int64), [-1])
                vectors = tf.gather(weights.speaker_table, ids)
            else:
                vectors = tf.cast(global_condition, tf.float32)
                width = vectors.shape.as_list()[-1] if vectors.shape.ndims else None
                if width not in (None, channels):
                    raise InputError(f"the condition has {width} channels, not {channels}.")
                vectors = tf.reshape(vectors, [-1, channels])
            return tf.reshape(tf.broadcast_to(vectors, [streams, channels]), [-1, channels])

    def _inputs_from_codes(self, codes: Tensor) -> Tensor:
        if self.params.head.is_continuous or self.params.has_frames:
            raise InputError("only a softmax model without frames takes codes. Use wavenet.load.")
        codes = tf.cast(tf.cast(codes, tf.int32), tf.float32)
        return mu_law_decode(codes, self.quantization_channels) if self.scalar_input else codes

    def _inputs_from_audio(self, audio: Tensor) -> Tensor:
        return audio if self.scalar_input else float_codes(audio, self.quantization_channels)

    def _with_neighbours(self, frames: Tensor) -> FrameTensors:
        """Repeat the first and the last frame, for the convolution over frames."""
        shape = [self.batch_size, -1, self.params.frame_inputs]
        frames = tf.reshape(tf.cast(frames, tf.float32), shape)
        before = [frames[:, :1]] * self.params.frame_neighbours
        after = [frames[:, -1:]] * self.params.frame_neighbours
        padded = tf.concat([*before, frames, *after], axis=1)
        return FrameTensors(padded, offsets=tf.zeros([self.batch_size], tf.int32))


def count_streams(piece: Example) -> Tensor:
    return piece.inputs.shape.as_list()[0] or tf.shape(piece.inputs)[0]


def _real_targets(losses: Tensor, lengths: Tensor) -> Tensor:
    """Return [streams, time]: 1 up to each stream's length, and 0 in its padding."""
    lengths = tf.reshape(tf.cast(lengths, tf.int64), [-1, 1])
    return tf.cast(time_indices(losses) < lengths, tf.float32)


def _probabilities(logits: Tensor) -> Tensor:
    # In float64, so that the sum is close enough to 1 for `np.random.choice`.
    return tf.cast(tf.nn.softmax(tf.cast(logits, tf.float64)), tf.float32)
