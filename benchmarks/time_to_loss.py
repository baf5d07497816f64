"""How soon the fast recipe reaches the classic one's held-out loss.

The runs take hours, and may share the machine: their losses do not depend on its load. A run's
time is its samples over its recipe's pace, which is measured last, in turns, and needs quiet.
"""

from __future__ import annotations

import argparse
import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpora import split
from benchmarks.harness import LINEAR, classic_chunks, scratch, speed, spread, train, watch

LOW_LOSS = 2.77
SEEDS = (0, 1, 2)


class Point(NamedTuple):
    samples: int  # Trained on so far.
    loss: float  # Held out.


@dataclass(frozen=True)
class KeptRuns:
    """Long runs that are kept in `work`, so that the benchmark can stop and go on."""

    audio: Path
    work: Path
    trains: bool = True  # Else a run counts as far as it has got.

    def data_flags(self, corpus: str) -> list[object]:
        folders = split(self.audio, corpus, self.work / "data")
        flags: list[object] = ["--data_dir", folders.training, "--validation_dir", folders.held_out]
        flags += ["--validation_samples", 0]
        return [*flags, "--gc_channels", 16] if corpus == "vctk" else flags

    def curve(self, name: str, *flags: object) -> list[Point]:
        """Trains the run, or what is left of it, and returns each of its held-out losses."""
        run = self.work / "runs" / name
        if self.trains:
            words = ["train", "--logdir", run, "--clip_seconds", 0, "--max_checkpoints", 1, *flags]
            watch(*words)
        if not (run / "metrics.jsonl").exists():
            return []
        points = []
        samples = 0
        for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()):
            samples += row["samples"]
            if "validation_loss" in row:
                points.append(Point(samples, row["validation_loss"]))
        return points


class Case(NamedTuple):
    corpus: str
    preset: str
    classic_steps: int
    classic_scored_every: int
    fast_steps: int  # Of a run that is meant to pass the classic one's best loss.

    def curve(
        self, runs: KeptRuns, recipe: str, seed: int = 0, *, whole: bool = False
    ) -> list[Point]:
        """With `whole`, the fast run has the recipe's own length."""
        name = f"{self.corpus}-{self.preset}-{recipe}{'-whole' if whole else ''}-{seed}"
        flags = [*runs.data_flags(self.corpus), "--wavenet_params", self.preset]
        flags += ["--recipe", recipe, "--seed", seed]
        if recipe == "classic":
            flags += ["--num_steps", self.classic_steps, *classic_chunks(self.preset)]
            flags += ["--checkpoint_every", self.classic_scored_every]
        else:
            flags += LINEAR
            flags += ["--checkpoint_every", 250] if whole else ["--num_steps", self.fast_steps]
        return runs.curve(name, *flags)


HEADLINE = Case("vctk", "small", 2_751, 125, fast_steps=350)  # 41 M samples.
WITHOUT_RETUNING = (  # 30 M samples each.
    Case("ljspeech", "small", 2_051, 500, fast_steps=400),
    Case("librispeech", "small", 2_051, 500, fast_steps=400),
    Case("vctk", "default", 500, 150, fast_steps=100),
)
# Enough for a pace. A fast run of any such length has the same share of short context.
_PACE_STEPS = {"small": {"classic": 20, "fast": 100}, "default": {"classic": 4, "fast": 20}}


def paces(runs: KeptRuns, preset: str, rounds: int) -> dict[str, float]:
    """Samples a second of each recipe, without the first step."""
    speeds: dict[str, list[float]] = {"classic": [], "fast": []}
    corpus = runs.data_flags("vctk")[1]
    for _ in range(rounds):
        for recipe, steps in _PACE_STEPS[preset].items():
            flags = ["--data_dir", corpus, "--wavenet_params", preset, "--num_steps", steps]
            flags += LINEAR if recipe == "fast" else classic_chunks(preset)
            _, (_, *rows) = train(*flags, "--gc_channels=16", "--clip_seconds=0", recipe=recipe)
            speeds[recipe].append(speed(rows))
    for recipe, values in speeds.items():
        print(f"{preset}, {recipe}: {spread(values)} samples/s")
    return {recipe: statistics.median(values) for recipe, values in speeds.items()}


def first_under(curve: list[Point], loss: float) -> Point | None:
    return next((point for point in curve if point.loss <= loss), None)


def report(label: str, curves: list[list[Point]], loss: float, pace: float) -> float:
    """Prints when each run reached `loss`. Returns the median in seconds.

    A run that never did counts with its whole length, which makes the median a lower bound.
    """
    seconds = []
    for seed, curve in enumerate(curves):
        reached = first_under(curve, loss)
        point = reached or (curve[-1] if curve else Point(0, float("nan")))
        seconds.append(point.samples / pace)
        print(
            f"{label}, seed {seed}: {'reached' if reached else 'DID NOT REACH'} {loss:.3f}: "
            f"{point.loss:.3f} after {point.samples / 1e6:.2f} M samples, {seconds[-1]:.1f} s"
        )
    return statistics.median(seconds)


def plot(path: Path, curves: dict[str, list[list[Point]]], pace: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.6), dpi=110, tight_layout=True)
    axes = figure.add_subplot(xscale="log", ylim=(2.5, 3.8), title="The small preset on VCTK")
    axes.set(xlabel="seconds of training on two CPU cores", ylabel="held-out nats a sample")
    styles = {
        "classic": ("--recipe classic", "classic", ".-", "tab:gray"),
        "whole": ("--recipe fast", "fast", ".-", "tab:blue"),
        "short": (f"--recipe fast --num_steps {HEADLINE.fast_steps}", "fast", "*", "tab:orange"),
    }
    for key, (label, recipe, style, colour) in styles.items():
        for seed, (_, *curve) in enumerate(filter(None, curves[key])):
            seconds = [point.samples / pace[recipe] for point in curve]
            losses = [point.loss for point in curve]
            axes.plot(seconds, losses, style, color=colour, label=None if seed else label)
    axes.axhline(LOW_LOSS, color="black", linewidth=0.7, linestyle=":", label=str(LOW_LOSS))
    axes.set_xticks([10, 20, 50, 100, 200, 500], ["10", "20", "50", "100", "200", "500"])
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--no_training", action="store_true", help="use the runs as they are")
    parser.add_argument("--rounds", type=int, default=3, help="of measuring the pace")
    arguments = parser.parse_args()
    runs = KeptRuns(arguments.audio, arguments.work, trains=not arguments.no_training)
    with scratch():
        headline = {
            "classic": list(filter(None, (HEADLINE.curve(runs, "classic", s) for s in SEEDS))),
            "short": [HEADLINE.curve(runs, "fast", seed) for seed in SEEDS],
            "whole": [HEADLINE.curve(runs, "fast", seed, whole=True) for seed in SEEDS],
        }
        others = {c: (c.curve(runs, "classic"), c.curve(runs, "fast")) for c in WITHOUT_RETUNING}
        pace = {preset: paces(runs, preset, arguments.rounds) for preset in _PACE_STEPS}

    small = pace["small"]
    classic_seconds = report("classic", headline["classic"], LOW_LOSS, small["classic"])
    for key in ("short", "whole"):
        seconds = report(f"fast, {key}", headline[key], LOW_LOSS, small["fast"])
        print(f"fast, {key}: {classic_seconds / seconds:.1f} times sooner")
    print(f"fast, whole: ends at {spread([curve[-1].loss for curve in headline['whole']], 3)}")
    for case, (classic, fast) in others.items():
        label = f"{case.corpus}, {case.preset}"
        own = pace[case.preset]
        if not classic:
            last = fast[-1]
            seconds = last.samples / own["fast"]
            print(f"{label}: fast has {last.loss:.3f} after {seconds:.0f} s; classic has not run")
            continue
        best = min(point.loss for point in classic)
        whole_run = classic[-1].samples / own["classic"]
        print(
            f"{label}, classic: {best:.3f} in {classic[-1].samples / 1e6:.1f} M, {whole_run:.0f} s"
        )
        print(f"{label}: {whole_run / report(label, [fast], best, own['fast']):.1f} times sooner")
    plot(arguments.work / "time-to-loss.png", headline, small)


if __name__ == "__main__":
    main()
