"""What draws a signal, block by block: a network with its weights, or white noise."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from wavenet.config.architecture import Architecture
from wavenet.config.heads import QUANTUM_OF_16_BITS
from wavenet.config.params import ModelParams
from wavenet.features.conditions import ArrivingTrack
from wavenet.features.excitation import HEADROOM, to_excitation
from wavenet.features.frames import Track
from wavenet.generation.arguments import Settings, Stream, model_weights
from wavenet.generation.finishing import Finishing
from wavenet.generation.kernel.drawing import draw_normals
from wavenet.generation.kernel.packing import PackedModel, network_inputs
from wavenet.generation.kernel.streams import CompiledAdvance, Streams, start_streams
from wavenet.generation.moments import Advance, FrameStreams, SampleStreams
from wavenet.generation.watching import MonotonyWatch


class Source(ABC):
    params: ModelParams

    @abstractmethod
    def start(self, streams: Sequence[Stream]) -> Streams:
        """Return the streams as they are after endless silence."""

    @abstractmethod
    def inputs(self, signal: np.ndarray, track: Track | None) -> np.ndarray:
        """Return what `Streams.feed` takes for given audio or frames."""

    def blocks(self, streams: Sequence[Stream], settings: Settings) -> Iterator[np.ndarray]:
        """Return blocks of [streams, time], filtered and refined as the parameters ask."""
        prime, samples = settings.prime, settings.samples
        outputs = [
            Finishing(self.params, each.track, prime, samples, settings.refine) for each in streams
        ]
        for output, each in zip(outputs, streams):
            if not isinstance(each.track, ArrivingTrack):
                output.length_up_to(samples or 0)  # Refuses frames that are too few.
        started = self.start(streams)
        randoms = [np.random.default_rng(each.seed) for each in streams]

        def length_up_to(stop: int) -> int:
            return max(output.length_up_to(stop) for output in outputs)

        def blocks() -> Iterator[np.ndarray]:
            started.feed(np.stack([self._priming_inputs(prime, each.track) for each in streams]))
            monotony = MonotonyWatch(len(streams))
            draws = start = 0
            is_last = False
            while not is_last:
                stop = length_up_to(start + settings.block_size)
                missing = max(output.draws_needed_for(stop) for output in outputs) - draws
                shape = (missing, *self.params.sample_shape)
                uniforms = np.stack([random.random(shape) for random in randoms])
                drawn = started.draw(uniforms, settings.temperature, settings.top_p)
                draws += missing
                for output, row in zip(outputs, drawn):
                    output.add(row)
                is_last = length_up_to(stop + 1) == stop
                monotony.observe(drawn, is_last)
                yield np.stack([output.take(stop - start) for output in outputs])
                start = stop

        return blocks()

    def _priming_inputs(self, prime: np.ndarray, track: Track | None) -> np.ndarray:
        if track is not None:  # All of it, to keep in step with the frames.
            return self.inputs(prime, track)
        remembered = self.params.receptive_field
        return self.inputs(prime[-remembered - self.params.filter_order :], None)[-remembered:]


class Predictor(Source):
    """A network with its weights. The compiled sampler runs it, or else the graph."""

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        precision: str = "float32",
        is_compiled: bool = True,
    ) -> None:
        self.weights = model_weights(architecture, weights)
        self.params = architecture.params
        self._architecture = architecture
        self.is_compiled = is_compiled
        if self.is_compiled:
            self._packed = PackedModel(architecture, self.weights, precision)

    def start(self, streams: Sequence[Stream]) -> Any:
        if self.params.sample_shape:
            return FrameStreams(self._advance(streams), len(streams), self.params, self.weights)
        if self.is_compiled:
            return start_streams(self._packed, streams)
        return SampleStreams(self._advance(streams), len(streams), self.params)

    def inputs(self, signal: np.ndarray, track: Track | None) -> np.ndarray:
        if self.params.sample_shape:
            return signal
        after_silence = np.pad(signal, (self.params.filter_order, 0))
        return network_inputs(to_excitation(after_silence, self.params, track, 0), self.params)

    def _advance(self, streams: Sequence[Stream]) -> Advance:
        if self.is_compiled:
            return CompiledAdvance(self._packed, streams)
        from wavenet.generation.graph_advance import GraphAdvance  # Imports TensorFlow.

        return GraphAdvance(self._architecture, self.weights, streams)


class WhiteNoise(Source, Streams):
    """An excitation that has no past, and so is its own streams. Its samples have 16 bits."""

    def __init__(self, params: ModelParams) -> None:
        self.params = params

    def start(self, streams: Sequence[Stream]) -> Streams:
        return self

    def inputs(self, signal: np.ndarray, track: Track | None) -> np.ndarray:
        return signal

    def feed(self, inputs: np.ndarray) -> None:
        pass

    def draw(self, uniforms: np.ndarray, temperature: float, top_p: float) -> np.ndarray:
        normals = np.empty(uniforms.size, np.float32)
        draw_normals(uniforms.ravel(), top_p, normals)
        levels = np.rint(normals * (temperature / HEADROOM / QUANTUM_OF_16_BITS))
        return levels.reshape(uniforms.shape) * QUANTUM_OF_16_BITS
