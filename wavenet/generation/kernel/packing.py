"""The plain arrays that the kernel works on. Channels are zero-padded to whole vectors."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from wavenet.audio import mu_law
from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.features.frames import Frames, Track
from wavenet.generation.kernel.drawing import PackedHead, pack_head
from wavenet.system.arrays import VECTOR_SIZE, aligned_array, product, round_up

LARGEST_WEIGHT = 127

# Under the first voicing a frame keeps its temperature, and over the second it is a vowel.
_UNVOICED = 0.5
_VOICED = 0.8


class Matrices(NamedTuple):
    """Some matrices, cut into panels of VECTOR_SIZE columns that are read front to back."""

    values: np.ndarray  # [matrix, panel, row, column]; as int8, two rows interleave in each.
    scales: np.ndarray  # [matrix, column]: what a value of 1 stands for.


class Network(NamedTuple):
    scalar_input: bool
    head: PackedHead
    first: np.ndarray  # [tap, code, channel]
    dilations: np.ndarray
    gates: Matrices  # Filter and gate side by side.
    dense: Matrices
    dense_bias: np.ndarray
    skip: Matrices
    skip_bias: np.ndarray
    post1: Matrices
    post1_bias: np.ndarray
    post2: Matrices
    post2_bias: np.ndarray


class State(NamedTuple):
    """What a group of streams remembers, and its scratch space. The stream is the first axis."""

    time: np.ndarray
    inputs: np.ndarray  # The first layer's window. Its newest has not been through the network.
    rings: np.ndarray  # Each layer's recent inputs, in ring buffers laid end to end.
    gate_bias: np.ndarray  # With the speaker and the present frame folded in.
    residual: np.ndarray
    taps: np.ndarray
    gates: np.ndarray
    outputs: np.ndarray  # Of all layers, side by side.
    skip: np.ndarray
    hidden: np.ndarray
    logits: np.ndarray
    masses: np.ndarray
    rounded: np.ndarray  # The input of an integer product, as pairs of int16.
    quanta: np.ndarray  # What a 1 in `rounded` stands for.
    signals: np.ndarray  # To and from a second core, each in a cache line of its own.
    assisted: np.ndarray  # That core's part of a product.


def network_inputs(audio: np.ndarray, params: ModelParams) -> np.ndarray:
    """Return amplitudes as the first layer takes them: unchanged, or as codes. Both are float32."""
    inputs = audio if params.scalar_input else mu_law.encode(audio, params.quantization_channels)
    return np.ascontiguousarray(inputs, np.float32)


def _zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return aligned_array(shape, dtype)


def _padded(array: np.ndarray, axes: int = 1) -> np.ndarray:
    """Return the array with its last `axes` axes padded to whole vectors."""
    shape = [*array.shape[:-axes], *(round_up(size, VECTOR_SIZE) for size in array.shape[-axes:])]
    padded = _zeros(*shape, dtype=np.int8 if array.dtype == np.int8 else np.float32)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _float32_panels(matrices: np.ndarray) -> Matrices:
    """Pack [matrix, block, row, column], in which a matrix's blocks lie one above the other."""
    count = len(matrices)
    columns = matrices.shape[-1]
    panels = matrices.reshape(count, -1, columns // VECTOR_SIZE, VECTOR_SIZE).swapaxes(1, 2)
    return Matrices(_padded(panels), _padded(np.ones((count, columns))))


def _int8_panels(matrices: np.ndarray) -> Matrices:
    count = len(matrices)
    columns = matrices.shape[-1]
    matrices = matrices.reshape(count, -1, columns)
    scales = np.maximum(np.abs(matrices).max(axis=1), 1e-30) / LARGEST_WEIGHT
    values = np.rint(matrices / scales[:, None]).astype(np.int8)
    panels = values.reshape(count, -1, 2, columns // VECTOR_SIZE, VECTOR_SIZE).transpose(
        0, 3, 1, 4, 2
    )
    return Matrices(
        _padded(panels.reshape(count, columns // VECTOR_SIZE, -1, 2 * VECTOR_SIZE)), _padded(scales)
    )


class PackedModel:
    def __init__(
        self, architecture: Architecture, weights: Mapping[str, np.ndarray], precision: str
    ) -> None:
        self.params = params = architecture.params
        tree = architecture.nested(lambda name, _shape: weights[name])
        layers = tree["dilated_stack"]
        last = tree["postprocessing"]

        def matrices(*keys: str) -> np.ndarray:
            stacks = [_padded(np.stack([layer[key] for layer in layers]), 2) for key in keys]
            return np.concatenate(stacks, axis=-1)

        def biases(groups: Sequence[dict], key: str) -> np.ndarray:
            absent = np.zeros(groups[0][key].shape[-1])
            return _padded(np.stack([group.get(f"{key}_bias", absent) for group in groups]))

        pack = _int8_panels if precision == "fast" else _float32_panels
        skip = matrices("skip")
        self.network = Network(
            scalar_input=params.scalar_input,
            head=pack_head(params),
            first=_padded(tree["causal_layer"]["filter"] * np.float32(params.signal_gain)),
            dilations=np.array(params.dilations, np.int64),
            gates=pack(matrices("filter", "gate")),
            dense=pack(matrices("dense")),
            dense_bias=biases(layers, "dense"),
            skip=pack(skip.reshape(1, -1, skip.shape[-1])),
            skip_bias=biases(layers, "skip").sum(axis=0, keepdims=True),
            post1=pack(_padded(last["postprocess1"], 2)),
            post1_bias=biases([last], "postprocess1"),
            post2=pack(_padded(last["postprocess2"], 2)),
            post2_bias=biases([last], "postprocess2"),
        )
        self._gate_bias = np.concatenate([biases(layers, "filter"), biases(layers, "gate")], 1)
        if architecture.gc_channels:
            projections = matrices("gc_filtweights", "gc_gateweights")
            self._projections = projections[:, 0, : architecture.gc_channels]
        self.frame_network = None
        if params.has_frames:
            by_layer = matrices("lc_filter", "lc_gate")[:, 0, : params.lc_hidden_channels]
            self.frame_network = FrameNetwork(params, tree["local_condition"], by_layer)

    def new_state(self, speaker_vectors: Sequence[np.ndarray | None]) -> State:
        """Return the state of a stream for each speaker, with silence as its next input."""
        params = self.params
        net = self.network
        streams = len(speaker_vectors)
        layers, residual = net.dense_bias.shape
        gates = self._gate_bias.shape[1]
        skip = net.skip_bias.shape[1]
        ring_rows = (params.filter_width - 1) * sum(params.dilations) + layers
        longest_input = max(params.filter_width * residual, layers * gates // 2, skip)
        longest_output = max(skip, net.post2_bias.shape[1])
        gate_bias = _zeros(streams, layers, gates)
        gate_bias[:] = self._gate_bias
        for stream, vector in enumerate(speaker_vectors):
            if vector is not None:
                gate_bias[stream] += vector @ self._projections
        return State(
            time=np.zeros(1, np.int64),
            inputs=network_inputs(np.zeros((streams, params.input_width)), params),
            rings=_zeros(streams, ring_rows, residual),
            gate_bias=gate_bias,
            residual=_zeros(streams, residual),
            taps=_zeros(streams, params.filter_width * residual),
            gates=_zeros(streams, gates),
            outputs=_zeros(streams, layers * gates // 2),
            skip=_zeros(streams, skip),
            hidden=_zeros(streams, skip),
            logits=_zeros(streams, net.post2_bias.shape[1]),
            masses=np.zeros(net.head.choices),
            rounded=_zeros(streams, longest_input // 2, dtype=np.int32),
            quanta=np.ones(streams, np.float32),
            signals=_zeros(2 + longest_output // VECTOR_SIZE, 8, dtype=np.int64),
            assisted=_zeros(1, longest_output),
        )


def temperature_factors(frames: Frames, params: ModelParams) -> np.ndarray:
    """Return each frame's factor: less randomness clears a vowel, but thins a fricative."""
    voicing = frames.values[frames.neighbours : len(frames.values) - frames.neighbours, -1]
    return np.interp(voicing, [_UNVOICED, _VOICED], [1, params.voiced_temperature])


class FrameNetwork:
    def __init__(
        self, params: ModelParams, weights: Mapping[str, np.ndarray], projections: np.ndarray
    ) -> None:
        """`projections` is [layer, hidden channel, gate]."""
        self._params = params
        self._weights = weights
        self._layers = len(projections)
        self._projection = np.hstack(list(projections))

    def _gate_biases(self, frames: Frames) -> np.ndarray:
        """Return what each frame adds to the gates, as [frames, layer, gate]."""
        weights = self._weights
        count = len(frames.values) - 2 * frames.neighbours
        normalised = (frames.values - weights["mean"]) * np.exp(-weights["log_deviation"])
        taps = [normalised[tap : tap + count] for tap in range(len(weights["filter"]))]
        filtered = product(np.hstack(taps), np.vstack(list(weights["filter"])))
        hidden = np.tanh(filtered + weights.get("filter_bias", 0))
        return product(hidden, self._projection).reshape(count, self._layers, -1)

    def by_frame(self, track: Track) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each frame's addition to the gates and its temperature factor, endlessly."""
        start = 0
        samples = track.frames_at_once * self._params.condition_hop
        while True:
            frames = track.frames(start, start + samples)
            yield from zip(self._gate_biases(frames), temperature_factors(frames, self._params))
            start += samples
