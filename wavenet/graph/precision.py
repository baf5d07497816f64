"""Which parts of the network compute in 16 bits.

The weights, the first layer, the conditions and the loss are always float32: 8 or 11 bits cannot
tell one 16-bit amplitude from the next.
"""

from __future__ import annotations

from typing import NamedTuple

from wavenet.graph.rows import add_bias, affine
from wavenet.runtime.tf_compat import Tensor, tf


class Precision(NamedTuple):
    narrow_type: str | None = None  # "bfloat16" or "float16". With None, nothing is narrowed.
    narrows_activations: bool = False  # Else only the products after the stack are narrowed.
    is_emulated: bool = False  # Those products round like 16-bit ones, but run in float32.

    @property
    def activation_type(self) -> Tensor:
        return tf.as_dtype(self.narrow_type if self.narrows_activations else "float32")

    def affine(self, value: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """A narrow product, from and to the `activation_type`."""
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
