"""Mixed precision: which of the network's products and activations have 16 bits."""

from __future__ import annotations

from typing import NamedTuple

from wavenet.network.rows import affine
from wavenet.system.tf_compat import Tensor, tf


class Precision(NamedTuple):
    narrow_type: str | None = None  # "bfloat16" or "float16". With None, nothing is narrowed.
    narrows_activations: bool = False  # Else only the products are narrowed.
    is_emulated: bool = False  # The products round like 16-bit ones, but run in float32.

    @property
    def activation_type(self) -> Tensor:
        return tf.as_dtype(self.narrow_type if self.narrows_activations else "float32")

    def affine(self, value: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """Return `value @ weight + bias`, as an activation."""
        if self.narrow_type is None:
            return affine(value, weight, bias)
        factors = [tf.cast(factor, self.narrow_type) for factor in (value, weight)]
        if self.is_emulated:
            factors = [tf.cast(factor, tf.float32) for factor in factors]
        product = self.as_activation(tf.cast(tf.matmul(*factors), self.narrow_type))
        return product if bias is None else product + self.as_activation(bias)

    def as_activation(self, value: Tensor) -> Tensor:
        return tf.cast(value, self.activation_type)


FLOAT32 = Precision()
