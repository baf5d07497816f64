"""Fourier transforms and complex numbers for a traced graph, which has only real ones.

onnxruntime's own DFT operator is slow. So a transform of size a x b is two stages of matrix
products, of sizes a and b, as in the Cooley-Tukey algorithm.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from wavenet.generation.piper.tracing import Operand, Traced
from wavenet.system.arrays import ceil_div


class Complex(Operand):
    def __init__(self, real: Any, imag: Any) -> None:
        self.real, self.imag = real, imag

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.real.shape

    def __getitem__(self, key: Any) -> Complex:
        return Complex(self.real[key], self.imag[key])


def complex_result(function: np.ufunc, *operands: Any) -> Any:
    """Return a magnitude, a sum or a product. At least one operand is complex."""
    if function is np.absolute:
        return np.sqrt(operands[0].real * operands[0].real + operands[0].imag * operands[0].imag)
    a, b = sorted(operands, key=lambda each: not isinstance(each, (Complex, complex)))
    is_real = not isinstance(b, (Complex, complex))
    if function is np.add:
        return Complex(a.real + b, a.imag) if is_real else Complex(a.real + b.real, a.imag + b.imag)
    if function is not np.multiply:
        return NotImplemented
    if is_real:
        return Complex(a.real * b, a.imag * b)
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def rfft(frames: Traced, n: int, norm: str) -> Complex:
    """Transform [frames, time]. `norm` must be "ortho"."""
    bins = n // 2 + 1
    first, second = _stages(n, np.full(bins, n**-0.5))
    a, b, c = len(second), second.shape[1] // 2, second.shape[2] // 2
    turned = first @ _widened(frames, n).reshape(-1, a, b)
    spectra = turned.reshape(-1, a, 2 * b).transpose(1, 0, 2) @ second
    parts = spectra.reshape(a, -1).transpose(1, 0).reshape(-1, 2 * c * a)
    return Complex(parts[:, :bins], parts[:, c * a : c * a + bins])


def irfft(spectra: Complex, n: int) -> Traced:
    """Run the same stages backwards. Each bin but those at the ends stands for two."""
    bins = np.arange(spectra.shape[1])
    first, second = _stages(n, np.where(2 * bins % n, 2, 1) / n)
    a, b, c = len(second), second.shape[1] // 2, second.shape[2] // 2
    parts = np.hstack([_widened(each, c * a) for each in (spectra.real, spectra.imag)])
    turned = parts.reshape(-1, a).transpose(1, 0).reshape(a, -1, 2 * c) @ second.transpose(0, 2, 1)
    return (first.T @ turned.transpose(1, 0, 2).reshape(-1, 2 * a, b)).reshape(-1, n)


def _stages(n: int, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return [2a, a] and [a, 2b, 2c], which lead to as many bins as there are `gains`.

    Sample b x i + j goes into bin k + a x m. The first stage sums over i, and the second over j.
    """
    a = max(size for size in range(1, int(n**0.5) + 1) if n % size == 0)
    k, j, m = np.ix_(range(a), range(n // a), range(ceil_div(len(gains), a)))
    first = np.exp(-2j * np.pi * np.outer(k, k) / a)
    second = np.exp(-2j * np.pi * j * (k + a * m) / n) * np.pad(gains, (0, a))[k + a * m]
    return (
        np.hstack([first.real, first.imag]).reshape(2 * a, a).astype(np.float32),
        np.block([[second.real, second.imag], [-second.imag, second.real]]).astype(np.float32),
    )


def _widened(rows: Traced, width: int) -> Any:
    extra = width - rows.shape[1]
    example = np.pad(rows.example, [(0, 0), (0, extra)])
    return Traced(example, "Pad", rows, [0, 0, 0, extra]) if extra else rows
