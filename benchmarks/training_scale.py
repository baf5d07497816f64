"""How training's memory and start-up follow the chunk, the run's length and the corpus."""

from __future__ import annotations

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    GIB,
    RATE,
    classic_chunks,
    scratch,
    speed,
    spread,
    train,
    watch,
    write_noise,
)

MIB = 2**20


def chunk_size() -> None:
    write_noise(Path("long/a.wav"), 600_000)
    peaks = []
    for size, steps in ((30_000, 8), (300_000, 2)):
        watched, _ = train("--data_dir", "long", "--sample_size", size, "--num_steps", steps)
        peaks.append(watched.peak)
        print(f"default model, --sample_size {size}: peak {watched.peak / GIB:.2f} GiB")
    print(f"  ratio: {peaks[1] / peaks[0]:.3f}")


def start_up() -> None:
    """A step of two whole pieces, one on each core, so it ends just after the first piece."""
    watch("inspect", write_noise(Path("two_pieces/a.wav"), 2 * 7_680).parent)
    flags = ("--data_dir", "two_pieces", "--num_steps", 1, "--clip_seconds", 0)
    seconds = [train(*flags)[0].step_times[0] for _ in range(3)]
    print(f"default model, command to the end of the first step: {spread(seconds, 1)} s")


def long_run() -> None:
    """The machine's speed drifts, so a young run starts beside the old one to compare with."""
    for i in range(5_000):
        write_noise(Path(f"unequal/{i}.wav"), 1_000 + i)
    flags = ("--data_dir", "unequal", "--wavenet_params", "small", *classic_chunks("small"))
    with ThreadPoolExecutor(1) as pool:
        ongoing = pool.submit(train, *flags, "--num_steps", 5_600)
        while not ongoing.done() and not any(Path().glob("*/model.ckpt-5000.index")):
            time.sleep(0.5)
        runs = {"young": train(*flags, "--num_steps", 400), "old": ongoing.result()}
    # Warm-up includes the first plot and clip, which load matplotlib and numba.
    for start in (1_500, 4_500):
        resident = np.median(runs["old"][0].resident[start : start + 500])
        print(f"small preset, 500 steps from {start:,}: {resident / MIB:,.0f} MiB resident")
    first = runs["young"][0].started + runs["young"][0].step_times[50]
    last = min(watched.started + watched.step_times[-1] for watched, _ in runs.values())
    for name, (watched, rows) in runs.items():
        both = [r for r, t in zip(rows, watched.step_times) if first < watched.started + t < last]
        steps = f"steps {both[0]['step']:,} to {both[-1]['step']:,}"
        print(f"  side by side, the {name} run's {steps}: {speed(both):,.0f} samples/s")


def corpus_size() -> None:
    Path("tiny.json").write_text(json.dumps({"dilations": [1, 2], "skip_channels": 16}))
    flags = ("--wavenet_params", "tiny.json", "--gc_channels", 16, "--clip_seconds", 0)
    for name, files, seconds in (("a", 1, 1), ("b", 4_400, 1), ("c", 4_400, 10), ("d", 44_000, 1)):
        for i in range(files):
            write_noise(Path(f"{name}/p{i % 109}/p{i % 109}_{i}.wav"), seconds * RATE)
        cold = watch("inspect", name)
        os.sync()  # A start is not warm while gigabytes of new files are still being written.
        own = ("--data_dir", name, *flags, "--sample_size", RATE)
        runs = [train(*own, "--num_steps", steps)[0] for steps in (1, 1, 200)]
        print(
            f"{files:,} files, {files * seconds / 3600:.1f} h: decoded in {cold.seconds:.0f} s; "
            f"first step after {spread([run.step_times[0] for run in runs], 1)} s; "
            f"{runs[-1].private[-1] / MIB:,.0f} MiB private after 200 steps"
        )


def long_recording() -> None:
    for minutes in (1, 120):
        path = write_noise(Path(f"{minutes}.wav"), minutes * 60 * 44_100, 44_100, channels=2)
        watched = watch("inspect", path)
        print(
            f"{minutes} min, 44.1 kHz stereo: {watched.seconds:.1f} s, {watched.peak / MIB:.0f} MiB"
        )


def main() -> None:
    parts = {f.__name__: f for f in (chunk_size, start_up, long_run, corpus_size, long_recording)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    for name in parser.parse_args().only:
        with scratch():
            parts[name]()


if __name__ == "__main__":
    main()
