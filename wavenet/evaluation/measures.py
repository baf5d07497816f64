"""The scores that tables show, and which way each is better."""

from __future__ import annotations

from typing import NamedTuple


class Measure(NamedTuple):
    key: str  # Its field in `Scores`.
    title: str
    higher_is_better: bool | None  # None for a baseline, which no model changes.
    is_loss: bool = False

    @property
    def direction(self) -> str:
        if self.higher_is_better is None:
            return "for reference"
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    def best_of(self, values: list[float]) -> float:
        return max(values) if self.higher_is_better else min(values)


LOSS = Measure("nats_per_sample", "nats/sample", higher_is_better=False, is_loss=True)
MEL_DISTANCE = Measure("mel_distance", "mel distance", higher_is_better=False)
DNSMOS = Measure("dnsmos", "DNSMOS", higher_is_better=True)
MEASURES = (
    LOSS,
    Measure("bits_per_sample", "bits/sample", higher_is_better=False, is_loss=True),
    Measure("stoi", "STOI", higher_is_better=True),
    MEL_DISTANCE,
    Measure("pitch_agreement", "pitch agreement", higher_is_better=True),
    DNSMOS,
    Measure("original_dnsmos", "originals' DNSMOS", higher_is_better=None),
    Measure("generation_error", "error of free generation", higher_is_better=False),
    Measure("mean_frame_error", "error of the mean frame", higher_is_better=None),
)
