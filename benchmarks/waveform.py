"""What models of the waveform generate, by their form and by the time that they train for.

`search` trains changes of `small` briefly. `curve` trains `speech` for hours, and measures its
checkpoints. Both use `kathleen`, and keep their runs in WORK. Pin them to one core with `taskset`.
"""

from __future__ import annotations

import argparse
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import soxr

import wavenet
from benchmarks.copies import distill_mos
from benchmarks.corpora import split
from benchmarks.harness import scratch, watch
from benchmarks.voice import CLIPS, FIRST_SEED
from benchmarks.voice_measures import RATE, Clips
from wavenet.audio.decode import read_audio
from wavenet.audio.sound_check import SoundCheck, measure_sound

NARROW = {"sample_rate": 8_000}
SCALAR = {"scalar_input": True, "signal_gain": 12}
SHORT = {
    "dilations": [1, 2, 4, 8, 16, 32, 64] * 2,
    "training": {"fast": {"short_context_steps": 0, "sample_size": 768, "batch_size": 4}},
}
CANDIDATES: dict[str, dict[str, Any]] = {
    "16k": {},
    "16k-scalar-short": {**SCALAR, **SHORT, "dilations": [1, 2, 4, 8, 16, 32, 64, 128] * 2},
    "8k": NARROW,
    "8k-emphasis": {**NARROW, "pre_emphasis": 0.85},
    "8k-scalar": {**NARROW, **SCALAR},
    "8k-logistic": {**NARROW, **SCALAR, "output": "logistic"},
    "8k-gaussian": {**NARROW, **SCALAR, "output": "gaussian"},
    "8k-short": {**NARROW, **SHORT},
    "8k-scalar-short": {**NARROW, **SCALAR, **SHORT},
}
SECONDS = 3
REPORTED_SEEDS = range(FIRST_SEED, FIRST_SEED + CLIPS)  # The search uses lower ones.
MINUTES = (5, 15, 30, 60, 120)


def train(run: Path, data: Path, params: object, minutes: int, *flags: object) -> None:
    if not run.exists():
        flags += ("--wavenet_params", params, "--time_budget", f"{minutes}m", "--clip_seconds", 0)
        watched = watch("train", *flags, "--data_dir", data, "--logdir", run)
        print(f"{run.name}: {len(watched.step_times)} steps")


@lru_cache(maxsize=None)
def recordings(data: Path, rate: int) -> Clips:
    return [read_audio(path, rate) for path in sorted(data.iterdir())[::20]]


def check(path: Path, data: Path, seeds: range, temperature: float = 1) -> Clips:
    """Print a model's sound check, and return its clips at the judge's rate."""
    model = wavenet.load(path)
    rate = model.sample_rate
    clips = model.generate_batch(seconds=SECONDS, seeds=seeds, temperature=temperature)
    made, recorded = (measure_sound(each, rate) for each in (clips, recordings(data, rate)))
    print(
        f"{path.name} at {temperature}: {SoundCheck(made, recorded).verdict}; {made.describe()}; "
        f"recorded {recorded.describe()}"
    )
    return [soxr.resample(audio, rate, RATE) for audio in clips]


def search(work: Path, data: Path, names: list[str]) -> None:
    for name in names:
        params = work / f"{name}.json"
        params.write_text(json.dumps({"extends": "small", **CANDIDATES[name]}))
        train(work / name, data, params, 2)
        for temperature in (1, 0.9):
            check(work / name, data, range(8), temperature)


def curve(run: Path, data: Path) -> None:
    keep_all = ("--checkpoint_every", 250, "--max_checkpoints", 0, "--stop_overfitting", "false")
    train(run, data, "speech", MINUTES[-1], *keep_all)
    saved = {path.with_suffix(""): path.stat().st_mtime / 60 for path in run.glob("*.index")}
    started = max(saved.values()) - MINUTES[-1]
    rate = wavenet.load(run).sample_rate
    real: Clips = [soxr.resample(audio, rate, RATE) for audio in recordings(data, rate)]
    rows = {"recordings": real}
    for minutes in MINUTES:
        path = min(saved, key=lambda path: abs(saved[path] - started - minutes))
        rows[f"{saved[path] - started:.0f} minutes"] = check(path, data, REPORTED_SEEDS)
    for title, opinion in distill_mos(rows, RATE).items():
        print(f"{title}: Distill-MOS {opinion:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["search", "curve"])
    for name in ("audio", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--candidates", nargs="+", default=list(CANDIDATES), choices=CANDIDATES)
    arguments = parser.parse_args()
    data = split(arguments.audio, "kathleen", arguments.work / "data").training
    with scratch():
        if arguments.part == "search":
            search(arguments.work, data, arguments.candidates)
        else:
            curve(arguments.work / "speech", data)


if __name__ == "__main__":
    main()
