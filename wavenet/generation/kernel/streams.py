"""`Streams` of samples in progress, on the compiled kernel: on one core, on two, or on all."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from wavenet.generation.arguments import Stream
from wavenet.generation.kernel import second_core
from wavenet.generation.kernel.packing import PackedModel
from wavenet.generation.kernel.stack import advance, advance_from_first_layer
from wavenet.system.arrays import product
from wavenet.system.console import explained_if_slow
from wavenet.system.machine import usable_cores

_COMPILING = "compiling a part of the sampler; each part is compiled once after an install"


class Streams(ABC):
    """Waveforms in progress, each of which begins after silence. Arrays are [stream, time]."""

    @abstractmethod
    def feed(self, inputs: np.ndarray) -> None:
        """Advance over given network inputs."""

    @abstractmethod
    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        """Draw an amplitude for each random number, and feed it back."""


class CompiledStreams(Streams):
    def __init__(self, model: PackedModel, streams: Sequence[Stream]) -> None:
        self._network = model.network
        self._params = model.params
        self._state = model.new_state([each.vector for each in streams])
        self._steady_bias = self._state.gate_bias.copy()
        self._temperature_factors = np.ones(len(streams))
        self._frames = [
            model.frame_network.by_frame(each.track)
            for each in streams
            if model.frame_network and each.track
        ]

    def _stretches(self, samples: int) -> Iterator[slice]:
        """Yield the stretch of each frame, which enters the kernel as a bias."""
        start = 0
        hop = self._params.condition_hop
        while start < samples:
            into_frame = int(self._state.time[0]) % hop
            if into_frame == 0:
                self._enter_next_frame()
            stop = min(start + hop - into_frame, samples) if self._frames else samples
            yield slice(start, stop)
            start = stop

    def _enter_next_frame(self) -> None:
        for stream, frames in enumerate(self._frames):
            bias, self._temperature_factors[stream] = next(frames)
            np.add(self._steady_bias[stream], bias, out=self._state.gate_bias[stream])

    def _advance(
        self, inputs: np.ndarray, width: int, uniforms: np.ndarray, temperature: float, top_p: float
    ) -> tuple[np.ndarray, np.ndarray]:
        inputs = np.array(inputs, np.float32)
        uniforms = np.array(uniforms, np.float64)
        logits = np.empty((*inputs.shape, width), np.float32)
        drawn = np.empty(uniforms.shape, np.float32)
        temperatures = temperature * self._temperature_factors
        advance(self._network, self._state, inputs, logits, uniforms, temperatures, top_p, drawn)
        return logits, drawn

    def _feed(self, inputs: np.ndarray, width: int) -> list[np.ndarray]:
        parts = self._stretches(inputs.shape[1])
        return [self._advance(inputs[:, p], width, inputs[:, :0], 0.0, 1.0)[0] for p in parts]

    def feed(self, inputs: np.ndarray) -> None:
        self._feed(inputs, 0)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Feed `inputs`, and return the outputs with which each was expected."""
        return np.hstack(self._feed(inputs, self._params.head.width))

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        nothing = np.zeros((len(uniforms), 0), np.float32)
        parts = self._stretches(uniforms.shape[1])
        drawn = [self._advance(nothing, 0, uniforms[:, p], temperature, top_p)[1] for p in parts]
        return np.hstack([nothing, *drawn])


class CompiledAdvance(CompiledStreams):
    """An `Advance` of a model that predicts frames. NumPy computes its first layer."""

    def __init__(self, model: PackedModel, streams: Sequence[Stream]) -> None:
        super().__init__(model, streams)
        params = model.params
        self._first_filter = np.vstack(list(model.network.first))
        shape = (len(streams), params.input_width, params.target_channels)
        self._window = np.zeros(shape, np.float32)
        if not advance_from_first_layer.signatures:
            with explained_if_slow(_COMPILING):
                advance_from_first_layer(model.network, model.new_state([None]))

    def __call__(self, newest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._enter_next_frame()
        self._window[:, :-1] = self._window[:, 1:]
        self._window[:, -1] = newest
        for residual, window in zip(self._state.residual, self._window):
            residual[:] = product(window.reshape(1, -1), self._first_filter)[0]
        advance_from_first_layer(self._network, self._state)
        return self._state.logits[:, : self._params.head.width], self._temperature_factors


class AssistedStream(CompiledStreams):
    """One stream, with a second core for as long as that proves faster. The audio is the same."""

    _SLICE = 256  # Samples between decisions.
    _SLICES_BETWEEN_TRIALS = 32

    def __init__(self, model: PackedModel, stream: Stream) -> None:
        super().__init__(model, [stream])
        self._seconds_per_sample = {True: 0.0, False: 0.0}  # With and without help.
        self._slices = 0

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        parts = np.array_split(uniforms, max(uniforms.shape[1] // self._SLICE, 1), axis=1)
        with ThreadPoolExecutor(1) as assistant:
            return np.hstack([self._draw_slice(assistant, p, temperature, top_p) for p in parts])

    def _draw_slice(
        self, assistant: Executor, uniforms: np.ndarray, temperature: float, top_p: float
    ) -> np.ndarray:
        self._slices += 1
        times = self._seconds_per_sample
        has_helped = times[True] <= times[False]
        tries_the_other_way = self._slices % self._SLICES_BETWEEN_TRIALS == 0
        assisted = has_helped != tries_the_other_way
        started = time.perf_counter()
        try:
            if assisted:
                second_core.set_wanted(self._state, True)
                assistant.submit(second_core.assist, self._network, self._state)
            drawn = super().draw(uniforms, temperature, top_p)
        finally:
            second_core.set_wanted(self._state, False)
        # One slow slice is more likely noise than news, so it moves the estimate only a little.
        seconds = (time.perf_counter() - started) / max(uniforms.size, 1)
        times[assisted] = min(seconds, 1.2 * times[assisted] or seconds)
        return drawn


class ThreadedStreams(Streams):
    """A group of streams for each core. Groups never wait for each other within a block."""

    def __init__(self, model: PackedModel, streams: Sequence[Stream], cores: int) -> None:
        groups = min(cores, len(streams))
        edges = [len(streams) * k // groups for k in range(groups + 1)]
        self._rows = [slice(start, stop) for start, stop in zip(edges, edges[1:])]
        self._groups = [CompiledStreams(model, streams[rows]) for rows in self._rows]

    def _each(self, work: Callable[[CompiledStreams, slice], Any]) -> list[Any]:
        with ThreadPoolExecutor(len(self._groups)) as pool:
            return list(pool.map(work, self._groups, self._rows))

    def feed(self, inputs: np.ndarray) -> None:
        self._each(lambda group, rows: group.feed(inputs[rows]))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return np.vstack(self._each(lambda group, rows: group.predict(inputs[rows])))

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        return np.vstack(self._each(lambda group, r: group.draw(uniforms[r], temperature, top_p)))


def start_streams(model: PackedModel, streams: Sequence[Stream]) -> Streams:
    with explained_if_slow(_COMPILING):
        CompiledStreams(model, streams[:1]).feed(np.zeros((1, 1), np.float32))
    cores = usable_cores()
    if cores > 1 and len(streams) > 1:
        return ThreadedStreams(model, streams, cores)
    if cores > 1 and second_core.could_help(model.network):
        return AssistedStream(model, streams[0])
    return CompiledStreams(model, streams)
