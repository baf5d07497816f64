"""Drawing a sample from each kind of output head. `network/heads.py` has their losses."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.heads import LOWEST_FRAME_LOG_SCALE, LOWEST_LOG_SCALE, QUANTUM_OF_16_BITS, Draw
from wavenet.config.params import ModelParams
from wavenet.system.compiling import entry_point, helper

_CODE = int(Draw.CODE)
_LOGISTIC_MIXTURE = int(Draw.LOGISTIC_MIXTURE)
_GAUSSIAN = int(Draw.GAUSSIAN)
_LARGEST_SCORE = 1e3  # Keeps a model that runs away finite.


class PackedHead(NamedTuple):
    """A `Head` as plain numbers."""

    draw: int
    gain: float
    amplitudes: np.ndarray  # Of each code of a softmax.
    feedback: np.ndarray  # The input that each code becomes.
    choices: int  # Codes, or components.


def pack_head(params: ModelParams) -> PackedHead:
    codes = np.arange(params.quantization_channels)
    amplitudes = mu_law.decode(codes, len(codes)).astype(np.float32)
    return PackedHead(
        draw=int(params.head.draw),
        gain=params.signal_gain,
        amplitudes=amplitudes,
        feedback=amplitudes if params.scalar_input else codes.astype(np.float32),
        choices=params.head.choices,
    )


@helper
def _keep_nucleus(masses: np.ndarray, wanted: float) -> float:
    """Zero all but the likeliest codes whose masses add up to `wanted`, and return their sum."""
    # The cut is one of the masses, and at least `low`. Searching for it needs no sorted copy.
    low = 0.0
    high = math.inf
    for turn in range(len(masses)):
        # A large prime stride visits every code, in an order unlike a smooth distribution's.
        cut = masses[turn * 1_000_003 % len(masses)]
        if low < cut < high:
            mass = 0.0
            for value in masses:
                mass += value if value >= cut else 0.0
            if mass >= wanted:
                low = cut
            else:
                high = cut
    total = 0.0
    for code in range(len(masses)):
        masses[code] = masses[code] if masses[code] >= low else 0.0
        total += masses[code]
    return total


@helper
def _draw_code(
    logits: np.ndarray, temperature: float, top_p: float, uniform: float, masses: np.ndarray
) -> int:
    """Invert the distribution at `uniform`. `masses` is scratch space, one value a code."""
    best = 0
    for code in range(len(masses)):
        if logits[code] > logits[best]:
            best = code
    if temperature == 0:
        return best
    total = 0.0
    for code in range(len(masses)):
        masses[code] = math.exp((logits[code] - logits[best]) / temperature)
        total += masses[code]
    if top_p < 1:
        total = _keep_nucleus(masses, top_p * total)
    remaining = uniform * total
    for code in range(len(masses)):
        remaining -= masses[code]
        if remaining < 0:
            return code
    return best


@helper
def _normal_quantile(share: float) -> float:
    """Invert the normal distribution, by Newton's method on the logarithm of its tail."""
    tail = min(share, 1 - share)
    x = math.sqrt(-2 * math.log(2 * tail))
    for _ in range(5):
        beyond = math.erfc(x / math.sqrt(2)) / 2
        x += math.log(beyond / tail) * beyond * math.sqrt(2 * math.pi) * math.exp(x * x / 2)
    return x if share > 0.5 else -x


@helper
def _share_within_a_component(uniform: float, top_p: float) -> float:
    """Return a place within a component, from the bits that did not choose the component."""
    within = uniform * 2**24 % 1 + 2.0**-30  # It must never be 0.
    return 0.5 + top_p * (within - 0.5)


@entry_point
def draw_sample(
    head: PackedHead,
    outputs: np.ndarray,
    temperature: float,
    top_p: float,
    uniform: float,
    masses: np.ndarray,
) -> tuple[float, float]:
    """Return an amplitude, and the network's next input. `masses` is [head.choices] scratch.

    A continuous head scales its spread by the temperature, and keeps the central `top_p` of it.
    """
    if head.draw == _CODE:
        code = _draw_code(outputs, temperature, top_p, uniform, masses)
        return float(head.amplitudes[code]), float(head.feedback[code])
    share = _share_within_a_component(uniform, top_p)
    if head.draw == _LOGISTIC_MIXTURE:
        mean_at = head.choices + _draw_code(outputs, temperature, 1.0, uniform, masses)
        noise = math.log(share / (1 - share))
    elif head.draw == _GAUSSIAN:
        mean_at = 0
        noise = _normal_quantile(share)
    else:
        raise NotImplementedError("this head has no draw")
    log_scale = outputs[mean_at + head.choices] - math.log(head.gain)
    scale = math.exp(min(max(log_scale, LOWEST_LOG_SCALE), 20.0))
    value = outputs[mean_at] / head.gain + temperature * scale * noise
    value = min(value, 1 - QUANTUM_OF_16_BITS) if value > -1 else -1.0
    value = np.rint(value / QUANTUM_OF_16_BITS) * QUANTUM_OF_16_BITS
    return value, value


@entry_point
def draw_gaussian_mixtures(
    outputs: np.ndarray,
    temperature: float,
    top_p: float,
    uniforms: np.ndarray,
    masses: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Draw a standard score for each channel of a frame. `masses` is [components] scratch.

    The temperature scales the draw's distance from the mixture's mean, so that a frame does not
    jump between components as it falls.
    """
    components = len(masses)
    for channel in range(len(scores)):
        own = outputs[3 * components * channel :]
        chosen = _draw_code(own, 1.0, 1.0, uniforms[channel], masses)
        total = weighted = 0.0
        for component in range(components):
            total += masses[component]
            weighted += masses[component] * own[components + component]
        mean = weighted / total
        log_scale = min(own[2 * components + chosen], 20.0)
        scale = math.exp(LOWEST_FRAME_LOG_SCALE) + math.exp(log_scale)  # The loss's soft floor.
        noise = _normal_quantile(_share_within_a_component(uniforms[channel], top_p))
        score = mean + temperature * (own[components + chosen] + scale * noise - mean)
        scores[channel] = min(score, _LARGEST_SCORE) if score > -_LARGEST_SCORE else -_LARGEST_SCORE


@entry_point
def draw_normals(uniforms: np.ndarray, top_p: float, normals: np.ndarray) -> None:
    """Draw from the central `top_p` of the standard normal distribution."""
    for index in range(len(normals)):
        normals[index] = _normal_quantile(_share_within_a_component(uniforms[index], top_p))
