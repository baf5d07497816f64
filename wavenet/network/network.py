"""The WaveNet itself. Training, scoring and generation all compute what this file says.

Edit it, or subclass it as docs/changing-the-model.md shows. Every activation is [rows, channels],
where a row is one moment of one stream. Only `self.rows` may join different rows.
"""

from __future__ import annotations

from wavenet.network import heads
from wavenet.network.base import NetworkBase
from wavenet.network.flow import flow_losses
from wavenet.network.rows import affine, shifted_rows
from wavenet.network.weights import Layer
from wavenet.system.tf_compat import Tensor, tf


class Network(NetworkBase):
    """A stack of dilated causal convolutions, as in arXiv 1609.03499.

    R, D and S are the residual, dilation and skip channels, and L is the number of layers.
    """

    def forward(self, inputs: Tensor, frames: Tensor | None) -> Tensor:
        """Return a row of outputs for each target, from the inputs before that target."""
        with tf.name_scope("local_condition"):
            self.frames = None if frames is None else self.local_condition(frames)
        with tf.name_scope("causal_layer"):
            x = self.as_activation(self.causal_layer(inputs))
        with tf.name_scope("dilated_stack"):
            outputs = self.dilated_stack(x)
        with tf.name_scope("skip"):
            skips = self.skip_sum(outputs)
        with tf.name_scope("postprocessing"):
            return tf.cast(self.head(skips), tf.float32)

    def local_condition(self, frames: Tensor) -> Tensor:
        """Convolve each standardised frame with its neighbours."""
        window = shifted_rows(frames, self.params.lc_filter_width, self.rows.streams)
        filter_, bias = self.weights["frame_filter"], self.weights.get("frame_bias")
        return tf.tanh(affine(tf.concat(window, axis=1), filter_, bias))

    def causal_layer(self, inputs: Tensor) -> Tensor:
        """Turn [rows] of mu-law codes, or [rows, channels] of values, into [rows, R]."""
        taps = self.rows.taps(inputs, self.input_reach)
        filter_ = self.weights["causal"]
        if self.params.scalar_input:
            matrix = tf.reshape(filter_, [-1, self.params.residual_channels])
            return affine(tf.concat(taps, axis=1), matrix * self.params.signal_gain)
        # Looking a code up equals multiplying by its one-hot vector.
        tables = tf.unstack(filter_)
        return tf.add_n([tf.gather(t, tf.cast(tap, tf.int64)) for t, tap in zip(tables, taps)])

    def dilated_stack(self, x: Tensor) -> Tensor:
        """Return every layer's output at the targets, side by side: [rows, L x D]."""
        outputs = []
        for layer in self.layers():
            with tf.name_scope(f"layer{layer.index}"):
                x, output = self.layer(x, layer)
                outputs.append(self.rows.of_targets(output))
        return tf.concat(outputs, axis=1)

    def layer(self, x: Tensor, layer: Layer) -> tuple[Tensor, Tensor]:
        """Return the next layer's input, [rows, R], and this layer's own output, [rows, D]."""
        taps = self.rows.taps(x, layer.reach)
        both = self.affine(tf.concat(taps, axis=1), layer.gates, layer.gate_bias)
        if self.speaker is not None:
            both = self.rows.add_by_stream(both, affine(self.speaker, layer.speaker_gates))
        if self.frames is not None:
            both = self.rows.add_by_frame(both, affine(self.frames, layer.frame_gates))
        output = self.activation(*tf.split(both, 2, axis=1))
        return taps[-1] + self.affine(output, layer.dense, layer.dense_bias), output

    def activation(self, filter_: Tensor, gate: Tensor) -> Tensor:
        """The gated unit. Its arguments and its result are [rows, D]."""
        return tf.tanh(filter_) * tf.sigmoid(gate)

    def skip_sum(self, outputs: Tensor) -> Tensor:
        """Return [rows, S]. One product makes all the skip connections, and adds them up."""
        biases = self.weights.get("skip_biases")
        bias = None if biases is None else tf.reduce_sum(biases, axis=0)
        return self.affine(outputs, self.weights["skip"], bias)

    def head(self, skips: Tensor) -> Tensor:
        """Return the next sample's distribution: its logits, or its means and scales."""
        weights = self.weights
        hidden = self.affine(tf.nn.relu(skips), weights["hidden"], weights.get("hidden_bias"))
        hidden = tf.nn.relu(hidden)
        if self.params.head.is_continuous:  # Means of 16-bit samples need all of float32.
            hidden = tf.cast(hidden, tf.float32)
            return affine(hidden, weights["output"], weights.get("output_bias"))
        return self.affine(hidden, weights["output"], weights.get("output_bias"))

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return [rows] of nats: how unlikely each target is under its row of the outputs."""
        if not self.params.predicts_mels:
            return heads.losses(outputs, targets, self.params, self.weights)
        nats, flow_loss = flow_losses(outputs, targets, self.params, self.weights)
        self.add_loss("flow_loss", flow_loss)
        return nats


STOCK_METHODS = dict(vars(Network))  # So that `choice.py` notices a program that replaces one.
