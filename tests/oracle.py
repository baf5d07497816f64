"""A plain float64 WaveNet, written from the checkpoint's table and sharing no product code."""

import math

import numpy as np


def encode(audio, levels):
    mu, audio = levels - 1, np.clip(np.asarray(audio, np.float64), -1, 1)
    companded = np.sign(audio) * np.log1p(mu * np.abs(audio)) / np.log1p(mu)
    return ((companded + 1) / 2 * mu + 0.5).astype(int)


def convolve(x, kernel, dilation=1):
    length = len(x) - (len(kernel) - 1) * dilation
    return sum(x[k * dilation :][:length] @ tap for k, tap in enumerate(kernel))


def logits(params, weights, audio, speaker=None, frames=None):
    """Row t predicts sample t + 1. Silence comes before the audio."""

    def weight(name):
        return np.asarray(weights[f"wavenet/{name}"], np.float64)

    def bias(name):
        return weight(name) if params.use_biases else 0

    levels = params.quantization_channels
    hop = params.hop_length
    if params.target != "audio":  # `audio` is frames, before which there is their mean.
        scores = (audio - weight("target/mean")) / np.exp(weight("target/log_deviation"))
        x = padded = np.pad(scores, ((params.receptive_field - 1, 0), (0, 0)))
        hop = 1
    else:
        padded = np.concatenate([np.zeros(params.receptive_field - 1), audio])
        x = padded[:, None] if params.scalar_input else np.eye(levels)[encode(padded, levels)]
    x = convolve(x * params.signal_gain, weight("causal_layer/filter"))
    if frames is not None:
        side = params.lc_filter_width // 2
        normal = frames - weight("local_condition/mean")
        normal = np.pad(normal, ((side, side + 2), (0, 0)), "edge")
        normal /= np.exp(weight("local_condition/log_deviation"))
        hidden = convolve(normal, weight("local_condition/filter"))
        hidden = np.tanh(hidden + bias("local_condition/Variable"))
        predicted = np.arange(len(audio) + 1 - len(padded), len(audio) + 1)
        local = hidden[np.maximum(predicted, 0) // hop]
    skips = 0
    for i, dilation in enumerate(params.dilations):
        layer = f"dilated_stack/layer{i}/"
        filtered = convolve(x, weight(layer + "filter"), dilation) + bias(layer + "Variable")
        gate = convolve(x, weight(layer + "gate"), dilation) + bias(layer + "Variable_1")
        if speaker is not None:
            vector = weight("embeddings/gc_embedding")[speaker]
            filtered = filtered + vector @ weight(layer + "gc_filter")[0]
            gate = gate + vector @ weight(layer + "gc_gate")[0]
        if frames is not None:
            filtered = filtered + local[-len(gate) :] @ weight(layer + "lc_filter")[0]
            gate = gate + local[-len(gate) :] @ weight(layer + "lc_gate")[0]
        z = np.tanh(filtered) / (1 + np.exp(-gate))
        skips += z[-len(audio) :] @ weight(layer + "skip")[0] + bias(layer + "Variable_3")
        x = x[-len(z) :] + z @ weight(layer + "dense")[0] + bias(layer + "Variable_2")
    hidden = np.maximum(skips, 0) @ weight("postprocessing/postprocess1")[0]
    hidden = np.maximum(hidden + bias("postprocessing/Variable"), 0)
    return hidden @ weight("postprocessing/postprocess2")[0] + bias("postprocessing/Variable_1")


def log_softmax(rows):
    rows = np.asarray(rows, np.float64)
    rows = rows - rows.max(axis=-1, keepdims=True)
    return rows - np.log(np.exp(rows).sum(axis=-1, keepdims=True))


def share_under(params, rows, amplitudes):
    """The cumulative distribution of a continuous head."""
    if params.output == "gaussian":
        rows = np.pad(rows, ((0, 0), (1, 0)))
    logits, means, log_scales = np.split(np.asarray(rows, np.float64), 3, axis=1)
    scales = np.maximum(np.exp(log_scales) / params.signal_gain, np.exp(-11))
    scores = (amplitudes[:, None] - means / params.signal_gain) / scales
    normal = np.vectorize(math.erfc)(-scores / math.sqrt(2)) / 2
    shares = normal if params.output == "gaussian" else (1 + np.tanh(scores / 2)) / 2
    return (np.exp(log_softmax(logits)) * shares).sum(axis=1)


def head_losses(params, rows, targets):
    if params.output == "softmax":
        return -log_softmax(rows)[np.arange(len(rows)), encode(targets, rows.shape[1])]
    if params.output == "gaussian":
        mean, scale = rows[:, 0] / params.signal_gain, np.exp(rows[:, 1]) / params.signal_gain
        scale = np.maximum(scale, np.exp(-11))
        return ((targets - mean) / scale) ** 2 / 2 + np.log(scale * math.sqrt(2 * math.pi) * 32768)
    level = np.clip(np.rint(targets * 32768), -32768, 32767)
    top = np.where(level == 32767, 1, share_under(params, rows, (level + 0.5) / 32768))
    bottom = np.where(level == -32768, 0, share_under(params, rows, (level - 0.5) / 32768))
    return -np.log(top - bottom)


def losses(params, weights, audio, speaker=None, frames=None):
    """Nats for each sample after the first."""
    return head_losses(params, logits(params, weights, audio, speaker, frames)[:-1], audio[1:])


def frame_mixtures(params, weights, rows):
    """The shares, means and scales in the user's units, each of [time, channel, component]."""
    shaped = np.asarray(rows, np.float64).reshape(len(rows), params.target_channels, 3, -1)
    mean = weights["wavenet/target/mean"][:, None]
    deviation = np.exp(weights["wavenet/target/log_deviation"])[:, None]
    scales = deviation * (np.exp(shaped[:, :, 2]) + np.exp(-5))
    return np.exp(log_softmax(shaped[:, :, 0])), mean + deviation * shaped[:, :, 1], scales


def frame_losses(params, weights, targets, speaker=None, frames=None):
    """Nats a value, for each frame after the first."""
    rows = logits(params, weights, targets, speaker, frames)[:-1]
    shares, means, scales = frame_mixtures(params, weights, rows)
    exponents = np.log(shares / scales) - ((targets[1:, :, None] - means) / scales) ** 2 / 2
    return -(np.logaddexp.reduce(exponents, axis=2) - math.log(2 * math.pi) / 2).mean(axis=1)


def _flow_inputs(params, rows, ripple):
    """A mel head's means and scales in deviations, the logit of the end, and the flow's context."""
    bands = params.target_channels
    means, log_scales, end, context, depths = np.split(
        rows, np.cumsum([bands, bands, 1, params.flow_channels]), axis=1
    )
    means = means if ripple is None else means + depths * ripple
    return means, 0.05 + np.log1p(np.exp(log_scales)), end[:, 0], context


def _velocity(weights, position, time, context):
    angle = time * math.pi / 2
    clock = [np.sin(2 * angle), np.cos(2 * angle), np.sin(4 * angle), np.cos(4 * angle)]
    hidden = context + np.hstack([position, *clock]) @ weights["wavenet/flow/input"]
    for layer in weights["wavenet/flow/layers"]:
        hidden = hidden + np.maximum(hidden, 0) @ layer
    return hidden @ weights["wavenet/flow/output"]


def flow_losses(params, weights, rows, mels, is_last, noise, time, ripple, scores=None):
    """Each frame's nats a value, its loss under the flow and the end, and its standard scores.

    No gradient passes through the flow's target. For a slope, give the unmoved weights' `scores`.
    """
    means, scales, end, context = _flow_inputs(params, rows, ripple)
    deviation = np.exp(weights["wavenet/target/log_deviation"])
    own = ((mels - weights["wavenet/target/mean"]) / deviation - means) / scales
    nats = own**2 / 2 + np.log(scales * deviation * math.sqrt(2 * math.pi))
    scores = own if scores is None else scores
    cos, sin = np.cos(time * math.pi / 2), np.sin(time * math.pi / 2)
    guess = _velocity(weights, cos * noise + sin * scores, time, context)
    errors = (guess - (cos * scores - sin * noise)) ** 2
    return nats.mean(axis=1), errors.mean(axis=1) + np.logaddexp(0, end) - is_last[:, 0] * end, own


def flow_frames(params, weights, rows, noise, ripple=None):
    """The mels that four of Euler's steps along the flow make of `noise`."""
    means, scales, _, context = _flow_inputs(params, rows, ripple)
    for step in range(4):
        time = np.full((len(rows), 1), step / 4)
        noise = noise + math.pi / 8 * _velocity(weights, noise, time, context)
    deviation = np.exp(weights["wavenet/target/log_deviation"])
    return weights["wavenet/target/mean"] + deviation * np.clip(means + scales * noise, -4, 4)
