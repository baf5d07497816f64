"""The default model with mixed precision and XLA: peak memory on a stand-in GPU, and CPU speed."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import GIB, scratch, speed, spread, train, write_noise
from tests import stand_in_gpu
from wavenet.system.machine import multiplies_natively

_PIECE = 65_536
_CPU_PIECE = 7_680
_CPU_CASES = {"bfloat16": ["--mixed_precision=bfloat16"], "xla": ["--xla"]}
_PEAK_OF_A_RUN = f"""
import sys, wavenet
wavenet.train(data_dir="long", num_gpus=1, num_steps=2, piece_size={_PIECE}, clip_seconds=0,
              mixed_precision=sys.argv[1])
import tensorflow
print(tensorflow.config.experimental.get_memory_info("GPU:0")["peak"])
"""


def memory(folder: Path) -> None:
    """As TensorFlow's own allocator counts it, with the weights and the optimiser."""
    write_noise(Path("long/a.wav"), _PIECE)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(stand_in_gpu.build(folder))}
    peaks = {}
    for name in ("off", "bfloat16", "float16"):
        words = [sys.executable, "-c", _PEAK_OF_A_RUN, name]
        peaks[name] = int(subprocess.check_output(words, env=environment).split()[-1])
        print(f"{name}: {peaks[name] / GIB:.2f} GiB, {peaks[name] / peaks['off']:.1%} of float32's")


def cpu_speed(rounds: int) -> None:
    print(f"This CPU multiplies bfloat16 natively: {multiplies_natively('bfloat16')}")
    write_noise(Path("two_pieces/a.wav"), 2 * _CPU_PIECE)
    flags = ["--data_dir=two_pieces", "--num_steps=5", "--clip_seconds=0"]
    ratios: dict[str, list[float]] = {name: [] for name in _CPU_CASES}
    for _ in range(rounds):
        plain = speed(train(*flags)[1][1:])
        for name, own in _CPU_CASES.items():
            _, (first, *rows) = train(*flags, *own)
            ratios[name].append(speed(rows) / plain)
            print(f"{name}: the first step takes {first['seconds']:.0f} s")
    for name, values in ratios.items():
        print(f"{name}: {spread(values, 2)} times float32's speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of the CPU's speed; 0 for none")
    rounds = parser.parse_args().rounds
    with scratch() as folder:
        memory(folder)
        if rounds:
            cpu_speed(rounds)


if __name__ == "__main__":
    main()
