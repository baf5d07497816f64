"""Long runs that are kept in a working directory, so that a benchmark can stop and go on."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpora import split
from benchmarks.harness import ROOT, watch


class Point(NamedTuple):
    samples: int  # Trained on so far.
    loss: float  # Held out.


@dataclass(frozen=True)
class KeptRuns:
    audio: Path
    work: Path
    trains: bool = True  # Else a run counts as far as it has got.

    def data_flags(self, corpus: str, tuning: bool = False) -> list[object]:
        folders = split(self.audio, corpus, self.work / "data", tuning)
        flags: list[object] = ["--data_dir", folders.training, "--validation_dir", folders.held_out]
        flags += ["--validation_samples", 200_000 if tuning else 0]
        return [*flags, "--gc_channels", 16] if corpus == "vctk" else flags

    def curve(self, name: str, *flags: object, source: Path = ROOT) -> list[Point]:
        """Trains the run, or what is left of it, and returns each of its held-out losses."""
        run = self.work / "runs" / name
        if self.trains:
            words = ["train", "--logdir", run, "--clip_seconds", 0, "--max_checkpoints", 1, *flags]
            watch(*words, source=source)
        if not (run / "metrics.jsonl").exists():
            return []
        points = []
        samples = 0
        for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
            samples += row["samples"]
            if "validation_loss" in row:
                points.append(Point(samples, row["validation_loss"]))
        return points
