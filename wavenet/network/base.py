"""What the methods of a `Network` work with: its weights, its rows, randomness and added losses."""

from __future__ import annotations

import re
from typing import Sequence

from wavenet.config import checks
from wavenet.config.architecture import EXTRA, ExtraWeight
from wavenet.config.params import ModelParams
from wavenet.errors import InputError
from wavenet.network.precision import FLOAT32, Precision
from wavenet.network.rows import Rows, reaches, row_means
from wavenet.network.weights import Layer, Weights, weights_by_layer
from wavenet.system.tf_compat import Tensor, tf

_weight_name = checks.text_that(
    re.compile(r"\w+(/\w+)*", re.ASCII).fullmatch, "letters, digits, _ and /, such as layer3/gain"
)
# A step's own figures have these names, in `metrics.jsonl` or in TensorBoard.
_TAKEN = (
    "step loss validation_loss l2_loss learning_rate loss_scale samples epochs seconds "
    "data_seconds total_seconds samples_per_second queue_fill gradient_norm speech_distance"
)
_loss_name = checks.text_that(
    lambda name: name.isidentifier() and name not in _TAKEN.split(),
    "a word that metrics.jsonl does not use yet, such as z_loss",
)


class NetworkBase:
    """One object builds one pass through the network, and is then thrown away."""

    def __init__(
        self,
        params: ModelParams,
        weights: Weights,
        rows: Rows,
        speaker: Tensor | None = None,
        precision: Precision = FLOAT32,
        seed: Tensor | None = None,
    ) -> None:
        """`speaker` is [streams, channels]. Only a pass that trains has a `seed`, of [2] int32."""
        self.params = params
        self.weights = weights
        self.rows = rows
        self.speaker = speaker
        self.frames: Tensor | None = None  # What `local_condition` has made of the frames.
        self.has_asked_if_training = False
        self.input_reach = reaches(params)[0]
        self.affine = precision.affine
        self.as_activation = precision.as_activation
        self.extra_weights: dict[str, ExtraWeight] = {}
        self.added_losses: dict[str, Tensor] = {}
        self._seed = seed
        self._draws = 0

    @property
    def training(self) -> bool:
        """True in a training step, and False in scoring and generation."""
        self.has_asked_if_training = True
        return self._seed is not None

    def layers(self) -> list[Layer]:
        return weights_by_layer(self.params, self.weights, self.as_activation)

    def weight(self, name: str, shape: Sequence[int], initial: float | None = None) -> Tensor:
        """Return a weight of your own, which is trained and saved with the others.

        Every value starts as `initial`. By default a vector starts at 0, and a matrix at random.
        """
        sizes = tuple(checks.whole(1)(size, f"each size of the weight {name}") for size in shape)
        own = ExtraWeight(sizes or (1,), initial)
        if self.extra_weights.setdefault(_weight_name(name, "a weight's name"), own) != own:
            raise InputError(f"two different weights are called {name}. Give each its own name.")
        # It is missing only in the first pass, which is built to find the weights, and never run.
        found = self.weights.get(f"{EXTRA}/{name}")
        return self.as_activation(tf.zeros(own.shape) if found is None else found)

    def add_loss(self, name: str, values: Tensor) -> None:
        """Have training lower the mean of `values` too, and log that mean under `name`.

        Give [rows] or [rows, channels], so that padding is left out, or else one number.
        """
        values = tf.cast(values, tf.float32)
        if len(values.shape):
            values = self.rows.of_targets(values if len(values.shape) == 1 else row_means(values))
        earlier = self.added_losses.get(_loss_name(name, "a loss's name"))
        self.added_losses[name] = values if earlier is None else earlier + values

    def random_seed(self) -> Tensor:
        """Return a new seed for one of the `tf.random.stateless_` ops. A resume repeats it."""
        if self._seed is None:
            raise InputError("there are random numbers only in training. Check self.training.")
        self._draws += 1
        return self._seed + tf.constant([0, self._draws])

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        """In training, zero that share of the values, and scale up the rest to keep the mean."""
        rate = checks.fraction(rate, "dropout's rate")
        if not self.training:
            return x
        is_kept = tf.random.stateless_uniform(tf.shape(x), self.random_seed()) >= rate
        return x * (tf.cast(is_kept, x.dtype) * (1 / (1 - rate)))
