"""`WaveNetModel`: the variables, and the graphs that train and query them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Sequence, Tuple

from wavenet import ops
from wavenet.errors import InputError
from wavenet.graph import heads, incremental, network
from wavenet.runtime.tf_compat import Tensor, tf
from wavenet.spec import params as config
from wavenet.spec.architecture import (
    EMBEDDING,
    FRAME_LOG_DEVIATION,
    FRAME_MEAN,
    SCOPE,
    Architecture,
    Shape,
    is_bias,
    xavier_limit,
)

FrameTensors = Tuple[Tensor, Tensor]  # The `values` and `offset` of `Frames`, for each stream.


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
        self._params = config.ModelParams(
            dilations=tuple(int(dilation) for dilation in dilations),
            **{key: getattr(self, key) for key in _SHAPE_KEYS},
            **more_params,
        )
        self.receptive_field = self._params.receptive_field
        self.init_ops: list[Tensor] = []
        self.push_ops: list[Tensor] = []

        # By their names in a checkpoint, whatever TensorFlow calls them in a shared graph.
        self.named_variables: dict[str, Tensor] = {}
        self.architecture = Architecture(
            self._params, global_condition_channels, global_condition_cardinality
        )
        with tf.name_scope(SCOPE):
            self.variables = self.architecture.nested(self._create_variable)
        if histograms:
            with tf.name_scope("histograms"):
                for name, variable in self.named_variables.items():
                    # Given the variable itself, TensorBoard cannot colour the graph by time.
                    tf.summary.histogram(name[len(SCOPE) + 1 :], variable.read_value())

    @classmethod
    def from_architecture(
        cls, architecture: Architecture, batch_size: int = 1, histograms: bool = False
    ) -> WaveNetModel:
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
        return config.receptive_field(filter_width, dilations, scalar_input, initial_filter_width)

    def _create_variable(self, name: str, shape: Shape) -> Tensor:
        name_in_scope = name[len(SCOPE) + 1 :]
        with tf.name_scope(f"initial/{name_in_scope}"):
            if is_bias(shape):
                initial = tf.zeros(shape)
            elif name == EMBEDDING and shape[0] == shape[1]:
                initial = tf.eye(shape[0])
            else:
                initial = tf.random.uniform(shape, -xavier_limit(shape), xavier_limit(shape))
        is_learnt = name not in (FRAME_MEAN, FRAME_LOG_DEVIATION)
        self.named_variables[name] = tf.Variable(initial, trainable=is_learnt, name=name_in_scope)
        return self.named_variables[name]

    def _condition(self, given: Tensor | None, streams: Tensor) -> Tensor | None:
        """[streams, channels], from ids or vectors. One alone serves every stream."""
        channels = self.global_condition_channels
        if given is None:
            return None
        if not channels:
            raise InputError("this model has no global_condition_channels, so give no condition.")
        with tf.name_scope("condition"):
            if self.global_condition_cardinality:
                ids = tf.reshape(tf.cast(given, tf.int32), [-1])
                vectors = tf.gather(self.variables["embeddings"]["gc_embedding"], ids)
            else:
                vectors = tf.cast(given, tf.float32)
                width = vectors.shape.as_list()[-1] if vectors.shape.ndims else None
                if width not in (None, channels):
                    raise InputError(f"the condition has {width} channels, not {channels}.")
                vectors = tf.reshape(vectors, [-1, channels])
            return tf.reshape(tf.broadcast_to(vectors, [streams, channels]), [-1, channels])

    def _inputs_from_codes(self, codes: Tensor) -> Tensor:
        if self._params.output != "softmax" or self._params.has_frames:
            raise InputError("only a softmax model without frames takes codes. Use wavenet.load.")
        codes = tf.cast(codes, tf.int32)
        return ops.mu_law_decode(codes, self.quantization_channels) if self.scalar_input else codes

    def _inputs_from_audio(self, audio: Tensor) -> Tensor:
        return audio if self.scalar_input else ops.mu_law_encode(audio, self.quantization_channels)

    def frame_placeholders(self) -> FrameTensors | None:
        if not self._params.has_frames:
            return None
        values = tf.placeholder(tf.float32, [None, None, self._params.frame_inputs], "frames")
        return values, tf.placeholder(tf.int32, [None], "offsets")

    def _with_neighbours(self, frames: Tensor) -> FrameTensors:
        shape, side = (
            [self.batch_size, -1, self._params.frame_inputs],
            self._params.lc_filter_width // 2,
        )
        frames = tf.reshape(tf.cast(frames, tf.float32), shape)
        padded = tf.concat([*[frames[:, :1]] * side, frames, *[frames[:, -1:]] * side], axis=1)
        return padded, tf.zeros([self.batch_size], tf.int32)

    def _logits(
        self, inputs: Tensor, condition: Tensor | None, streams: Tensor, frames: FrameTensors | None
    ) -> Tensor:
        """From [streams, time] to the network's interleaved rows, and through it."""
        params, weights, local = self._params, self.variables, None
        if params.has_frames != (frames is not None):
            raise InputError('give frames if, and only if, the model has a "local_condition".')
        if frames is not None:
            local = network.local_condition(params, weights, *frames, tf.shape(inputs)[1])
        with tf.name_scope("interleave"):
            rows = tf.reshape(tf.transpose(inputs), [-1])
        vectors = self._condition(condition, streams)
        return network.logits(params, weights, rows, vectors, streams, local)

    def sample_losses(
        self,
        audio: Tensor,
        condition: Tensor | None,
        lengths: Tensor | None,
        streams: Tensor,
        frames: FrameTensors | None = None,
    ) -> Tensor:
        """Nats for each target of `audio`, [streams, time]; zero past each stream's length."""
        logits = self._logits(self._inputs_from_audio(audio[:, :-1]), condition, streams, frames)
        with tf.name_scope("cross_entropy"):
            targets = tf.reshape(tf.transpose(audio[:, self.receptive_field :]), [-1])
            losses = heads.losses(logits, targets, self._params)
            losses = tf.transpose(tf.reshape(losses, [-1, streams]))
            if lengths is None:
                return losses
            return losses * tf.sequence_mask(lengths, tf.shape(losses)[1], tf.float32)

    def l2_loss(self) -> Tensor:
        weights = [v for v in self.named_variables.values() if not is_bias(v.shape)]
        return tf.add_n([tf.nn.l2_loss(weight) for weight in weights])

    def loss(
        self,
        input_batch: Tensor,
        global_condition_batch: Tensor | None = None,
        l2_regularization_strength: float | None = None,
        name: str = SCOPE,
        lengths: Tensor | None = None,
        frames: Tensor | None = None,
    ) -> Tensor:
        """Mean nats over the targets, `audio[receptive_field:]`, plus the L2 term.

        `lengths` counts each clip's real targets, so that the padding after them is left out.
        `frames` is [batch, frames, channels], of which sample i of the audio has frame i // hop.
        """
        with tf.name_scope(name):
            audio = tf.reshape(tf.cast(input_batch, tf.float32), [self.batch_size, -1])
            local = None if frames is None else self._with_neighbours(frames)
            losses = self.sample_losses(
                audio, global_condition_batch, lengths, self.batch_size, local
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

    def next_logits(
        self, inputs: Tensor, condition: Tensor | None = None, frames: FrameTensors | None = None
    ) -> Tensor:
        """The prediction after codes (amplitudes, with scalar input) that follow silence.

        `frames` are those of the receptive field and the sample after it.
        """
        inputs = tf.reshape(inputs, [self.batch_size, -1])
        silence = self._inputs_from_audio(tf.zeros([self.batch_size, self.receptive_field]))
        window = tf.concat([silence, inputs], axis=1)[:, -self.receptive_field :]
        return self._logits(window, condition, self.batch_size, frames)[-1]

    def predict_proba(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """Probabilities of the code after the integer codes of `waveform` (a batch's last)."""
        with tf.name_scope(name):
            inputs = self._inputs_from_codes(waveform)
            return _probabilities(self.next_logits(inputs, global_condition))

    def predict_proba_incremental(
        self, waveform: Tensor, global_condition: Tensor | None = None, name: str = SCOPE
    ) -> Tensor:
        """As `predict_proba`, from the newest code alone.

        Run `init_ops` first, and `push_ops` along with each step that should be remembered.
        """
        with tf.name_scope(name):
            streams = self.batch_size
            step = incremental.build_step(
                self._params,
                self.variables,
                self._inputs_from_codes(tf.reshape(waveform, [streams, -1])[:, -1]),
                self._inputs_from_audio(tf.zeros([streams])),
                self._condition(global_condition, streams),
                streams,
            )
            self.init_ops, self.push_ops = step.init_ops, step.push_ops
            return _probabilities(step.logits[-1])


_SHAPE_KEYS = (
    *("filter_width", "residual_channels", "dilation_channels", "skip_channels"),
    *("quantization_channels", "use_biases", "scalar_input", "initial_filter_width"),
)


def _probabilities(logits: Tensor) -> Tensor:
    # In float64, so that the sum is close enough to 1 for `np.random.choice`.
    return tf.cast(tf.nn.softmax(tf.cast(logits, tf.float64)), tf.float32)
