"""From what the network draws for one stream to the audio that the user gets."""

from __future__ import annotations

import numpy as np

from wavenet.config.params import ModelParams
from wavenet.errors import InputError
from wavenet.features.excitation import Synthesis
from wavenet.features.frames import Track
from wavenet.features.refinement import Refiner
from wavenet.system.arrays import SlidingBuffer, ceil_div, pad_time


class Finishing:
    """Filters, refines and cuts to length. Positions count from the end of the prime."""

    def __init__(
        self,
        params: ModelParams,
        track: Track | None,
        prime: np.ndarray,
        samples: int | None,
        refine: int,
    ) -> None:
        """With `samples` of None, the audio lasts as long as the track."""
        self._params = params
        self._track = track
        self._primed = len(prime)
        self._samples = samples
        self._synthesis = Synthesis(params, track, prime)
        self._refiner = None
        if refine and track is not None:
            self._refiner = Refiner(params.mel_settings, track.rows, refine, prime)
        self._delay = self._refiner.delay if self._refiner else 0
        self._added = 0
        self._taken = 0
        self._ready = SlidingBuffer(np.zeros((0, *params.sample_shape), np.float32))

    def length_up_to(self, stop: int) -> int:
        wanted = stop if self._samples is None else min(stop, self._samples)
        covered = self._covered_up_to(wanted)
        if covered < (0 if self._samples is None else wanted):
            frames = (self._primed + covered) // self._params.condition_hop
            raise InputError(
                f"the condition's {frames:,} frames cover {self._primed + covered:,} "
                f"{self._params.sample_noun}s, which is less than those given and asked for. Give "
                "more frames, or ask for less."
            )
        return covered

    def draws_needed_for(self, stop: int) -> int:
        """Count the draws up to `stop`, and its delay: shorter audio is the start of longer."""
        return self._covered_up_to(self.length_up_to(stop) + self._delay)

    def add(self, drawn: np.ndarray) -> None:
        covered = self._covered_up_to(self._added + len(drawn) + 1)
        drawn = drawn[: covered - self._added]
        if not len(drawn):
            return
        self._added += len(drawn)
        audio = self._synthesis.filter(drawn)
        if self._refiner:
            audio = self._refiner.add(audio, is_last=self._added == covered)
        self._ready.append(audio)

    def take(self, samples: int) -> np.ndarray:
        """Return the next audio, with zeros after its end."""
        audio = self._ready.read(self._taken, self.length_up_to(self._taken + samples))
        self._taken += len(audio)
        self._ready.forget_before(self._taken)
        if self._track is not None:
            params = self._params
            oldest = self._primed + self._taken - params.receptive_field - self._delay
            self._track.forget_before(oldest // params.condition_hop - params.frame_neighbours - 1)
        return pad_time(audio, 0, samples - len(audio))

    def _covered_up_to(self, stop: int) -> int:
        if self._track is None:
            return stop
        hop = self._params.condition_hop
        frames = self._track.length_up_to(ceil_div(self._primed + stop, hop))
        return min(stop, frames * hop - self._primed)
