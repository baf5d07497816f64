"""A plain float64 WaveNet, written from the checkpoint's table and sharing no product code."""

import numpy as np


def encode(audio, levels):
    mu, audio = levels - 1, np.clip(np.asarray(audio, np.float64), -1, 1)
    companded = np.sign(audio) * np.log1p(mu * np.abs(audio)) / np.log1p(mu)
    return ((companded + 1) / 2 * mu + 0.5).astype(int)


def convolve(x, kernel, dilation=1):
    length = len(x) - (len(kernel) - 1) * dilation
    return sum(x[k * dilation :][:length] @ tap for k, tap in enumerate(kernel))


def logits(params, weights, audio, speaker=None):
    """Row t predicts sample t + 1. Silence comes before the audio."""

    def weight(name):
        return np.asarray(weights[f"wavenet/{name}"], np.float64)

    def bias(name):
        return weight(name) if params.use_biases else 0

    levels = params.quantization_channels
    padded = np.concatenate([np.zeros(params.receptive_field - 1), audio])
    x = padded[:, None] if params.scalar_input else np.eye(levels)[encode(padded, levels)]
    x = convolve(x, weight("causal_layer/filter"))
    skips = 0
    for i, dilation in enumerate(params.dilations):
        layer = f"dilated_stack/layer{i}/"
        filtered = convolve(x, weight(layer + "filter"), dilation) + bias(layer + "Variable")
        gate = convolve(x, weight(layer + "gate"), dilation) + bias(layer + "Variable_1")
        if speaker is not None:
            vector = weight("embeddings/gc_embedding")[speaker]
            filtered = filtered + vector @ weight(layer + "gc_filter")[0]
            gate = gate + vector @ weight(layer + "gc_gate")[0]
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


def losses(params, weights, audio, speaker=None):
    """Nats for each sample after the first."""
    rows = log_softmax(logits(params, weights, audio, speaker))[:-1]
    return -rows[np.arange(len(rows)), encode(audio[1:], params.quantization_channels)]
